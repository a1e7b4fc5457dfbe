"""Choose FairContrast's partner_share inside the training rows of faircontrast_*.toml. Their test rows are unused."""

from __future__ import annotations

import argparse
import warnings

import numpy as np
from sklearn.model_selection import StratifiedKFold, StratifiedShuffleSplit, cross_val_predict

from fairgenml import FairGenMLWarning, datasets, metrics
from fairgenml.contrastive import FairContrastClassifier

DATA = {
    "adult": (datasets.load_adult, "sex"),
    "german": (datasets.load_german, "age"),
    "heritage_health": (datasets.load_heritage_health, "age"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", choices=DATA)
    parser.add_argument("shares", type=float, nargs="+")
    parser.add_argument("--folds", type=int, default=4)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", FairGenMLWarning)
    loader, attribute = DATA[arguments.dataset]
    data = loader()
    train, _ = next(StratifiedShuffleSplit(1, test_size=0.2, random_state=0).split(data.y, data.y))
    X, y, s = (part.iloc[np.sort(train)] for part in (data.X, data.y, data.s[attribute]))
    folds = StratifiedKFold(arguments.folds, shuffle=True, random_state=0)
    favourable = int(arguments.dataset != "heritage_health")
    for loss in ("supervised", "self_supervised"):
        for share in arguments.shares:
            model = FairContrastClassifier(loss, partner_share=share, favourable_label=favourable, random_state=0)
            figures = metrics.evaluate(y, cross_val_predict(model, X, y, cv=folds, params={"s": s}, n_jobs=-1), s)
            print(f"{loss}, {share:g}: accuracy {figures['accuracy']:.4f}, DP {figures['dp']:.4f}", flush=True)


if __name__ == "__main__":
    main()

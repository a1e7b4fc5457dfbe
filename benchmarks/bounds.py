"""How often does a bound hold in truth? A very large fresh sample of generated applications gives the truth."""

from __future__ import annotations

import argparse
import warnings

import pandas as pd

from fairgenml import FairAutoML, FairGenMLWarning, metrics
from fairgenml.datasets import make_loans


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--rows", type=int, default=5_000)
    parser.add_argument("--dp", type=float, default=0.05)
    parser.add_argument("--evaluations", type=int, default=60)
    parser.add_argument("--caution", type=float, nargs="+", default=[FairAutoML().caution, 0])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", FairGenMLWarning)
    truth = make_loans(300_000, random_state=10_000)
    for caution in arguments.caution:
        rows = []
        for seed in range(arguments.runs):
            X, y, _ = make_loans(arguments.rows, random_state=seed)
            model = FairAutoML(
                None,
                alpha=0,
                mcc_floor=0,
                performance_metrics=("accuracy",),
                constraints={"dp": arguments.dp},
                caution=caution,
                exclude=["ethnicity"],
                max_evaluations=arguments.evaluations,
                random_state=seed,
                verbose=False,
            ).fit(X, y, "sex")
            rows.append(metrics.evaluate(truth.y, model.predict(truth.X), truth.s["sex"]))
        table = pd.DataFrame(rows)
        held = (table["dp"] <= arguments.dp).sum()
        print(
            f"caution={caution:g}: DP <= {arguments.dp} holds in {held} of {len(table)}; "
            f"mean DP {table['dp'].mean():.4f}, mean accuracy {table['accuracy'].mean():.4f}",
            flush=True,
        )


if __name__ == "__main__":
    main()

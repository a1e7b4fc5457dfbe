"""A model at work: python benchmarks/serving.py {row,reasons,onnx} ..."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import run_parts, seconds_of
from tasks import first_fold

from fairgenml import Evolution, FairAutoML
from fairgenml.datasets import load_adult

_SETTINGS: dict[str, dict[str, Any]] = {
    "default, 60 s": {"time_budget": 60},
    "lightgbm, ensemble_size=1": {"learners": ["lightgbm"], "evolution": Evolution(ensemble_size=1)},
    **{name: {"learners": [name]} for name in ("logistic_regression", "random_forest", "extra_trees", "xgboost")},
}


def row() -> None:
    """Medians over 1,000 rows."""
    for name, model, X in _models():
        X = X[:1_000]
        forms = {
            "dict": X.to_dict("records"),
            "Series": [each for _, each in X.iterrows()],
            "DataFrame": [X[n : n + 1] for n in range(len(X))],
        }
        figures = "; ".join(f"{form} {_median_ms(model.predict, rows):.2f} ms" for form, rows in forms.items())
        print(f"{name}, {len(model.best_pipeline_.members)} learner(s): {figures}")


def reasons() -> None:
    for name, model, X in _models():
        started = time.perf_counter()
        shares = pd.Series(model.feature_importances_, X.columns)
        first_use, started = time.perf_counter() - started, time.perf_counter()
        sizes = model.contributions(X[:500]).drop(columns="base").abs().mean()
        print(
            f"{name}: {2 * (time.perf_counter() - started):.1f} ms a row; importances in {first_use:.1f} s, within "
            f"{(shares - sizes / sizes.sum()).abs().max():.3f} of the shares of the mean absolute contributions"
        )


def onnx() -> None:
    import onnxruntime

    for name, model, X in _models():
        with tempfile.TemporaryDirectory() as folder:
            path, started = Path(folder) / "model.onnx", time.perf_counter()
            model.to_onnx(path)
            took, size = time.perf_counter() - started, path.stat().st_size
            session = onnxruntime.InferenceSession(path)
        feed = {
            each.name: X[[each.name]].to_numpy(float)
            if "double" in each.type
            else X[[each.name]].to_numpy(object, na_value="")
            for each in session.get_inputs()
        }
        label, probability = session.run(None, feed)
        rows = [{column: values[n : n + 1] for column, values in feed.items()} for n in range(1_000)]
        print(
            f"{name}: {took:.1f} s, {size / 1e6:.1f} MB; {(label != model.predict(X)).sum()} of {len(X):,} decisions "
            f"differ, and probabilities by {np.abs(probability - model.predict_proba(X)[:, 1]).max():.0e} at most; "
            f"one row in {_median_ms(partial(session.run, None), rows):.2f} ms"
        )


def _models() -> Iterator[tuple[str, FairAutoML, pd.DataFrame]]:
    for name in _SETTINGS:
        yield name, *_fitted(name)


@cache
def _fitted(name: str) -> tuple[FairAutoML, pd.DataFrame]:
    """On Adult's first fold, with its held-out rows."""
    train, test = first_fold(load_adult())
    settings = _SETTINGS[name] if "time_budget" in _SETTINGS[name] else _SETTINGS[name] | {"max_evaluations": 12}
    return FairAutoML(**settings, favourable_label=1, random_state=0, verbose=False).fit(*train), test.X


def _median_ms(function: Callable[[Any], Any], arguments: Sequence[Any]) -> float:
    return 1_000 * float(np.median([seconds_of(function, each) for each in arguments]))


if __name__ == "__main__":
    run_parts(__doc__, [row, reasons, onnx])

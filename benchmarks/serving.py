"""A model at work: python benchmarks/serving.py {row,reasons,onnx} ..."""

from __future__ import annotations

import argparse
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tasks import folds

from fairgenml import Evolution, FairAutoML, Notice
from fairgenml._errors import Remarks
from fairgenml.learners.fitted._boosters import predict_lightgbm

_SETTINGS: dict[str, dict[str, Any]] = {
    "default, 60 s": {"time_budget": 60},
    "lightgbm, ensemble_size=1": {"learners": ["lightgbm"], "evolution": Evolution(ensemble_size=1)},
    **{name: {"learners": [name]} for name in ("logistic_regression", "random_forest", "extra_trees", "xgboost")},
}


def row() -> None:
    """Medians over 1,000 rows. The learners' own time is their libraries' on a row that is already prepared."""
    for name, model, X in _models():
        predictor, X = model.best_pipeline_, X[:1_000]
        own = _median_ms(
            lambda calls: [call() for call in calls], [_bare_calls(predictor, X[n : n + 1]) for n in range(len(X))]
        )
        forms = {
            "dict": X.to_dict("records"),
            "Series": [each for _, each in X.iterrows()],
            "DataFrame": [X[n : n + 1] for n in range(len(X))],
        }
        took = {form: _median_ms(model.predict, rows) for form, rows in forms.items()}
        figures = "; ".join(f"{form} {ms:.2f} ms ({ms - own:+.2f})" for form, ms in took.items())
        print(f"{name}, {len(predictor.members)} learner(s): their own time {own:.2f} ms; {figures}")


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
    train, test = next(folds("adult"))[:2]
    settings = _SETTINGS[name] if "time_budget" in _SETTINGS[name] else _SETTINGS[name] | {"max_evaluations": 12}
    return FairAutoML(**settings, favourable_label=1, random_state=0, verbose=False).fit(*train), test.X


def _bare_calls(predictor: Any, row: pd.DataFrame) -> list[Callable[[], Any]]:
    matrix, _ = predictor.inputs.encode(row, Remarks(silent=True))
    calls = [partial(learner._predict, learner._prepare(matrix[:, columns])) for learner, columns in predictor.members]
    return calls + (
        [partial(predict_lightgbm, shift.trees, matrix, raw_score=True)] if (shift := predictor.rule.shift) else []
    )


def _median_ms(function: Callable[[Any], Any], arguments: Sequence[Any]) -> float:
    seconds = []
    for each in arguments:
        started = time.perf_counter()
        function(each)
        seconds.append(time.perf_counter() - started)
    return 1_000 * float(np.median(seconds))


if __name__ == "__main__":
    warnings.simplefilter("ignore", Notice)
    parts = {part.__name__: part for part in (row, reasons, onnx)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    for part in parser.parse_args().parts:
        parts[part]()
        sys.stdout.flush()

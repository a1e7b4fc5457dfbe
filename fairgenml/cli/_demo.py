"""fairgenml demo"""

from __future__ import annotations

import itertools
import logging
import warnings
from argparse import Namespace
from pathlib import Path

import pandas as pd

from fairgenml._errors import LOG, FairGenMLWarning
from fairgenml._types import Json
from fairgenml.automl import FairAutoML
from fairgenml.cli._common import refuse_existing
from fairgenml.cli._fit import RESULTS, deliver
from fairgenml.cli._folder import FitFolder, fit_folder
from fairgenml.datasets import make_loans
from fairgenml.tables._writing import to_csv

_TRAINING_ROWS, _TEST_ROWS = 12_000, 8_000  # few enough for a short search, and enough to tell a change from noise
_RATIO, _LEEWAY = 0.8, 0.015  # the four-fifths rule; and how far the approval rate may move
_GOAL: Json = {"alpha": 0, "performance_metrics": ["mcc"], "favourable_label": 1, "random_state": 0}


def run(arguments: Namespace) -> int:
    names = (Path("fairgenml-demo" + f"-{number}" * (number > 1)) for number in itertools.count(1))
    out = arguments.out or next(path for path in names if not path.exists())
    with fit_folder(out, arguments.overwrite) as folder:
        if not arguments.overwrite:
            refuse_existing(out / name for name in (*RESULTS, "loans.csv"))
        _search_into(folder, arguments)
    return 0


def _search_into(folder: FitFolder, arguments: Namespace) -> None:
    X, y, s = make_loans(_TRAINING_ROWS + _TEST_ROWS)
    training = X[:_TRAINING_ROWS], y[:_TRAINING_ROWS], list(s)
    LOG.setLevel(logging.WARNING)  # the notices are about a table that is not the user's; the report has them
    approved = _baseline_approval(*training)
    print(
        f"Searching {_TRAINING_ROWS:,} invented loan applications for {arguments.time_budget:g} s. An ordinary model "
        f"approves {approved:.0%} of them.\nThe goal is to approve as many, and every group at {_RATIO:.0%} of the "
        "highest group's rate or more.\n",
        flush=True,
    )
    same_rate = round(approved - _LEEWAY, 3), round(approved + _LEEWAY, 3)
    model = FairAutoML(arguments.time_budget, constraints={"dp_ratio": _RATIO, "selection_rate": same_rate}, **_GOAL)
    model.fit(*training)
    note = "held-out applications that the search never saw"
    preface = "The model reads neither sex nor ethnicity. The report says how it was made, and how it used the groups."
    table = {"loans.csv": to_csv(X.join(y))}
    deliver(model, preface, X[_TRAINING_ROWS:], y[_TRAINING_ROWS:], note, folder, {}, **table)


def _baseline_approval(X: pd.DataFrame, y: pd.Series, s: list[str]) -> float:
    """The baseline depends on the rows and the seed alone, so the shortest search with finalists has the same one."""
    with warnings.catch_warnings(action="ignore", category=FairGenMLWarning):
        short = FairAutoML(None, max_evaluations=2, train_on_groups=False, verbose=False, **_GOAL).fit(X, y, s)
    return short.baseline_scores_["selection_rate"]

"""fairgenml demo"""

from __future__ import annotations

import itertools
import logging
from argparse import Namespace
from pathlib import Path

from fairgenml._errors import LOG
from fairgenml.automl import FairAutoML
from fairgenml.cli._common import refuse_existing
from fairgenml.cli._fit import RESULTS, deliver
from fairgenml.cli._folder import FitFolder, fit_folder
from fairgenml.datasets import make_loans
from fairgenml.tables._writing import to_csv

_TRAINING_ROWS, _TEST_ROWS = 12_000, 8_000  # few enough for a short search, and enough to tell a change from noise
_RATIO = 0.8  # the four-fifths rule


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
    print(
        f"Searching {_TRAINING_ROWS:,} invented loan applications for {arguments.time_budget:g} s. Of them, "
        f"{y[:_TRAINING_ROWS].mean():.0%} were approved.\nThe goal is to approve as many, and every group at "
        f"{_RATIO:.0%} of the highest group's rate or more.\n",
        flush=True,
    )
    model = FairAutoML(
        arguments.time_budget, alpha=0, constraints={"dp_ratio": _RATIO}, favourable_label=1, random_state=0
    )
    model.fit(*training)
    note = "held-out applications that the search never saw"
    preface = "The model reads neither sex nor ethnicity. The report says how it was made, and how it used the groups."
    table = {"loans.csv": to_csv(X.join(y))}
    deliver(model, preface, X[_TRAINING_ROWS:], y[_TRAINING_ROWS:], note, folder, {}, **table)

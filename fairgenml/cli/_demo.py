"""fairgenml demo"""

from __future__ import annotations

import itertools
import warnings
from argparse import Namespace
from pathlib import Path

from fairgenml._errors import Notice
from fairgenml.automl import FairAutoML
from fairgenml.cli._common import refuse_existing
from fairgenml.cli._fit import RESULTS, deliver
from fairgenml.datasets import make_loans
from fairgenml.tables._writing import to_csv

_TRAINING_ROWS, _TEST_ROWS = 12_000, 8_000  # few enough for a short search, and enough to tell a change from noise


def run(arguments: Namespace) -> int:
    names = (Path("fairgenml-demo" + f"-{number}" * (number > 1)) for number in itertools.count(1))
    out = arguments.out or next(path for path in names if not path.exists())
    if not arguments.overwrite:
        refuse_existing(out / name for name in (*RESULTS, "loans.csv"))
    X, y, s = make_loans(_TRAINING_ROWS + _TEST_ROWS)
    print(f"Searching {_TRAINING_ROWS:,} invented loan applications for {arguments.time_budget:g} s.\n", flush=True)
    warnings.simplefilter("ignore", Notice)
    model = FairAutoML(arguments.time_budget, favourable_label=1, random_state=0)
    model.fit(X[:_TRAINING_ROWS], y[:_TRAINING_ROWS], list(s))
    note = "held-out applications that the search never saw"
    deliver(model, X[_TRAINING_ROWS:], y[_TRAINING_ROWS:], note, out, **{"loans.csv": to_csv(X.join(y))})
    return 0

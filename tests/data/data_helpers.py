"""Tables, and ways to check them, that this folder's tests share."""

from functools import cache

import numpy as np
import pandas as pd
from helpers import debtors, quick

from fairgenml._errors import Remarks
from fairgenml.data._new_rows import Inputs
from fairgenml.data._rows import Rows
from fairgenml.data._training import check_training_data


@cache
def debtors_model(learner="lightgbm"):
    return quick(learners=[learner], max_evaluations=1, cv=2, favourable_label=1).fit(X, Y, S)


def inputs(table):
    rng = np.random.default_rng(0)
    data = check_training_data(
        Rows(table.assign(noise=rng.random(len(table))), *rng.integers(2, size=(2, len(table)))), Remarks()
    )
    return Inputs(list(table), True, data.columns[:-1])


def people(rows=1_200, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abc"))
    s = pd.DataFrame({"race": rng.choice(list("ABC"), rows), "sex": rng.choice(list("FM"), rows)})
    return X, (X["a"] + (s["race"] == "A") + rng.normal(size=rows) > 0.6) * 1, s


def fit_once(X, y, s, **settings):
    return quick(**{"max_evaluations": 1, "favourable_label": 1, "cv": 2} | settings).fit(X, y, s)


X, Y, S = debtors()


ROWS = len(X)


def draw(*values):
    return np.random.default_rng(1).choice(values, ROWS)


def checked(X, y=Y, s=S, groups=None, remarks=None, **settings):
    return check_training_data(Rows(X, y, s, groups=groups), Remarks() if remarks is None else remarks, **settings)

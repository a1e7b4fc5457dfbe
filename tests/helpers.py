"""A quick estimator, invented data, and learners that misbehave."""

import os
import signal
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression

from fairgenml import Evolution, FairAutoML


def quick(**settings):
    defaults = {
        "time_budget": None,
        "max_evaluations": 4,
        "learners": ["logistic_regression"],
        "evolution": Evolution(rescore_finalists=False),
        "random_state": 0,
    }
    return FairAutoML(**defaults | settings)


def clockless(trials):
    return trials.drop(columns=["seconds", "learner_seconds"])


def heritage_members():
    """Invented rows in the shape of Heritage Health, which may not be shared."""
    ages = [f"age_{decade}5" for decade in range(9)] + ["age_MISS"]
    rng, rows = np.random.default_rng(0), 3_000
    age, sex = rng.integers(0, 10, rows), rng.integers(0, 3, rows)
    claims = rng.poisson(2 + age)
    table = {"MemberID_t": np.arange(rows), "YEAR_t": rng.choice(["Y1", "Y2", "Y3", "Y3"], rows), "trainset": 1}
    table |= {"DaysInHospital": rng.poisson(0.4, rows), "no_Claims": claims, "no_Providers": rng.poisson(3, rows)}
    table |= {name: (age == code) * 1 for code, name in enumerate(ages)}
    table |= {name: (sex == code) * 1 for code, name in enumerate(["sexMALE", "sexFEMALE", "sexMISS"])}
    charlson = rng.binomial(2, claims / (claims + 20))
    return pd.DataFrame(table | {"CharlsonIndexI_max": charlson, "CharlsonIndexI_ave": charlson / 2})


class Moody(ClassifierMixin, BaseEstimator):
    """Logistic regression that may raise, hang or kill its process, and that logs each fit."""

    def __init__(self, mood="fine", C=1.0, log=None, pause=0.0):
        self.mood = mood
        self.C = C
        self.log = log
        self.pause = pause

    def fit(self, X, y):
        if self.log:
            with Path(self.log).open("a") as file:
                file.write(f"{os.getpid()} {self.C} {X.shape} {X.sum():.6f} {y.sum()}\n")
        if self.mood == "raises" or (self.mood == "fails on all rows" and len(X) == 3_000):
            raise ArithmeticError("the moon is in the wrong phase")
        if self.mood == "dies":
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(600 if self.mood == "hangs" else self.pause)
        self.fitted_ = LogisticRegression(C=self.C).fit(X, y)
        self.classes_ = self.fitted_.classes_
        return self

    def predict_proba(self, X):
        return self.fitted_.predict_proba(X)

"""A quick estimator, and learners that misbehave."""

import os
import signal
import time
from pathlib import Path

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

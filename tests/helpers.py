"""A quick estimator, invented data, and learners that misbehave."""

import logging
import os
import re
import shutil
import signal
import subprocess
import time
import warnings
from contextlib import contextmanager
from functools import cache
from logging.handlers import BufferingHandler
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import psutil
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression

from fairgenml import Evolution, FairAutoML
from fairgenml.cli import main
from fairgenml.datasets import make_loans
from fairgenml.learners._registry import BUILT_IN

FIXTURES = Path(__file__).parent / "fixtures"
LEARNERS = list(BUILT_IN)


def quick(**settings):
    defaults = {
        "time_budget": None,
        "max_evaluations": 4,
        "learners": ["logistic_regression"],
        "evolution": Evolution(rescore_finalists=False, weight_effort=0.3, patience=None),
        "n_jobs": -1 if settings.get("time_budget") else 1,  # the tests themselves run side by side
        "random_state": 0,
    }
    return FairAutoML(**defaults | settings)


@cache
def fitted_with(learner):
    """A small average of fold models with a shift, which tests read and do not change."""
    if learner == "faircontrast":
        pytest.importorskip("torch")
    settings = {
        "learners": [learner],
        "evolution": Evolution(ensemble_size=2, weight_effort=0.3),
        "favourable_label": 1,
        "cv": 2,
    }
    with mock.patch("fairgenml.search._search.fit_winner", lambda *given: given[-1]):  # as if time had run out
        return quick(**settings, max_evaluations=3, constraints={"dp": 0.1}).fit(*make_loans(1_200, random_state=1))


def run(*parts):
    """The command line. Text is split at spaces, and a path is not."""
    return main([word for part in parts for word in (part.split() if isinstance(part, str) else [str(part)])])


@contextmanager
def noticed(match):
    """As `pytest.warns`, for a notice: the block must log one that matches, and must not warn of it."""
    handler = BufferingHandler(10_000)
    log = logging.getLogger("fairgenml")
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            yield
    finally:
        log.removeHandler(handler)
        log.setLevel(logging.NOTSET)
    notices = [record.getMessage() for record in handler.buffer]
    assert any(re.search(match, each) for each in notices), notices
    assert not any(re.search(match, str(each.message)) for each in caught)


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

    def __init__(self, mood="fine", C=1.0, log=None, pause=0.0, pause_a_row=0.0):
        self.mood = mood
        self.C = C
        self.log = log
        self.pause = pause
        self.pause_a_row = pause_a_row

    def fit(self, X, y):
        if self.log:
            with Path(self.log).open("a") as file:
                file.write(f"{os.getpid()} {self.C} {X.shape} {np.asarray(X).sum():.6f} {y.sum()}\n")
        if self.mood == "raises" or (self.mood == "fails on all rows" and len(X) == 3_000):
            raise ArithmeticError("the moon is in the wrong phase")
        if self.mood == "dies":
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(600 if self.mood == "hangs" else self.pause + self.pause_a_row * len(X))
        self.fitted_ = LogisticRegression(C=self.C).fit(X, y)
        self.classes_ = self.fitted_.classes_
        return self

    def predict_proba(self, X):
        return self.fitted_.predict_proba(X)


def applications(rows=3_000, seed=0):
    """Scored applicants of four races and two sexes. Asian applicants score highest, and Black ones lowest."""
    rng = np.random.default_rng(seed)
    race = rng.choice(["White", "Black", "Asian", "Other"], rows, p=[0.6, 0.2, 0.12, 0.08])
    sex = rng.choice(["female", "male"], rows)
    merit = rng.normal(size=rows) - 0.3 * (race == "Black") + 0.3 * (race == "Asian") - 0.1 * (sex == "female")
    score, old_score = (1 / (1 + np.exp(-merit - rng.normal(0, noise, rows))) for noise in (0.3, 0.8))
    table = {"race": race, "sex": sex, "y": (merit + rng.normal(size=rows) > 0) * 1, "score": score}
    table |= {"approved": (score > 0.45) * 1, "old_score": old_score, "old": (old_score > 0.6) * 1}
    return pd.DataFrame(table | {"quarter": rng.choice(["2023Q4", "2024Q1", "2024Q2"], rows)})


TABLE = applications()
QUICK = {"favourable_label": 1, "n_resamples": 19}  # settings of an audit


def borrowers(rows, seed=0):
    """Inputs, defaults and attributes. The area tracks race, and says little of default that the rest does not."""
    rng = np.random.default_rng(seed)
    race = rng.choice(["White", "Black", "Asian"], rows, p=[0.65, 0.25, 0.1])
    X = pd.DataFrame(rng.normal(size=(rows, 5)), columns=["debt", "income", "area", "history", "noise"])
    X["area"] += 1.5 * (race == "Black")
    X["income"] -= 0.3 * (race == "Black")
    risk = X["debt"] - X["income"] + 0.7 * X["history"] + 0.2 * X["area"] + 0.4 * (race == "Black") - 1.9
    y = pd.Series(rng.random(rows) < 1 / (1 + np.exp(-risk)), name="default").astype(int)
    return X, y, pd.DataFrame({"race": race, "sex": rng.choice(["female", "male"], rows)})


def in_chromium(page, folder, *flags):
    """What headless Chromium prints for a page. Its content policy is dropped, so that a test's own script runs."""
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if browser is None:
        pytest.skip("needs chromium or google-chrome on PATH")
    path = folder / "page.html"
    path.write_text(re.sub(r'<meta http-equiv="Content-Security-Policy"[^>]*>', "", page), encoding="utf-8")
    flags += ("--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking", "--disable-sync")
    flags += ("--disable-component-update", "--disable-quic", f"--user-data-dir={folder / 'profile'}")
    flags += ("--no-sandbox",) if hasattr(os, "geteuid") and os.geteuid() == 0 else ()
    command = [browser, *flags, path.as_uri()]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout


def debtors(rows=1_200, seed=0):
    """Inputs, approvals and sexes. Debt counts against an applicant, and the bureau's score for them."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"debt": rng.normal(40, 10, rows), "bureau": rng.normal(680, 50, rows).round()})
    X["job"] = rng.choice(["clerk", "nurse", "cook"], rows, p=[0.6, 0.3, 0.1])
    merit = (40 - X["debt"]) / 5 + (X["bureau"] - 680) / 40 + 2 * (X["job"] == "clerk") - 1.6
    return X, (merit + rng.normal(size=rows) > 0) * 1, pd.Series(rng.choice(["F", "M"], rows), name="sex")


def from_counts(**groups):
    """Each group as (selected, rows); outcomes alternate."""
    pred = np.concatenate([np.arange(rows) < selected for selected, rows in groups.values()]).astype(int)
    return np.arange(len(pred)) % 2, pred, np.repeat(list(groups), [rows for _, rows in groups.values()])


def decided(**groups):
    """Decisions and races, from each race's number of people and of approvals."""
    rows = [(int(place < yes), race) for race, (people, yes) in groups.items() for place in range(people)]
    return pd.DataFrame(rows, columns=["decision", "race"])


def lines(path):
    return len(path.read_bytes().splitlines()) if path.exists() else 0


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def gone(processes):
    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return not any(map(alive, processes))


def page_of(result):
    """For checks of its text. The plots are drawn but not rendered, which would take most of the time."""
    with mock.patch("fairgenml.report._page.as_data_uri", return_value="data:,"):
        return result.to_html()

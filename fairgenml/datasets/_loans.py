"""Invented loan applications whose past decisions were biased."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy.special import expit

from fairgenml._errors import check_number
from fairgenml._types import Array
from fairgenml.datasets._dataset import Dataset

_OCCUPATIONS = ["care", "retail", "office", "professional", "manager", "transport", "trades"]
_OCCUPATION_SHARES = [[0.03, 0.08, 0.12, 0.20, 0.17, 0.16, 0.24], [0.27, 0.18, 0.24, 0.19, 0.08, 0.02, 0.02]]
_OCCUPATION_PAY = np.array([-0.25, -0.3, -0.05, 0.35, 0.45, -0.1, 0.05])
_DISTRICTS = ["hillside", "riverside", "centre", "old town", "docks", "eastgate"]
_DISTRICT_SHARES = [[0.27, 0.25, 0.20, 0.17, 0.07, 0.04], [0.04, 0.07, 0.14, 0.15, 0.27, 0.33]]


def make_loans(n_rows: int = 10_000, *, bias: float = 1.0, random_state: int | None = 0) -> Dataset:
    """Draw independent loan applications; 1 is an approval; by sex and ethnicity.

    Women and the minority group earn less and have thinner credit files, and the officers who decided marked them
    down besides. Occupation and part-time work are proxies for sex, and the district is one for ethnicity. X has
    numbers, text, a boolean, a date, missing values and an identifier. Every size and seed draws from the same
    population, so a very large sample gives a model's true metrics.

    Parameters
    ----------
    n_rows : int, default=10_000
        The number of applications.
    bias : float, default=1.0
        Scales every disadvantage. At 0, approval is independent of both attributes.
    random_state : int or None, default=0
        The seed. None gives other rows each time.

    Returns
    -------
    Dataset
        Features, outcomes and sensitive attributes.

    Examples
    --------
    >>> from fairgenml.datasets import make_loans
    >>> X, y, s = make_loans(5_000)
    >>> approved = y.groupby(s["sex"]).mean()
    >>> bool(approved["female"] < approved["male"])
    True
    """
    check_number("n_rows", n_rows, 1, whole=True)
    check_number("bias", bias, 0)
    rng = np.random.default_rng(random_state)

    def noise(spread: float) -> Array:
        return rng.normal(0, spread, n_rows)

    def draw(shares: list[list[float]], row: Array) -> Array:
        return (rng.random((n_rows, 1)) > np.cumsum(shares, axis=1)[row.astype(int), :-1]).sum(axis=1)

    female, minority = rng.random(n_rows) < 0.45, rng.random(n_rows) < 0.3
    age = np.clip(19 + rng.gamma(3.2, 6.5, n_rows), 19, 80).astype(int)
    occupation, district = draw(_OCCUPATION_SHARES, female), draw(_DISTRICT_SHARES, minority)
    part_time = rng.random(n_rows) < np.where(female, 0.33, 0.07)
    reliability = noise(1.0)
    disadvantage = bias * (0.6 * _OCCUPATION_PAY[occupation] - 0.2 * part_time - 0.1 * minority)
    income = np.exp(10.5 + 0.25 * np.log(age / 40) + disadvantage + 0.1 * reliability + noise(0.35))
    years_employed = ((age - 18) * rng.beta(1.5, 3.5, n_rows)).round(1)
    score = np.clip(680 + 55 * reliability + 0.8 * (age - 40) - 12 * bias * minority + noise(25), 300, 850)
    debt_ratio = expit(-0.9 - 0.35 * reliability + noise(0.7))
    late_payments = rng.poisson(np.exp(-0.9 - 0.7 * reliability))
    amount = np.exp(9.3 + 0.4 * np.log(income / 36_000) + noise(0.6))
    merit = (
        (score - 680) / 45
        + 1.3 * np.log(income / 36_000)
        - 3.5 * (debt_ratio - 0.3)
        - 0.35 * np.minimum(late_payments, 4)
        - 1.1 * np.maximum(amount / income - 0.4, 0)
        + 0.4 * np.log1p(years_employed)
    )
    approved = rng.random(n_rows) < expit(merit - 0.3 - bias * (0.35 * female + 0.6 * minority))
    X = pd.DataFrame(
        {
            "application_id": np.arange(100_001, 100_001 + n_rows),
            "applied_on": pd.Timestamp("2022-01-01") + pd.to_timedelta(rng.integers(0, 1095, n_rows), unit="D"),
            "sex": np.where(female, "female", "male"),
            "ethnicity": np.where(minority, "minority", "majority"),
            "age": age,
            "occupation": np.array(_OCCUPATIONS)[occupation],
            "part_time": part_time,
            "district": np.array(_DISTRICTS)[district],
            "income": income.round(-2),
            "years_employed": np.where(rng.random(n_rows) < 0.04, np.nan, years_employed),
            "credit_score": np.where(rng.random(n_rows) < 0.03 + 0.03 * bias * minority, np.nan, score.round()),
            "debt_ratio": debt_ratio.round(3),
            "late_payments": late_payments,
            "amount": amount.round(-2),
            "purpose": rng.choice(["car", "home", "education", "business", "other"], n_rows),
        }
    )
    return Dataset(X, pd.Series(approved.astype(int), name="approved"), X[["sex", "ethnicity"]])

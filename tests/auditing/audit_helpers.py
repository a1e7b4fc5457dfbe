"""Audits that several test files make."""

import numpy as np
import pandas as pd
from helpers import QUICK, TABLE, applications
from scipy.special import softmax

from fairgenml import audit

THOUSAND = applications(1_000)
FOUR_FIFTHS = {"dp_ratio": 0.8}


def of_decisions(table=TABLE, attributes=("race",), **settings):
    return audit(None, table["approved"], table[list(attributes)], table["score"], **QUICK | settings)


def by_race_and_sex(table, **settings):
    return audit(table["y"], table["approved"], table[["race", "sex"]], table["score"], **QUICK | settings)


def in_full(table, **settings):
    given = {"s": table[["race", "sex"]], "baseline_pred": table["old"], "baseline_score": table["old_score"]}
    given |= {"reference": {"race": "White"}, "period": table["quarter"], "min_group_size": 2, "min_share": 0.045}
    return audit(table["y"], y_score=table["score"], cut="median", **given | QUICK | settings)


def proxied(rows, seed, by):
    """Calibrated probabilities, and decisions that go `by` the true group or by those probabilities."""
    rng = np.random.default_rng(seed)
    probabilities = pd.DataFrame(
        softmax(rng.normal([1.2, 0, -0.5], 1.8, (rows, 3)), axis=1), columns=["white", "black", "other"]
    )
    race = (rng.random((rows, 1)) > probabilities.cumsum(axis=1).to_numpy()[:, :2]).sum(axis=1)
    chance = 0.8 - (0.2 * (race == 1) if by == "group" else 0.45 * probabilities["black"].to_numpy())
    return probabilities, (rng.random(rows) < chance) * 1, chance[race == 1].mean() / chance[race == 0].mean()


def of_probabilities(probabilities, approved, **settings):
    return audit(None, approved, group_probabilities=probabilities, reference={"group": "white"}, **QUICK | settings)

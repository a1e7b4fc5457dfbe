"""Sensitive attributes as groups."""

import numpy as np
import pandas as pd
import pytest
from data_helpers import checked
from helpers import noticed, quick

from fairgenml import audit


def test_each_edge_starts_a_band(loans):
    groups = checked(loans.X, loans.y, "age", bins={"age": [25, 61]}).groups
    assert groups.levels == {"age": ["<25", "25 to <61", ">=61"]}
    assert groups.of_rows().tolist() == ((loans.X["age"] >= 25) * 1 + (loans.X["age"] >= 61)).tolist()


def test_rows_of_unknown_group_are_trained_on_and_form_no_group(loans):
    s = loans.s.assign(sex=loans.s["sex"].mask(loans.s.index < 300))
    with noticed("300 of 3,000 rows lack a sensitive value"):
        fitted = quick().fit(loans.X, loans.y, s)
    groups = {cell["group"]: cell for cell in fitted.best_genome_["kept_by_group"]}
    assert len(groups) == 5
    assert sum(groups["unknown group"]["rows"]) == 300
    assert fitted.instance_mask_[:300].any()


def test_age_999_is_in_no_band():
    age = pd.Series(np.r_[18 + np.arange(600) % 44, 62 + np.arange(200) % 25, np.full(200, 999)], name="age")
    approved = np.r_[np.arange(600) % 2 == 0, np.arange(200) % 10 < 3, np.arange(200) % 10 < 7] * 1
    found = audit(None, approved, age, bins={"age": [62]}, favourable_label=1, n_resamples=19)
    assert (found.summary.loc["dp_ratio", "value"], found.unknown["age"]) == (pytest.approx(0.6), 200)

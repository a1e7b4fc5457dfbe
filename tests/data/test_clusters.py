"""Rows that belong together."""

import numpy as np
import pandas as pd
import pytest
from data_helpers import S, X, Y, checked, draw
from helpers import quick
from sklearn.metrics import roc_auc_score

from fairgenml import InputError


@pytest.mark.parametrize(("name", "as_text"), [("patient_id", False), ("x1", False), ("x1", True)])
def test_a_repeated_patient_number_is_not_learned_and_keeps_its_rows_together(name, as_text):
    rng, who = np.random.default_rng(0), np.repeat(np.arange(600), 6)
    number = pd.Series((100_000 + 7 * rng.permutation(600))[who])
    table = pd.DataFrame({name: "P" + number.astype(str) if as_text else number, "a": rng.normal(size=3_600)})
    table["height"] = rng.normal(170, 9, 600)[who]
    y = (2 * rng.normal(size=600)[who] + table["a"] + 0.7 * rng.normal(size=3_600) > 0) * 1
    model = quick(learners=["lightgbm"], max_evaluations=1)
    model.fit(table[:2_400], y[:2_400], rng.choice(["F", "M"], 600)[who[:2_400]])
    assert model.best_genome_["columns"] == ["a", "height"]
    assert model.best_scores_["auc"] < roc_auc_score(y[2_400:], model.predict_proba(table[2_400:])[:, 1]) + 0.06


def test_a_measurement_that_is_each_persons_own_stays_and_keeps_their_rows_together():
    who = np.repeat(np.arange(300), 4)
    data = checked(X.assign(salary=np.random.default_rng(0).lognormal(10, 0.5, 300)[who]), s=S.to_numpy()[who])
    assert (data.withheld, data.clusters.tolist()) == ({}, who.tolist())


def test_the_column_that_is_given_as_groups_is_not_learned_and_must_be_given_again():
    school = draw(*range(12))
    table = X.assign(
        school=[f"school {each}" for each in school], pupils=np.array([310, 95, 1200] * 4)[school] + school
    )
    model = quick(max_evaluations=1).fit(table, Y, S, groups=school)
    assert "Columns withheld beforehand: 'school' (groups)\n" in model.explain()
    assert checked(X.assign(site=school), groups=school).withheld == {"site": "groups"}
    for again in (model.from_front, model.from_trial):
        with pytest.raises(InputError, match="Pass the same groups="):
            again(0, table, Y, S)
        assert "school" not in again(0, table, Y, S, groups=school).best_genome_["columns"]

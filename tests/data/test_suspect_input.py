"""Inputs that are not what they seem."""

import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
from helpers import quick
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import fbeta_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from fairgenml import FairGenMLWarning, InputError, audit, datasets, load, metrics
from fairgenml._errors import Remarks
from fairgenml.data._copies import RowSketch, count_copies
from fairgenml.data._rows import Rows
from fairgenml.data._training import check_training_data
from fairgenml.search._code_digest import code_digest


def people(rows=1_200, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abc"))
    s = pd.DataFrame({"race": rng.choice(list("ABC"), rows), "sex": rng.choice(list("FM"), rows)})
    return X, (X["a"] + (s["race"] == "A") + rng.normal(size=rows) > 0.6) * 1, s


def checked(X, y, s, groups=None, **settings):
    remarks = Remarks()
    return check_training_data(Rows(X, y, s, groups=groups), remarks, **settings), " ".join(remarks)


def fitted(X, y, s, **settings):
    return quick(**{"max_evaluations": 1, "favourable_label": 1} | settings).fit(X, y, s)


def test_one_hot_attributes_change_no_decision():
    X, y, s = people()
    X = pd.get_dummies(X.assign(race=s["race"]))
    model = fitted(X, y, s)
    as_a, as_b = (model.predict_proba(X.assign(race_A=a, race_B=not a, race_C=False)) for a in (True, False))
    assert (as_a == as_b).all()
    assert "'race_A' (sensitive), 'race_B' (sensitive), 'race_C' (sensitive)" in model.explain()
    assert "Sensitive columns as inputs: 'race_A'" in fitted(X, y, s, use_sensitive=True).explain()


def test_whatever_the_attributes_determine_is_withheld():
    X, y, s = people()
    rng = np.random.default_rng(1)
    s["age"], s["race"] = rng.integers(18, 80, len(y)), s["race"].mask(rng.random(len(y)) < 0.1)
    derived = {
        "coarser": s["race"].map({"A": "x", "B": "y", "C": "x"}),
        "race_unknown": s["race"].isna(),
        "interaction": (s["race"] == "B") & (s["sex"] == "F"),
        "group_mean": y.groupby([s["race"], s["sex"]]).transform("mean"),
        "patchy": (s["race"] == "C").mask(rng.random(len(y)) < 0.2).astype(float),
        "asked_of_women": np.where(s["sex"] == "F", 1, np.nan),
        "from_middle_age": (s["age"] - 45) ** 2,
        "pensioner": s["age"] >= 67,
    }
    rare = np.arange(len(y)) % 300 == 0
    data, _ = checked(X.assign(rare=rare, **derived), y, s, bins={"age": [40]})
    assert data.withheld == dict.fromkeys(derived, "sensitive")


def test_an_exact_age_that_tells_people_apart_determines_nothing():
    X, y, _ = people(300)
    X["owner"], age = X["b"] > 0, np.random.default_rng(1).uniform(18, 80, 300)
    person = np.repeat(np.arange(300), 6)
    table = X.iloc[person].reset_index(drop=True), y.to_numpy()[person], {"age": age[person]}
    assert not checked(*table, bins={"age": [40]})[0].withheld


def test_a_column_that_nearly_repeats_an_attribute_is_withheld_and_a_weak_proxy_is_not():
    X, y, s = people()
    rng, female = np.random.default_rng(1), s["sex"] == "F"
    X["title"] = np.where(female ^ (rng.random(len(y)) < 0.04), "Ms", "Mr")
    X["surname_score"] = (s["race"] == "B") + rng.normal(0, 0.2, len(y))
    X["height"] = rng.normal(-0.8 * female)
    X["town"] = rng.integers(100, size=len(y)).astype(str).astype(object) + "t"
    assert checked(X, y, s)[0].withheld == {"title": "sensitive", "surname_score": "sensitive"}


@pytest.mark.parametrize(
    "leak",
    [
        lambda y, rng: y.map({0: "no", 1: "yes"}),
        lambda y, rng: y | (rng.random(len(y)) < 0.05),
        lambda y, rng: np.where(y, rng.random(len(y)), np.nan),
        lambda y, rng: y * (rng.random(len(y)) < 0.7) * rng.random(len(y)),
        lambda y, rng: y + rng.normal(0, 0.15, len(y)),
    ],
    ids=["as text", "nearly", "by being present", "in part", "as a number"],
)
def test_a_column_that_gives_the_outcome_away_is_named(leak):
    X, y, s = people()
    assert checked(X.assign(status=leak(y, np.random.default_rng(1))), y, s)[0].leaks == ["status"]


def test_columns_that_together_give_the_outcome_away_are_named_and_open_the_report():
    X, _, s = people()
    y = (X["b"] > X["c"]) * 1
    with pytest.warns(FairGenMLWarning, match="together may give the outcome away. The strongest are '[bc]', '[bc]'"):
        model = fitted(X[:900], y[:900], s[:900])
    page = model.audit(X[900:], y[900:], s[900:], n_resamples=19).to_html()
    assert "give the outcome away" in page.partition("<details")[0]


@pytest.mark.parametrize("discrete_columns", [0, 2])
def test_oversampled_rows_are_noticed_unless_groups_keeps_them_together(discrete_columns):
    X, y, s = people()
    X.iloc[:, :discrete_columns] = X.iloc[:, :discrete_columns].round()
    rows = np.r_[np.arange(len(y)), np.random.default_rng(0).choice(np.flatnonzero(y), 300)]
    table = [part.iloc[rows].reset_index(drop=True) for part in (X, y, s)]
    assert "300 of 1,500 rows are copies" in checked(*table)[1]
    assert "copies" not in checked(*table, groups=rows)[1]


@pytest.mark.parametrize(("columns", "values"), [(6, 4), (12, 2), (4, 10)])
def test_oversampled_discrete_noise_is_noticed(columns, values):
    rng = np.random.default_rng(0)
    matrix, y = rng.integers(values, size=(1_500, columns)).astype(np.float32), rng.random(1_500) < 0.05
    rows = np.r_[np.arange(1_500), rng.choice(np.flatnonzero(y), 1_350)]
    assert count_copies(matrix, y, None) == 0
    assert count_copies(matrix[rows], y[rows], None) == pytest.approx(1_350, abs=5)


@pytest.mark.parametrize(("columns", "values", "noise"), [(3, 2, 1), (5, 4, 1), (6, 5, 0), (12, 2, 0), (2, 40, 0.3)])
@pytest.mark.parametrize("positives", [0.5, 0.03])
def test_discrete_data_that_repeats_by_nature_raises_no_alarm(columns, values, noise, positives):
    rng = np.random.default_rng(0)
    latent = rng.normal(size=(5_000, 1)) + rng.normal(size=(5_000, columns))
    matrix = np.digitize(latent, np.quantile(latent, np.linspace(0, 1, values + 1)[1:-1])).astype(np.float32)
    merit = matrix @ rng.random(columns) + noise * values * rng.normal(size=5_000)
    assert pd.DataFrame(matrix).duplicated().mean() > 0.2
    assert count_copies(matrix, merit >= np.quantile(merit, 1 - positives), None) == 0


@pytest.mark.parametrize("name", ["adult", "credit", "bank", "german"])
def test_the_public_data_sets_raise_no_alarm(real_data, name):
    X, y, s = getattr(datasets, f"load_{name}")()
    few_values = X.loc[:, X.nunique() < 100]
    for table in (X, few_values):
        data, said = checked(table, y, s)
        assert (data.leaks, "copies" in said) == ([], False)


def test_audited_rows_that_were_trained_on_are_noticed_in_any_order_or_part(tmp_path):
    X, y, s = people(3_000)
    model, shuffled = fitted(X[:2_000], y[:2_000], s[:2_000]), np.random.default_rng(0).permutation(2_000)

    def said(rows):
        result = model.audit(X.iloc[rows], y.iloc[rows], s.iloc[rows], n_resamples=19)
        return [notice for notice in result.notices if "trained on" in notice]

    assert "These are the rows that the model was trained on" in said(shuffled)[0]
    assert said(shuffled[:300]) == said(shuffled)
    assert "in part, about 10%" in said(np.arange(1_900, 2_900))[0]
    assert not said(np.arange(2_000, 3_000))
    model.save(tmp_path / "model.fgml")
    model = load(tmp_path / "model.fgml")  # which has only the sketch
    assert "These are the rows that the model was trained on" in said(shuffled)[0]
    assert re.search("in part, about [67].%", said(np.arange(3_000))[0])
    assert not said(np.arange(2_000, 3_000))


@pytest.mark.parametrize(("rows", "values"), [(500, 3), (3_000, 10), (3_000, 25), (60_000, 30), (60_000, 10_000)])
def test_new_rows_that_match_by_nature_are_not_taken_for_training_rows(rows, values):
    rng = np.random.default_rng(0)
    training, *new = rng.integers(values, size=(21, rows, 3)).astype(np.float32)
    digests = RowSketch.of(training)
    assert not any(digests.share_of(each) for each in new)
    assert digests.share_of(rng.permutation(training)) == 1
    if values > 10:
        assert digests.share_of(np.vstack([training[: rows // 2], new[0][: rows // 2]])) == pytest.approx(0.5, abs=0.06)


def test_scores_that_fall_with_the_positive_class_are_noticed():
    X, y, s = people()
    selected, rising = (X["a"] > 0.3) * 1, X["a"]
    with pytest.warns(FairGenMLWarning, match="y_score holds scores that fall with the positive class, 0"):
        metrics.evaluate(y, selected, s, rising, pos_label=0)
    with pytest.raises(InputError, match="baseline_score holds scores that fall"):
        audit(y, selected, s, baseline_pred=(rising > 1) * 1, baseline_score=-rising, n_resamples=19)
    assert not audit(y, (X["b"] > 0) * 1, s, X["b"], favourable_label=1, n_resamples=19).notices


def test_an_assumed_favourable_outcome_is_said_and_gets_neutral_words():
    X, y, s = people()
    assumed = fitted(X, y, s, favourable_label=None)
    neutral, stated = (model.audit(*people(seed=1), n_resamples=19).to_html() for model in (assumed, fitted(X, y, s)))
    for words in ("Most favoured", "Favoured", "is gained by", "gives the favourable outcome"):
        assert words in stated
        assert words not in neutral
    assert "favoured" not in neutral
    assert "set favourable_label" in neutral.partition("<details")[0]
    assert "set favourable_label" in assumed.explain()


def test_an_edited_metric_does_not_resume_with_stale_scores(tmp_path):
    def fit(metric):
        return fitted(*people(), performance_metrics=[metric], checkpoint=tmp_path / "checkpoint")

    first = fit(lambda y, selected: (y == selected).mean())
    assert fit(lambda y, selected: (y == selected).mean()).trials_["seconds"].equals(first.trials_["seconds"])
    with pytest.raises(InputError, match="the code of performance_metrics"):
        fit(lambda y, selected: (y & selected).mean())


@pytest.mark.parametrize(
    "source",
    [
        "f = lambda y, p: N * y",
        "f = lambda y, p, weight=N: weight * y",
        "weight = N\nf = lambda y, p: [weight * each for each in y]",
        "def helper(y): return N * y\ndef f(y, p): return f(y, p) + helper(y)",
        "f = (lambda weight: lambda y, p: weight * y)(np.full(5_000, N))",
        "costs = pd.DataFrame({'group': ['a'], 'cost': [N]})\nf = lambda y, p: metrics.mcc(y, p) * costs['cost'].sum()",
        "class Costs:\n fn = N\nf = lambda y, p: Costs.fn * y",
        "import functools\n@functools.cache\ndef weight(): return N\nf = lambda y, p: weight() * y",
        "cost = np.vectorize(lambda y: N * y)\nf = lambda y, p: cost(y)",
        "f = partial(fbeta_score, beta=N)",
        "class Metric:\n def __call__(self, y, p): return N\nf = Metric()",
        "class Metric:\n def of(self, y, p): return self.weight\nm = Metric()\nm.weight = N\nf = m.of",
        "f = make_pipeline(FunctionTransformer(lambda x: x**N), LogisticRegression())",
    ],
)
def test_the_digest_of_code_changes_with_what_it_does_and_with_nothing_else(source):
    def digest(number, before=""):
        names = {
            "__name__": "__main__",
            "np": np,
            "pd": pd,
            "metrics": metrics,
            "partial": partial,
            "fbeta_score": fbeta_score,
        }
        names |= {each.__name__: each for each in (make_pipeline, FunctionTransformer, LogisticRegression)}
        exec(before + source.replace("N", str(number)), names)
        return code_digest(names["f"])

    assert digest(2) == digest(2, before="# a comment\nunused = 1\n") != digest(3)

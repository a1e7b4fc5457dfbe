import pickle
import subprocess
import sys
from math import e, log

import numpy as np
import pandas as pd
import pytest
from helpers import quick
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

from fairgenml import Evolution, FairGenMLWarning, InputError, contrastive, load, metrics
from fairgenml._errors import OutOfTime, Remarks
from fairgenml.contrastive._pairs import can_cross, draw_partners, most_favoured
from fairgenml.data._rows import Rows
from fairgenml.data._training import check_training_data
from fairgenml.evaluation._trainer import PipelineSpec, Trainer
from fairgenml.learners._registry import resolve_learners
from fairgenml.study import run_experiment

torch = pytest.importorskip("torch", reason='FairContrast needs the extra: pip install ".[torch]"')
from fairgenml.contrastive import _losses  # noqa: E402


def brief(loss="supervised", **settings):
    defaults = {"max_epochs": 12, "learning_rate": 0.004, "exclude": ["ethnicity"], "random_state": 0}
    return contrastive.FairContrastClassifier(loss, **defaults | settings)


@pytest.fixture(scope="module")
def fitted(loans):
    return brief().fit(loans.X, loans.y, "sex")


def test_losses_on_a_case_worked_by_hand():
    # Anchors east and north, their partners east and west. Lengths must not matter.
    points = torch.tensor([[2.0, 0], [0, 1], [5, 0], [-1, 0]])
    east, north, west = log(e + 1 + 1 / e), log(3), log(1 + 2 / e)  # the log of each one's denominator
    denominators = (2 * east + north + west) / 4
    assert _losses.self_supervised(points, 1.0).item() == pytest.approx(denominators - (1 + 0 + 1 + 0) / 4)
    # With one label, east's positives have the cosines 0, 1 and -1; north's are all 0; west's are -1, 0 and -1.
    assert _losses.supervised(points, torch.ones(4), 1.0).item() == pytest.approx(denominators + (2 / 3) / 4)
    two_labels = torch.tensor([1.0, 0, 1, 0])
    assert _losses.supervised(points, two_labels, 1.0).item() == pytest.approx(denominators - 2 / 4)


@given(st.integers(0, 1000), st.integers(1, 6), st.sampled_from([0.2, 1.0, 3.0]))
def test_losses_equal_their_definitions(seed, pairs, temperature):
    rng, count = np.random.default_rng(seed), 2 * pairs
    points, labels = rng.normal(size=(count, 3)), np.tile(rng.integers(0, 2, pairs), 2).astype(float)
    unit = points / np.linalg.norm(points, axis=1, keepdims=True)
    alike = np.exp(unit @ unit.T / temperature)

    def loss(positives):
        rows = range(count)
        return np.mean(
            [np.mean([-log(alike[i, p] / np.delete(alike[i], i).sum()) for p in positives(i)]) for i in rows]
        )

    assert _losses.self_supervised(torch.tensor(points), temperature).item() == pytest.approx(
        loss(lambda i: [(i + pairs) % count]), abs=1e-9
    )
    assert _losses.supervised(torch.tensor(points), torch.tensor(labels), temperature).item() == pytest.approx(
        loss(lambda i: [p for p in range(count) if p != i and labels[p] == labels[i]]), abs=1e-9
    )


@given(st.lists(st.tuples(st.integers(-1, 3), st.booleans()), min_size=1, max_size=40), st.integers(0, 3))
def test_pairs_follow_the_rule(rows, privileged):
    group, favoured = (np.array(each) for each in zip(*rows, strict=True))
    partner = draw_partners(group, favoured, privileged, np.random.default_rng(0))
    crossing = favoured & (group == privileged) & can_cross(group, favoured, privileged)
    assert (favoured[partner] == favoured).all()
    assert not np.isin(group[partner[crossing]], [privileged, -1]).any()
    assert (group[partner] == group)[~crossing].all()
    alone = np.array([rows.count(row) == 1 for row in rows])
    assert ((partner == np.arange(len(rows))) == (alone & ~crossing)).all()


def test_partners_come_from_each_group_by_its_shortfall():
    group = np.repeat([0, 1, 2, 3], [10_000, 1_000, 1_000, 10])
    favoured = np.concatenate(
        [np.arange(size) < hits for size, hits in ((10_000, 6_000), (1_000, 500), (1_000, 300), (10, 10))]
    )
    assert most_favoured(group, favoured) == 0, "ten rows do not make a group the privileged one"
    drawn = group[draw_partners(group, favoured, 0, np.random.default_rng(0))[:6_000]]
    assert np.bincount(drawn, minlength=4) / 6_000 == pytest.approx([0, 0.25, 0.75, 0], abs=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["supervised", "self_supervised"])
def test_pairs_narrow_the_gap_of_a_plain_network(loans, new_loans, loss):
    def measure(model):
        decisions = model.fit(loans.X, loans.y, "sex").predict(new_loans.X)
        return metrics.evaluate(new_loans.y, decisions, new_loans.s["sex"])

    plain, paired = measure(brief("none")), measure(brief(loss, partner_share=0.25))
    assert paired["dp"] < plain["dp"] / 2
    assert paired["accuracy"] > plain["accuracy"] - 0.05


def test_representations_serve_another_model_in_any_batch(fitted, loans, new_loans):
    represented = fitted.transform(new_loans.X)
    assert represented.shape == (20_000, 32) == (20_000, len(fitted.get_feature_names_out()))
    assert LogisticRegression().fit(fitted.transform(loans.X), loans.y).score(represented, new_loans.y) > 0.72
    assert np.array_equal(fitted.transform(new_loans.X.iloc[7:8, ::-1].drop(columns="sex")), represented[7:8])


def test_a_seed_repeats_and_global_state_is_left_alone(fitted, loans):
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    again = brief().fit(loans.X, loans.y, sensitive_features=loans.s["sex"])
    assert np.array_equal(again.predict_proba(loans.X), fitted.predict_proba(loans.X))
    assert torch.equal(state, torch.get_rng_state())
    assert threads == torch.get_num_threads()


def test_training_stops_when_it_no_longer_gains(loans):
    assert 3 < brief(max_epochs=100, patience=3).fit(loans.X[:600], loans.y[:600], "sex").n_iter_ < 100


def test_the_privileged_group(loans):
    def chosen(s="sex", **settings):
        return brief(max_epochs=1, **settings).fit(loans.X, loans.y, s).privileged_

    rates = loans.y.groupby(loans.s["sex"]).mean()
    assert chosen() == f"sex={rates.idxmax()}"
    assert chosen(favourable_label=0) == chosen(privileged=rates.idxmin().upper()) == f"sex={rates.idxmin()}"
    first = loans.s.dropna().iloc[0]
    assert chosen(loans.s, privileged=first[::-1].to_dict()) == f"sex={first['sex']}, ethnicity={first['ethnicity']}"


def test_an_empty_cell_is_announced(loans):
    with pytest.warns(FairGenMLWarning, match="No pair joins two groups"):
        brief(max_epochs=1).fit(loans.X, loans.y, np.where((loans.y == 0) & (loans.X.index % 2 == 0), "b", "a"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"loss": "self-supervised"}, "Did you mean 'self_supervised'"),
        ({"temperature": 0}, "temperature must be"),
        ({"hidden_layer_sizes": 8}, "must list widths"),
        ({"privileged": "nobody"}, "not a group"),
        ({"device": "abacus"}, "cannot use device='abacus'"),
        ({"learning_rate": 1e30}, "Training diverged"),
    ],
)
def test_bad_settings_are_named(loans, settings, message):
    with pytest.raises(InputError, match=message):
        brief(**settings).fit(loans.X, loans.y, "sex")


class FairContrastClassifier(contrastive.FairContrastClassifier):
    """scikit-learn's checks pass no sensitive attribute, so alternate rows form two groups."""

    def fit(self, X, y):
        return super().fit(X, y, np.arange(X.shape[0] if hasattr(X, "shape") else len(np.asarray(X))) % 2)


@pytest.mark.slow
@parametrize_with_checks(
    [FairContrastClassifier(max_epochs=10, learning_rate=0.02, use_sensitive=True, random_state=0)],
    expected_failed_checks=lambda _: {"check_supervised_y_2d": "a one-column y is taken without a warning"},
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.slow
def test_the_search_tunes_it_and_its_models_load_without_pytorch(fitted, loans, tmp_path):
    model = quick(learners=["faircontrast"], max_evaluations=8).fit(*loans)
    assert (model.trials_["status"] != "failed").all()
    assert model.trials_["params"].nunique() > 2
    assert model.best_scores_["unfairness"] < model.baseline_scores_["unfairness"]
    model.save(tmp_path / "model.fgml")
    assert np.array_equal(load(tmp_path / "model.fgml").predict_proba(loans.X), model.predict_proba(loans.X))
    (tmp_path / "alone.pickle").write_bytes(pickle.dumps(fitted))
    script = """
import pickle, sys
class Absent:
    def find_spec(self, name, *_):
        return None if name == "torch" else found(name, *_)
import importlib.machinery as machinery
found = machinery.PathFinder.find_spec
machinery.PathFinder.find_spec = Absent().find_spec
import fairgenml
X, y, s = fairgenml.datasets.make_loans(3_000, random_state=1)
print(fairgenml.load("model.fgml").predict(X).sum(), pickle.load(open("alone.pickle", "rb")).predict(X).sum())
for asking in (fairgenml.contrastive.FairContrastClassifier(), fairgenml.FairAutoML(learners=["faircontrast"])):
    try:
        asking.fit(X, y, s)
    except ImportError as error:
        print(error)
"""
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert run.stdout.startswith(f"{model.predict(loans.X).sum()} {fitted.predict(loans.X).sum()}\n")
    assert run.stdout.count('pip install ".[torch]"') == 2


@pytest.mark.slow
def test_it_gets_turns_beside_a_far_cheaper_learner(loans):
    settings = {
        "learners": ["logistic_regression", "faircontrast"],
        "evolution": Evolution(rescore_finalists=False, weight_effort=0.2),
    }
    trials = quick(max_evaluations=16, **settings).fit(*loans).trials_
    assert trials.query("learner == 'faircontrast'")["params"].nunique() > 1


def test_it_stops_at_the_deadline(loans):
    trainer = Trainer(check_training_data(Rows(*loans), Remarks()), resolve_learners("faircontrast"), 0)
    params = {"loss": "supervised", "weight": 1, "partner_share": 0.5, "width": 16, "learning_rate": 0.01, "epochs": 99}
    with pytest.raises(OutOfTime):
        trainer.fit_all_rows(PipelineSpec("faircontrast", params, {}), deadline=0.0)


def test_an_experiment_can_hold_the_split_and_vary_the_seed(tmp_path):
    config = {"seeds": 2, "test_size": 0.2, "split_seed": 0, "datasets": {"loans": {"rows": 1_500}}}
    setups = {"lightgbm": {}, "faircontrast": {"max_epochs": 2, "patience": "none"}}
    results = run_experiment(config | {"setups": setups}, tmp_path, verbose=False)
    assert (results["status"] == "ok").all()
    pd.testing.assert_series_equal(
        results.groupby("setup")["auc"].nunique(), pd.Series({"faircontrast": 2, "lightgbm": 1}), check_names=False
    )

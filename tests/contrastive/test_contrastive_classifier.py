import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from helpers import quick
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

from fairgenml import FairGenMLWarning, InputError, contrastive, load, metrics
from fairgenml.study import run_experiment

torch = pytest.importorskip("torch", reason='FairContrast needs the extra: pip install ".[torch]"')


def brief(loss="supervised", **settings):
    defaults = {"max_epochs": 12, "learning_rate": 0.004, "exclude": ["ethnicity"], "random_state": 0}
    return contrastive.FairContrastClassifier(loss, **defaults | settings)


@pytest.fixture(scope="module")
def fitted(loans):
    return brief().fit(loans.X, loans.y, "sex")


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


def test_predicting_changes_nothing(loans):
    model = brief(max_epochs=1).fit(loans.X, loans.y, "sex")
    before = pickle.dumps(model)
    for method in (model.predict, model.predict_proba, model.transform):
        method(loans.X[:5])
        method(loans.X.iloc[0].to_dict())
    assert pickle.dumps(model) == before


def test_a_seed_repeats_and_global_state_is_left_alone(fitted, loans, request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(2)  # training takes one
    state = torch.get_rng_state()
    again = brief().fit(loans.X, loans.y, sensitive_features=loans.s["sex"])
    assert np.array_equal(again.predict_proba(loans.X), fitted.predict_proba(loans.X))
    assert torch.equal(state, torch.get_rng_state())
    assert torch.get_num_threads() == 2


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
    model = quick(learners=["faircontrast"], max_evaluations=8, cv=2).fit(*(part[:1_200] for part in loans))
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
    except fairgenml.InputError as error:
        print(error)
"""
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert run.stdout.startswith(f"{model.predict(loans.X).sum()} {fitted.predict(loans.X).sum()}\n")
    assert run.stdout.count('pip install ".[torch]"') == 2


def test_an_experiment_can_hold_the_split_and_vary_the_seed(tmp_path):
    config = {"seeds": 2, "test_size": 0.2, "split_seed": 0, "datasets": {"loans": {"rows": 1_500}}}
    setups = {"lightgbm": {}, "faircontrast": {"max_epochs": 2, "patience": "none"}}
    results = run_experiment(config | {"setups": setups}, tmp_path, verbose=False)
    assert (results["status"] == "ok").all()
    pd.testing.assert_series_equal(
        results.groupby("setup")["auc"].nunique(), pd.Series({"faircontrast": 2, "lightgbm": 1}), check_names=False
    )

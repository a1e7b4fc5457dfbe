"""Exported graphs, run in onnxruntime and held against `predict`."""

from contextlib import nullcontext

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from helpers import FIXTURES, LEARNERS, borrowers, fitted_with, noticed, quick, run
from lightgbm import LGBMClassifier
from scipy.special import expit
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from xgboost import XGBClassifier

from fairgenml import Evolution, InputError, _errors, load
from fairgenml.data._preparation import CHOICES, Preparation
from fairgenml.learners._graph import Graph


def answers(path, X):
    session, feed = onnxruntime.InferenceSession(path), {}
    for each in session.get_inputs():
        column = X[each.name]
        if each.type == "tensor(string)":
            values = np.array(["" if pd.isna(cell) else str(cell) for cell in column], object)
        elif "1970" in next(one.doc_string for one in onnx.load(path).graph.input if one.name == each.name):
            values = ((pd.to_datetime(column) - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy(float)
        else:
            values = column.to_numpy(float)
        feed[each.name] = values.reshape(-1, 1)
    return session.run(["label", "probability"], feed)


def check(model, X, folder, tolerance=1e-12):
    model.to_onnx(folder / "model.onnx")
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    label, probability = answers(folder / "model.onnx", X)
    assert probability == pytest.approx(model.best_pipeline_.probability(X), abs=tolerance)
    assert label.tolist() == model.predict(X).tolist()


@pytest.fixture(scope="module")
def awkward(new_loans):
    X, rng = new_loans.X[:4_000].astype({"part_time": float}), np.random.default_rng(0)
    X = X.mask(rng.random(X.shape) < 0.05)
    X.loc[:200, "occupation"], X.loc[100:300, "income"], X.loc[400:410, "amount"] = "astronaut", np.inf, -1e39
    X.loc[500:900, "district"] = "  " + X["district"].str.upper() + " "
    return X


@pytest.mark.parametrize("learner", [name for name in LEARNERS if name != "knn"])
def test_the_graph_decides_as_predict_does(learner, awkward, tmp_path):
    model = fitted_with(learner)
    assert bool(model.best_genome_["shift"]) == (learner != "additive")
    check(model, awkward, tmp_path, 1e-6 if learner in ("xgboost", "faircontrast") else 1e-12)
    assert [each.name for each in onnx.load(tmp_path / "model.onnx").graph.input] == model.best_genome_["columns"]
    assert [part.shape for part in answers(tmp_path / "model.onnx", awkward[:0])] == [(0,), (0,)]


@pytest.mark.parametrize(
    "own",
    [
        LGBMClassifier(n_estimators=10, verbosity=-1),
        LGBMClassifier(n_estimators=2, min_child_samples=5_000, verbosity=-1),  # trees of one leaf
        XGBClassifier(n_estimators=10),
        LogisticRegression(),
        ExtraTreesClassifier(5, max_depth=5),
    ],
)
def test_an_own_learner_of_a_known_family_is_exported(own, loans, awkward, tmp_path):
    unmasked = Evolution(feature_selection=False, weight_effort=0.2, rescore_finalists=False)
    model = quick(learners=["logistic_regression", own], evolution=unmasked, train_on_groups=False, cv=2).fit(*loans)
    trial = model.trials_.query(f"learner == '{type(own).__name__}'").index[-1]
    check(model.from_trial(trial, *loans), awkward.replace(np.inf, 1), tmp_path, 1e-6)


@pytest.mark.parametrize(
    ("settings", "converted"),
    [
        ({"linear_tree": False, "boosting_type": "dart"}, True),
        ({"linear_trees": True}, False),
        ({"zero_as_missing": True}, False),
        ({"sigmoid": 2}, False),
        ({"boosting_type": "rf", "colsample_bytree": 0.5}, False),
    ],
)
def test_an_own_lightgbm_is_converted_only_if_its_settings_leave_it_a_sum_of_trees(settings, converted, tmp_path):
    X, y, s = borrowers(600)
    model = quick(learners=[LGBMClassifier(n_estimators=5, verbosity=-1, **settings)], max_evaluations=1).fit(X, y, s)
    assert expit(model.contributions(X[:5]).sum(axis=1).to_numpy()) == pytest.approx(model.predict_proba(X[:5])[:, 1])
    with nullcontext() if converted else pytest.raises(InputError, match="cannot be converted"):
        check(model, X, tmp_path)


def test_a_split_just_below_zero_is_where_lightgbm_has_it(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"balance": rng.integers(-2, 3, 1_000), "noise": rng.normal(size=1_000)})
    y = rng.random(1_000) < np.where(X["balance"] < 0, 0.1, 0.7)
    model = quick(learners=["lightgbm"], max_evaluations=1).fit(X, y, rng.choice(["f", "m"], 1_000))
    check(model, X[:6].assign(balance=[-1, -1.0001e-35, -1e-35, -1e-40, 0, 1e-35]), tmp_path)


def test_no_split_has_two_children_of_one_number(tmp_path):
    """onnxruntime 1.23 takes such a root for a leaf."""
    fitted_with("lightgbm").to_onnx(tmp_path / "model.onnx")
    ensembles = [node for node in onnx.load(tmp_path / "model.onnx").graph.node if node.op_type == "TreeEnsemble"]
    left, right = (
        np.concatenate([onnx.helper.get_node_attr_value(node, f"nodes_{side}nodeids") for node in ensembles])
        for side in ("true", "false")
    )
    assert (left != right).all()


@pytest.mark.parametrize("encoder", CHOICES["encoder"])
def test_every_preparation_is_reproduced_to_the_last_bit(encoder):
    rng = np.random.default_rng(0)
    matrix = np.column_stack([rng.integers(40, size=300), rng.normal(size=300), rng.integers(3, size=300)])
    matrix = np.where(rng.random(matrix.shape) < 0.1, np.nan, matrix).astype(np.float32)
    preparation, graph = (
        Preparation.learn(matrix, np.array([40, 0, 3]), {"encoder": encoder, "scaler": "robust"}),
        Graph(),
    )
    graph.output(graph.prepare(graph.input("x", ["rows", 3], float), preparation), "dense", ["rows", "width"], float)
    [found] = onnxruntime.InferenceSession(graph.serialise({})).run(None, {"x": matrix.astype(float)})
    assert np.array_equal(found, preparation.apply(matrix))


def test_categories_match_as_people_write_them(tmp_path):
    rng = np.random.default_rng(0)
    names = np.array(
        [
            "São Paulo",
            "Île de France",
            "new york city",
            "new york",
            "new",
            "NA",
            "東京",
            "7",
            *(f"c{n}" for n in range(90)),
        ]
    )
    place, branch = rng.integers(len(names), size=6_000), rng.integers(5, size=6_000)
    y = rng.random(6_000) < (rng.random(len(names))[place] + branch / 4) / 2
    X = pd.DataFrame({"place": names[place], "branch": pd.Categorical(branch)})
    model = quick(learners=["lightgbm"], max_evaluations=1).fit(X, y, rng.choice(["f", "m"], 6_000))
    written = [
        *names,
        "SÃO PAULO",
        "são  paulo ",
        "Sa\u0303o Paulo",
        "île de france",
        "NEW York",
        "new york city hall",
        "7.0",
        *("new\xa0york\xa0city", "New york\tcity", "new york\xa0", "\tnew", "São\xa0Paulo"),
        None,
    ]
    check(model, pd.DataFrame({"place": written, "branch": np.resize([0.0, 4.0, np.nan], len(written))}), tmp_path)
    with pytest.raises(InputError, match=r"rows of X, so nothing was written.*in 'place'. Write it as 'new york'"):
        model.to_onnx(tmp_path / "other.onnx", pd.DataFrame({"place": ["new", "new\u2003york"], "branch": 1}))
    assert not (tmp_path / "other.onnx").exists()


@pytest.mark.parametrize("labels", [("repaid", "default"), (False, True), (2.5, -1.0)])
def test_labels_come_back_as_given_at_a_moved_threshold(labels, tmp_path):
    X, y, s = borrowers(1_000)
    model = quick(pos_label=labels[1], max_evaluations=1).fit(X.to_numpy(), np.array(labels)[y], s).with_threshold(0.07)
    check(model, X.set_axis([f"x{n}" for n in range(5)], axis=1), tmp_path)
    facts = {each.key: each.value for each in onnx.load(tmp_path / "model.onnx").metadata_props}
    assert (facts["threshold"], facts["positive_class"]) == ("0.07", str(labels[1]))
    assert "another cut-off" in facts["caveats"]


def test_a_column_that_is_named_as_an_output_gets_another_name(tmp_path):
    X, y, s = borrowers(1_000)
    X = X.rename(columns={"debt": "label", "income": "label_", "area": "Debt / income (%)"})
    model = quick(max_evaluations=1).fit(X, y, s)
    with noticed("'label' is called 'label__'"):
        check(model, X.assign(label__=X["label"]), tmp_path)


@pytest.mark.parametrize("name", ["format1", "format1-codes", "format6-lender"])
def test_a_model_of_an_earlier_format_is_exported(name, tmp_path):
    check(load(FIXTURES / f"{name}.fgml"), pd.read_csv(FIXTURES / f"{name}.csv"), tmp_path)


def test_what_cannot_be_converted_is_refused_by_name(loans, tmp_path):
    (tmp_path / "model.onnx").write_text("earlier")
    bayes = quick(learners=[GaussianNB()], max_evaluations=1).fit(*loans)
    for model, name in ((fitted_with("knn"), "KNeighborsClassifier"), (bayes, "GaussianNB")):
        with pytest.raises(InputError, match=f"{name}, which cannot be converted to ONNX. Fit again with"):
            model.to_onnx(tmp_path / "model.onnx")
    assert (tmp_path / "model.onnx").read_text() == "earlier"


@pytest.mark.parametrize("fault", ["threshold", "missing"])
def test_the_check_notices_a_graph_that_is_slightly_wrong(fault, monkeypatch, tmp_path):
    right = Graph.sum_of_trees

    def spoilt(tree):
        if fault == "missing":
            return tree._replace(missing_left=~tree.missing_left)
        return tree._replace(thresholds=tree.thresholds + 2e-7 * np.abs(tree.thresholds))

    monkeypatch.setattr(Graph, "sum_of_trees", lambda self, table, trees: right(self, table, list(map(spoilt, trees))))
    with pytest.raises(InputError, match="does not reproduce predict on the invented rows"):
        fitted_with("lightgbm").to_onnx(tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_the_command_line_exports(tmp_path, capsys, monkeypatch):
    path, rows = tmp_path / "model.onnx", pd.read_csv(FIXTURES / "format6-lender.csv")
    given = ("export", FIXTURES / "format6-lender.fgml", "--out", path)
    assert run(*given, "--threshold 0.7 --check", FIXTURES / "format6-lender.csv") == 0
    assert f"agrees with predict on {2_000 + len(rows):,} test rows" in capsys.readouterr().out
    assert (answers(path, rows)[0] == "yes").tolist() == (rows["expected"] >= 0.7).tolist()
    assert run(*given) == 2
    monkeypatch.setattr(onnxruntime, "__version__", "1.22.1")
    assert run(*given, "--overwrite") == 2
    assert "Upgrade it to 1.23" in capsys.readouterr().err
    monkeypatch.setattr(_errors, "find_spec", lambda name: None)
    assert run(*given, "--overwrite") == 2
    assert 'pip install ".[onnx]"' in capsys.readouterr().err

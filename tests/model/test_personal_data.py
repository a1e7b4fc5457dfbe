"""No text that fewer than five people share, and nothing of one row, reaches what a model leaves behind."""

import json
import pickle
import struct
import zipfile

import numpy as np
import pytest
from helpers import debtors, quick
from sklearn.neighbors import KNeighborsClassifier

from fairgenml import Evolution
from fairgenml.data._copies import RowSketch
from fairgenml.learners._base import Shape
from fairgenml.learners._registry import family_of, resolve_learners

X, Y, S = debtors()


def left_behind(model, folder):
    model.save(folder / "model.fgml")
    model.to_onnx(folder / "model.onnx")
    with zipfile.ZipFile(folder / "model.fgml") as archive:
        found = {name: archive.read(name) for name in archive.namelist()}
    found |= {path.name: path.read_bytes() for path in folder.iterdir()}
    return found | {"pickle": pickle.dumps(model), "text": (model.explain() + model._repr_html_()).encode()}


def test_rare_text_reaches_no_file_and_no_report(tmp_path):
    rng, who = np.random.default_rng(0), np.arange(len(X)) // 6
    table = X.assign(
        email=[f"secret{each}@example.org" for each in rng.integers(2_500, size=len(X))],
        job=X["job"].mask(X.index < 4, "secret agent").mask(X.index == 3, "SECRET Agent").mask(who == 9, "secretary"),
        debt=X["debt"].astype(str).mask(X.index == 5, "ask secret7 by phone"),
    )
    s = S.mask(S.index == 0, "Secretive")
    table, y, s = (each.set_axis([f"secret{row}" for row in X.index]) for each in (table, Y, s))
    model = quick(learners=["lightgbm"], checkpoint=tmp_path / "checkpoint", max_evaluations=2)
    model.fit(table, y, s, groups=who)
    assert "job" in model.best_genome_["columns"]
    assert min(sum(cell["rows"]) for cell in model.best_genome_["kept_by_group"]) >= 5
    table.iloc[900] = None
    report = model.audit(table[600:], y[600:], s[600:], n_resamples=19)
    found = left_behind(model, tmp_path) | {"report": (report.to_html() + report.to_json()).encode()}
    assert [name for name, content in found.items() if b"secret" in content.lower()] == []


@pytest.mark.parametrize("learner", ["lightgbm", "logistic_regression"])
def test_no_file_holds_one_persons_extreme_value(learner, tmp_path):
    table = X.assign(debt=X["debt"].mask(X.index == 0, 87_654.25))
    model = quick(learners=[learner], max_evaluations=3, evolution=Evolution(ensemble_size=2, weight_effort=0.2)).fit(
        table, Y, S
    )
    traces = (b"87654.2", struct.pack("f", 87_654.25), struct.pack("d", 87_654.25), struct.pack(">d", 87_654.25))
    found = left_behind(model, tmp_path)
    assert [name for name, content in found.items() if any(each in content for each in traces)] == []
    stored = json.loads(found["manifest.json"])["predictors"]["baseline"]["columns"][0]["percentiles"]
    assert not np.isin(stored, table["debt"].astype("f4")).any()


def test_no_default_learner_has_a_leaf_of_fewer_than_five_rows_or_keeps_its_rows():
    assert "knn" not in resolve_learners(None, family_of(KNeighborsClassifier()))
    learners = resolve_learners(None, "extra_trees")
    for name, gene in (("lightgbm", "min_child_samples"), ("extra_trees", "min_samples_leaf")):
        shape = Shape(40, 3, 3)
        assert min(learners[name].space(shape)[gene].low, *(each[gene] for each in learners[name].starts(shape))) == 5


def test_the_sketch_of_the_training_rows_gives_back_no_unknown_value():
    rng = np.random.default_rng(0)
    matrix = np.column_stack([rng.normal(size=(2_000, 3)), rng.integers(20, size=2_000)]).astype(np.float32)
    sketch = pickle.loads(pickle.dumps(RowSketch.of(matrix)))
    guesses = np.repeat(matrix[:20], 20, axis=0)
    guesses[:, 3] = np.tile(np.arange(20), 20)
    assert sketch.keys is None
    assert len(sketch.sums) == 200
    assert not any(sketch.share_of(guess[None]) for guess in guesses)
    assert sketch.share_of(matrix[:1_000]) == pytest.approx(1, abs=0.2)

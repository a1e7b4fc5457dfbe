"""A user's baseline in a model file."""

import pickle
import zipfile

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from helpers import debtors, quick
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from fairgenml import load


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
@pytest.mark.parametrize("wrapper", ["none", "cut-off", "frozen pipeline", "calibrated"])
def test_a_boosted_baseline_is_stored_in_its_own_format_and_needs_no_trust(library, wrapper, tmp_path):
    X, y, s = debtors()
    X["job"] = X["job"].astype("category")
    y = y if library == "xgboost" else y.map({0: "denied", 1: "approved"})
    booster = {
        "lightgbm": lightgbm.LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1),
        "xgboost": xgboost.XGBClassifier(n_estimators=10, enable_categorical=True, missing=680),
    }[library]
    encoder = make_column_transformer((OneHotEncoder(), ["job"]), remainder="passthrough")
    baseline = {
        "none": booster,
        "cut-off": FixedThresholdClassifier(booster, threshold=0.4),
        "frozen pipeline": FrozenEstimator(make_pipeline(encoder, clone(booster)).fit(X, y)),
        "calibrated": CalibratedClassifierCV(booster, cv=2),
    }[wrapper]
    model = quick(baseline=baseline, max_evaluations=1, cv=2, train_on_groups=False).fit(X, y, s)
    model.save(tmp_path / "first.fgml")
    load(tmp_path / "first.fgml").save(tmp_path / "model.fgml")
    loaded = load(tmp_path / "model.fgml")
    unopened = pickle.dumps(loaded)
    for method in ("predict", "predict_proba"):
        assert np.array_equal(*(getattr(each.baseline_pipeline_, method)(X) for each in (model, loaded)))
    assert pickle.dumps(loaded) == unopened
    before, after = (each.audit(X, y, s, n_resamples=19).baseline_summary for each in (model, loaded))
    pd.testing.assert_frame_equal(before, after)
    with zipfile.ZipFile(tmp_path / "model.fgml") as archive:
        content = archive.read(f"current.0.{library}")
    if library == "lightgbm":
        assert lightgbm.Booster(model_str=content.decode()).num_trees() == 10
    else:
        assert xgboost.Booster(model_file=bytearray(content)).num_boosted_rounds() == 10

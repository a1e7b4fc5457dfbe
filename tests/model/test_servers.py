"""A loaded model in a server's process: what it imports, and forks and threads."""

import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import fitted_with, quick
from lightgbm import LGBMClassifier

FORKING = """
import multiprocessing, pickle, signal, sys
import numpy as np, threadpoolctl
import fairgenml

X = fairgenml.datasets.make_loans(500).X
models = [fairgenml.load(path) for path in sys.argv[2:]] + [pickle.load(open(sys.argv[1], "rb"))]
expected = [model.predict_proba(X) for model in models]

def serve(number):
    models[0].contributions(X[:40])
    return models[number].predict_proba(X), fairgenml.load(sys.argv[2]).predict_proba(X)

with multiprocessing.get_context("fork").Pool(2, signal.alarm, [40]) as pool:
    for number, (inherited, loaded) in enumerate(pool.map_async(serve, range(len(models))).get(30)):
        assert np.array_equal(inherited, expected[number]) and np.array_equal(loaded, expected[0])
    assert np.array_equal(pool.apply_async(models[0].predict_proba, [X]).get(30), expected[0])  # which is pickled
assert {each["num_threads"] for each in threadpoolctl.threadpool_info() if each["user_api"] == "openmp"} == {2}
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only there do servers fork")
def test_a_forked_child_predicts_and_the_parent_keeps_its_threads(loans, tmp_path):
    paths = [tmp_path / name for name in ("lightgbm", "xgboost", "knn")]
    for path in paths:
        fitted_with(path.name).save(path)
    own = quick(learners=[LGBMClassifier(n_estimators=5, verbosity=-1)], max_evaluations=1).fit(*loans)
    own.best_pipeline_.members[0].learner.estimator.set_params(n_jobs=2)
    (tmp_path / "own").write_bytes(pickle.dumps(own))
    threads = os.environ | {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"}
    command = [sys.executable, "-c", FORKING, tmp_path / "own", *paths]
    ended = subprocess.run(command, env=threads, capture_output=True, text=True, timeout=120)
    assert ended.returncode == 0, ended.stderr


@pytest.mark.slow
def test_loading_and_predicting_import_no_search_audit_or_plots(model, loans, tmp_path):
    model.save(tmp_path / "model")
    loans.X[:5].to_csv(tmp_path / "rows.csv", index=False)
    program = (
        "import sys, lightgbm; theirs = set(sys.modules);"
        "import pandas, fairgenml.cli; model, X = fairgenml.load('model'), pandas.read_csv('rows.csv');"
        "model.predict(X), model.reasons(X.iloc[0]), model.with_threshold(0.2);"
        "fairgenml.cli.main('predict model rows.csv --out out.csv'.split()); print(*set(sys.modules) - theirs)"
    )
    modules = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True).split()
    ours = {name.split(".")[1] for name in modules if name.startswith("fairgenml.")}
    assert "model" in ours
    assert not ours & {"search", "evolution", "evaluation", "decision", "parallel", "auditing", "report", "study"}
    assert "contrastive" not in ours
    assert not set(modules) & {"matplotlib", "fairlearn", "deap", "onnx", "onnxruntime", "torch", "xgboost", "skops"}
    assert not set(modules) & {"sklearn.ensemble", "sklearn.linear_model", "sklearn.neighbors", "sklearn.pipeline"}


def test_threads_may_share_a_model(model, loans):
    rows = loans.X[:200]
    with ThreadPoolExecutor(4) as threads:
        alone = np.vstack(list(threads.map(model.predict_proba, rows.to_dict("records"))))
    assert np.array_equal(alone, model.predict_proba(rows))

"""A search that is killed, interrupted or extended: real processes, real signals, and a real limit on file size."""

import json
import os
import signal
import subprocess
import sys
import time
import zlib

import numpy as np
import pandas as pd
import psutil
import pytest
from helpers import Moody, clockless, gone, lines, quick, wait_until

from fairgenml import Evolution, InputError, load
from fairgenml.datasets import make_loans

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
DATA = make_loans(1_000)

# No __main__ guard: fitting must work without one.
SCRIPT = """
import signal, sys
from test_checkpoint import DATA, logged
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
logged(sys.argv[1], max_evaluations=int(sys.argv[2]), pause=float(sys.argv[3])).fit(*DATA).save(sys.argv[1] + "/model")
"""


def logged(folder, pause=0.02, **settings):
    learner = (Moody(log=f"{folder}/log", pause=pause), {"C": (0.01, 10.0, "log")})
    defaults = {
        "checkpoint": f"{folder}/checkpoint",
        "evolution": Evolution(population_size=6, weight_effort=0.2),
        "n_jobs": 2,
    }
    return quick(learners=[learner], **defaults | settings)


@pytest.fixture
def start(tmp_path):
    runs = []

    def start(evaluations, pause=0.02):
        (tmp_path / "temp").mkdir()
        (tmp_path / "script.py").write_text(SCRIPT)
        env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "TMPDIR": str(tmp_path / "temp")}
        command = [sys.executable, tmp_path / "script.py", tmp_path, str(evaluations), str(pause)]
        runs.append(psutil.Popen(command, env=env, stderr=subprocess.PIPE, text=True, start_new_session=True))
        return runs[-1]

    yield start
    for run in runs:
        if run.poll() is None:
            run.kill()
        run.communicate()


@pytest.mark.slow
def test_a_killed_run_leaves_nothing_running_and_resumes_to_equal_an_unbroken_one(start, tmp_path):
    run = start(30)
    wait_until(lambda: lines(tmp_path / "checkpoint") >= 12)
    with pytest.raises(InputError, match="in use by a run that is still going"):
        logged(tmp_path).fit(*DATA)
    workers = run.children(recursive=True)
    run.kill()
    wait_until(lambda: gone(workers))
    assert len(workers) >= 2
    assert not (tmp_path / "model").exists()
    assert not list((tmp_path / "temp").iterdir())

    checkpoint = tmp_path / "checkpoint"
    checkpoint.write_bytes(checkpoint.read_bytes()[:-30])  # tear the last record
    finished = lines(checkpoint) - 2
    (tmp_path / "log").unlink()
    resumed = logged(tmp_path, max_evaluations=30).fit(*DATA)
    fits_on_resuming = lines(tmp_path / "log")
    (tmp_path / "log").unlink()
    unbroken = logged(tmp_path, max_evaluations=30, checkpoint=None).fit(*DATA)
    pd.testing.assert_frame_equal(clockless(resumed.trials_), clockless(unbroken.trials_), check_exact=True)
    pd.testing.assert_frame_equal(resumed.pareto_front_, unbroken.pareto_front_, check_exact=True)
    assert np.array_equal(resumed.predict_proba(DATA.X), unbroken.predict_proba(DATA.X))
    assert fits_on_resuming <= lines(tmp_path / "log") - 2 * finished


@pytest.mark.slow
def test_ctrl_c_gives_the_best_model_so_far(start, tmp_path):
    run = start(100_000)
    wait_until(lambda: lines(tmp_path / "checkpoint") >= 6)
    workers = run.children(recursive=True)
    os.killpg(run.pid, signal.SIGINT)  # as a terminal does: to the workers too
    errors = run.communicate(timeout=60)[1]
    assert (run.returncode, "Traceback" in errors, "search was interrupted" in errors) == (0, False, True)
    loaded = load(tmp_path / "model", trusted=[Moody])
    assert set(loaded.trials_["status"]) <= {"ok", "dropped"}
    assert loaded.score(DATA.X, DATA.y) > 0.7
    wait_until(lambda: gone(workers))


@pytest.mark.slow
def test_a_second_ctrl_c_stops_at_once(start, tmp_path):
    run = start(100_000, pause=1)
    wait_until(lambda: lines(tmp_path / "checkpoint") >= 3)
    workers = run.children(recursive=True)
    for _ in range(2):
        os.killpg(run.pid, signal.SIGINT)
        time.sleep(0.1)
    assert "KeyboardInterrupt" in run.communicate(timeout=60)[1]
    assert not (tmp_path / "model").exists()
    wait_until(lambda: gone(workers))


@pytest.mark.slow
def test_a_worker_that_dies_costs_one_genome():
    learners = ["logistic_regression", Moody("dies")]
    trials = quick(learners=learners, max_evaluations=5, n_jobs=2).fit(*DATA).trials_
    assert ((trials["status"] == "failed") == (trials["learner"] == "Moody")).all()
    assert trials["reason"].str.contains("worker process died").sum() == (trials["learner"] == "Moody").sum() > 0


@pytest.mark.slow
def test_a_finished_run_is_extended(tmp_path):
    def fit(**settings):
        return quick(evolution=Evolution(population_size=6, weight_effort=0.2), **settings).fit(*DATA)

    short = fit(checkpoint=tmp_path / "checkpoint", max_evaluations=9)
    longer = fit(checkpoint=tmp_path / "checkpoint", max_evaluations=20)
    assert longer.trials_["seconds"][:9].tolist() == short.trials_["seconds"].tolist()
    pd.testing.assert_frame_equal(clockless(longer.trials_), clockless(fit(max_evaluations=20).trials_))


@pytest.mark.slow
def test_more_time_extends_a_run_that_had_no_seed(tmp_path):
    settings = {"checkpoint": tmp_path / "checkpoint", "max_evaluations": None, "random_state": None}
    first, second = (quick(time_budget=seconds, **settings).fit(*DATA).trials_ for seconds in (3, 7))
    assert set(first["genome"]) < set(second["genome"])


def test_a_checkpoint_of_other_data_or_settings_or_a_strange_file_is_refused_and_kept(tmp_path):
    path = tmp_path / "checkpoint"
    quick(checkpoint=path).fit(*DATA)
    stored = path.read_bytes()
    assert list(tmp_path.iterdir()) == [path]
    with pytest.raises(InputError, match=r"other settings \('alpha'\)"):
        quick(checkpoint=path, alpha=0.5).fit(*DATA)
    with pytest.raises(InputError, match="other data"):
        quick(checkpoint=path).fit(DATA.X.assign(age=DATA.X["age"] + (DATA.X.index == 5)), DATA.y, DATA.s)
    assert path.read_bytes() == stored
    for content, message in (
        (stored.replace(b'"ok"', b'"OK"', 1), "damaged at line 2"),
        (b"my notes", "is not a fairgenml"),
    ):
        path.write_bytes(content)
        with pytest.raises(InputError, match=message):
            quick(checkpoint=path).fit(*DATA)
        assert path.read_bytes() == content


@pytest.mark.slow
def test_a_full_disk_gives_a_clear_error_and_spoils_nothing(model, tmp_path):
    import resource

    model.save(tmp_path / "model.fgml")
    before, limits = (tmp_path / "model.fgml").read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (25_000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"Cannot write .*model\.fgml.*earlier file is unchanged"):
            model.save(tmp_path / "model.fgml")
        with pytest.raises(OSError, match=r"Cannot write the checkpoint.*run again to resume"):
            quick(checkpoint=tmp_path / "run" / "checkpoint", max_evaluations=20).fit(*DATA)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (tmp_path / "model.fgml").read_bytes() == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.fgml", "run"]
    assert len(quick(checkpoint=tmp_path / "run" / "checkpoint", max_evaluations=20).fit(*DATA).trials_) == 20


def test_trials_that_were_stored_before_a_metric_was_added_are_scored_again(tmp_path):
    path = tmp_path / "checkpoint"
    first = quick(checkpoint=path).fit(*DATA).trials_
    header, *records = (json.loads(line.rpartition(b" ")[0]) for line in path.read_bytes().splitlines())
    del records[0]["trial"]["solution"]["metrics"]["f1"]
    texts = [json.dumps(each, separators=(",", ":")).encode() for each in (header, *records)]
    path.write_bytes(b"".join(b"%s %08x\n" % (text, zlib.crc32(text)) for text in texts))
    resumed = quick(checkpoint=path).fit(*DATA).trials_
    assert resumed["genome"].equals(first["genome"])
    assert resumed["f1"][0] == first["f1"][0]

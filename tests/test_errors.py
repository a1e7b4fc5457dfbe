"""A system that lacks OpenMP, as a Mac or a slim container may, simulated."""

import os
import subprocess
import sys

import pytest
from helpers import FIXTURES, quick, run

from fairgenml import InputError, load
from fairgenml._errors import with_openmp_remedy
from fairgenml.datasets import make_loans
from fairgenml.parallel._workers import run_task

COMPLAINTS = {
    "darwin": "dlopen(/lightgbm/lib/lib_lightgbm.dylib, 0x0006): Library not loaded: @rpath/libomp.dylib",
    "linux": "libgomp.so.1: cannot open shared object file: No such file or directory",
    "win32": r"Could not find module 'C:\lightgbm\bin\lib_lightgbm.dll' (or one of its dependencies).",
}


@pytest.fixture
def no_openmp(tmp_path, monkeypatch):
    """Each library fails as it is imported, with its own kind of error."""
    for name, kind in (("lightgbm", "OSError"), ("xgboost", "ValueError")):
        (tmp_path / f"{name}.py").write_text(f"raise {kind}({COMPLAINTS[sys.platform]!r})")
        monkeypatch.delitem(sys.modules, name, raising=False)
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("platform", "remedy"), [("darwin", "brew install libomp"), ("linux", "libgomp1"), ("win32", "Visual C++")]
)
def test_each_system_gets_its_own_remedy_for_openmp(monkeypatch, platform, remedy):
    monkeypatch.setattr(sys, "platform", platform)
    assert remedy in str(with_openmp_remedy(OSError(COMPLAINTS[platform])))
    other = OSError("libstdc++.so.6: cannot open shared object file")
    assert with_openmp_remedy(other) is other


def test_a_worker_and_a_prediction_say_that_openmp_is_missing(no_openmp, capsys):
    assert "need the OpenMP library" in run_task(lambda *_: __import__("lightgbm"), None, 60).reason
    assert (
        run(
            "predict",
            FIXTURES / "format6-lender.fgml",
            FIXTURES / "format6-lender.csv",
            "--out",
            no_openmp / "scored.csv",
        )
        == 2
    )
    assert capsys.readouterr().err.startswith("fairgenml: error: LightGBM and XGBoost need the OpenMP library")


def test_fit_and_load_say_that_openmp_is_missing(no_openmp, monkeypatch):
    with pytest.raises(InputError, match=r"^LightGBM and XGBoost need the OpenMP library"):
        load(FIXTURES / "format6-lender.fgml")
    for name in [name for name in sys.modules if name.startswith("fairgenml.search")]:
        monkeypatch.delitem(sys.modules, name)
    with pytest.raises(InputError, match="need the OpenMP library"):
        quick().fit(*make_loans(1_000))


def test_xgboost_without_openmp_is_refused_before_the_search(request):
    import fairgenml.search._search  # noqa: F401

    request.getfixturevalue("no_openmp")
    with pytest.raises(InputError, match="need the OpenMP library"):
        quick(learners=["xgboost"]).fit(*make_loans(1_000))


@pytest.mark.slow
def test_the_command_line_says_on_one_line_that_openmp_is_missing(no_openmp):
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-m", "fairgenml", "demo", "--out", no_openmp / "out"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=90, env=env)
    assert (done.returncode, done.stderr.count("\n"), "need the OpenMP library" in done.stderr) == (2, 1, True)
    assert not (no_openmp / "out").exists()

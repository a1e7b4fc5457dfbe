"""No command loses a result or a search: not to a typo, a kill, another command or a file that is open."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pandas as pd
import pytest
from helpers import lines, run, wait_until
from test_atomic import contents, open_in_excel

from fairgenml import FairGenMLWarning, load
from fairgenml.auditing._audit import Audit
from fairgenml.cli import _audit, _predict
from fairgenml.datasets import make_loans
from fairgenml.search._checkpoint import Checkpoint
from fairgenml.study import run_experiment

pytestmark = pytest.mark.slow
FIT = "--target approved --sensitive sex --learners logistic_regression --no-train-on-groups --cv 2 --jobs 1 --quiet"


@pytest.fixture(autouse=True, scope="module")
def no_plots():
    """Drawing a report takes longer than these searches."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Audit, "to_html", lambda audit: audit.to_json())
        yield


@pytest.fixture(scope="module")
def first(tmp_path_factory, no_plots):
    folder = tmp_path_factory.mktemp("first")
    X, y, _ = make_loans(600)
    X[["sex", "credit_score", "income"]].assign(approved=y).to_csv(folder / "loans.csv", index=False)
    assert run("fit", folder / "loans.csv", FIT, "--max-evaluations 2 --out", folder / "out") == 0
    return folder


@pytest.fixture
def out(first, tmp_path):
    """A folder with a finished run."""
    return shutil.copytree(first / "out", tmp_path / "out")


@pytest.fixture
def fit(first, out):
    return lambda flags: run("fit", first / "loans.csv", FIT, "--max-evaluations 2 --out", out, flags)


@pytest.fixture
def stopped(fit, monkeypatch):
    """A fit that ends as soon as it has stored one genome."""

    def add(*given, original=Checkpoint.add):
        original(*given)
        raise KeyboardInterrupt

    def stopped(flags):
        with monkeypatch.context() as patch:
            patch.setattr(Checkpoint, "add", add)
            assert fit(flags) == 130

    return stopped


def stored(checkpoint):
    """The measured times, by which a trial that was resumed differs from one that was run again."""
    records = [json.loads(line.rpartition(" ")[0]) for line in checkpoint.read_text().splitlines()]
    return {record["trial"]["seconds"] for record in records if record.get("stage") == "search"}


def delivered(out):
    return set(load(out / "model.fgml").trials_["seconds"])


def test_a_result_is_replaced_only_on_request(fit, out, capsys):
    before, seconds = contents(out), pd.read_csv(out / "trials.csv")["seconds"].tolist()
    assert fit("") == fit("--extend --alpha 0.1") == 2
    assert "already exists. Add --extend" in capsys.readouterr().err
    assert contents(out) == before
    assert fit("--extend --max-evaluations 4") == 0
    assert pd.read_csv(out / "trials.csv")["seconds"].tolist()[:-2] == seconds
    assert fit("--overwrite --alpha 0.1") == 0
    assert load(out / "model.fgml").alpha == 0.1


@pytest.mark.parametrize("typo", ["--alpha 8", "--learners lihgtgbm", "--constraint dp:race=0.1"])
def test_a_typo_under_overwrite_changes_nothing(fit, stopped, out, typo):
    before = contents(out)
    assert fit(f"--overwrite {typo}") == 2
    assert contents(out) == before
    stopped("--overwrite")
    before = contents(out)
    assert fit(f"--overwrite {typo}") == 2
    assert contents(out) == before


def test_overwrite_searches_afresh_unless_it_finds_its_own_unfinished_run(fit, stopped, out):
    before, old = contents(out), delivered(out)
    stopped("--overwrite --alpha 0.1")
    other = stored(out / ".overwrite/checkpoint")
    stopped("--overwrite")
    own = stored(out / ".overwrite/checkpoint")
    assert contents(out).items() > before.items()
    assert fit("--overwrite") == 0
    assert own < delivered(out) == stored(out / "checkpoint")
    assert not delivered(out) & (old | other)
    assert sorted(os.listdir(out)) == sorted(before)


def test_extend_continues_the_run_whose_settings_it_has(fit, stopped, out, capsys):
    old = delivered(out)
    stopped("--overwrite --alpha 0.1")
    new = stored(out / ".overwrite/checkpoint")
    assert fit("--extend --alpha 0.5") == 2
    assert "other settings ('alpha')" in capsys.readouterr().err
    assert fit("--extend --max-evaluations 3") == 0
    assert old < delivered(out)
    assert fit("--extend --alpha 0.1") == 0
    assert new < delivered(out) == stored(out / "checkpoint")


def test_with_no_result_a_killed_overwrite_resumes_without_the_flag(fit, stopped, out):
    shutil.rmtree(out)
    stopped("")
    stopped("--overwrite --alpha 0.1")
    new = stored(out / ".overwrite/checkpoint")
    assert fit("--alpha 0.1") == 0
    assert new < delivered(out) == stored(out / "checkpoint")


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_a_live_run_holds_its_folder_and_one_ctrl_c_delivers_with_exit_code_0(first, fit, out, capsys):
    program = """
import signal, sys
from fairgenml.auditing._audit import Audit
from fairgenml.cli import main
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
Audit.to_html = lambda _: print("searched", flush=True) or input()
sys.exit(main())
"""
    command = [sys.executable, "-c", program, "fit", first / "loans.csv", *FIT.split(), "--overwrite", "--out", out]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*command, "--alpha", "0.1"], text=True, **pipes) as other:
        try:
            wait_until(lambda: lines(out / ".overwrite/checkpoint") >= 4)
            other.send_signal(signal.SIGINT)
            assert other.stdout.readline() == "searched\n"
            assert fit("--extend") == run("demo --overwrite --out", out) == 2
            assert capsys.readouterr().err.count("in use by a run that is still going") == 2
            other.communicate("the report\n", timeout=90)
        finally:
            other.kill()
    assert (other.returncode, load(out / "model.fgml").alpha) == (0, 0.1)
    assert json.loads((out / "summary.json").read_text())["search"]["run"]["ended_by"] == "interrupt"


def test_a_file_that_is_open_costs_neither_the_old_result_nor_the_new_search(fit, out, monkeypatch, capsys):
    before, held = contents(out), open_in_excel(monkeypatch, out / "trials.csv")
    assert fit("--overwrite --alpha 0.1") == 2
    message = capsys.readouterr().err.splitlines()[-1]
    assert all(words in message for words in ("trials.csv", "Excel", "The search is kept"))
    assert contents(out).items() > before.items()
    new = stored(out / ".overwrite/checkpoint")
    held.clear()
    assert fit("--overwrite --alpha 0.1") == 0
    assert delivered(out) == new


@pytest.mark.parametrize("command", ["fit", "audit", "predict"])
def test_a_file_that_appears_while_a_command_runs_is_not_replaced(first, tmp_path, monkeypatch, capsys, command):
    data, theirs = first / "loans.csv", tmp_path / ("scored.csv" if command == "predict" else "summary.json")
    owner, step, *flags = {
        "fit": (Audit, "to_html", data, FIT, "--max-evaluations 2 --out", tmp_path),
        "audit": (_audit, "audit", data, "--prediction approved --sensitive sex --resamples 19 --out", tmp_path),
        "predict": (_predict, "to_file", first / "out/model.fgml", data, "--out", theirs),
    }[command]
    original = getattr(owner, step)
    monkeypatch.setattr(owner, step, lambda *given, **named: theirs.write_text("theirs") and original(*given, **named))
    assert run(command, *flags) == 2
    assert f"{theirs.name} was written while this command ran" in capsys.readouterr().err
    assert {name: each for name, each in contents(tmp_path).items() if name != "checkpoint"} == {theirs.name: b"theirs"}


def test_a_result_under_a_tilde_is_seen(first, out, monkeypatch, capsys):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(out.parent))
    assert run("fit", first / "loans.csv", FIT, "--max-evaluations 2 --out=~/out") == 2
    assert "already exists" in capsys.readouterr().err


def test_a_checkpoint_with_the_line_endings_of_windows_resumes(fit, out):
    old, path = delivered(out), out / "checkpoint"
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert fit("--extend") == 0
    assert delivered(out) == old


def test_an_experiment_goes_on_while_its_results_are_open(tmp_path, monkeypatch, capsys):
    config, out = tmp_path / "config.toml", tmp_path / "out"
    config.write_text("seeds = 1\nfolds = 2\n[datasets.loans]\nrows = 600\n[setups.lightgbm]\n")
    run_experiment(config, out, verbose=False)
    config.write_text(config.read_text().replace("seeds = 1", "seeds = 2"))
    held = open_in_excel(monkeypatch, out / "results.csv")
    with pytest.warns(FairGenMLWarning) as said:
        assert len(run_experiment(config, out, verbose=False)) == 4
    assert ["Every cell is stored" in str(each.message) for each in said if "Excel" in str(each.message)] == [True]
    assert run("experiment", config, "--out", out) == 2
    assert "Every cell is stored" in capsys.readouterr().err
    held.clear()
    assert run("experiment", config, "--out", out) == 0
    assert len(pd.read_csv(out / "results.csv")) == 4

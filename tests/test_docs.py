"""The manual's examples run as written, but for shorter searches on fewer rows, and its links lead somewhere."""

import re
import shlex
import shutil
import subprocess
import sysconfig
import venv
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest

import fairgenml
from fairgenml.cli import main

ROOT = Path(__file__).parent.parent
PAGES = {path.stem: path for path in [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text(encoding="utf-8"), re.M | re.S)


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python") and page != "production"])
def test_the_python_examples_run(page, request, tmp_path, monkeypatch, capsys):
    code = "\n".join(blocks(page, "python"))
    if "load_adult" in code:
        request.getfixturevalue("real_data")
    if "FairContrast" in code:
        pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    shorter = re.sub(r"(time_budget|max_evaluations)=\d+", "max_evaluations=3", code)
    shorter = re.sub(r"make_loans\(\d\d+_000\)", "make_loans(10_000)", shorter)
    exec(shorter.replace("load_adult()", "(part[:8_000] for part in load_adult())"), {})
    assert capsys.readouterr().out
    assert all(Path(name).stat().st_size for name in re.findall(r'(?:save|to_html|to_json)\("(.*?)"', code))


@pytest.mark.slow
def test_an_exported_model_runs_where_only_onnxruntime_is_installed(tmp_path, monkeypatch):
    exporting, serving = blocks("production", "python")
    monkeypatch.chdir(tmp_path)
    exec(re.sub(r"time_budget=\d+", "max_evaluations=6", exporting), made := {})
    venv.create("server")
    packages = Path(sysconfig.get_path("purelib", vars={"base": "server"}))
    for name in ("numpy", "onnxruntime"):
        for folder in {file.parts[0] for file in metadata.files(name)} - {".."}:
            (packages / folder).symlink_to(metadata.distribution(name).locate_file(folder))
    alone = "import importlib.util as u; assert not any(map(u.find_spec, ['fairgenml', 'pandas', 'lightgbm']))"
    script = f"{alone}\n{serving}\nnp.savez('answers', label=label, probability=probability)"
    served = subprocess.run(["server/bin/python", "-I", "-c", script], capture_output=True, text=True)
    assert served.stdout == "30.0% approved\n", served.stderr
    model, applicants, answers = made["model"], made["applicants"], np.load("answers.npz")
    assert np.array_equal(answers["label"], model.predict(applicants))
    assert answers["probability"] == pytest.approx(model.predict_proba(applicants)[:, 1], abs=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize(("page", "result"), [("cli", "scored.csv"), ("experiments", "study/stats/stats.html")])
def test_the_commands_run(page, result, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "experiments", tmp_path / "experiments")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("fairgenml.cli._fit._TRAINING_ROWS", 2_000)
    monkeypatch.setattr("fairgenml.cli._fit._TEST_ROWS", 1_000)
    script = re.sub(r"--time-budget \d+", "--max-evaluations 3", blocks(page, "sh")[0].replace("\\\n", ""))
    for line in script.replace("fairgenml demo", "fairgenml demo --time-budget 5").splitlines():
        assert main(shlex.split(line)[1:]) == 0, line
    assert Path(result).stat().st_size


@pytest.mark.parametrize("page", PAGES)
def test_the_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text(encoding="utf-8")):
        target = PAGES[page].parent / name if name else PAGES[page]
        assert target.is_file()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_reference_lists_every_public_name_of_the_package():
    [listed] = re.findall(r"members: \[(.*)\]", (ROOT / "docs/reference/fairgenml.md").read_text(encoding="utf-8"))
    assert sorted(listed.split(", ")) == sorted(fairgenml.__all__)

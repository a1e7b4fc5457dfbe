import numpy as np
import pandas as pd
import pytest
from helpers import borrowers

from fairgenml import Notice, audit, metrics
from fairgenml.cli import main

X, Y, S = borrowers(12_000)


def test_the_sure_gate_passes_a_bound_only_if_its_whole_interval_does(tmp_path, capsys):
    table = pd.DataFrame({"y": np.arange(400) % 2, "p": np.arange(400) % 200 < np.repeat([100, 94], 200)}).astype(int)
    table.assign(g=np.repeat(["a", "b"], 200)).to_csv(tmp_path / "t.csv", index=False)
    command = [
        "audit",
        str(tmp_path / "t.csv"),
        "--target",
        "y",
        "--prediction",
        "p",
        "--sensitive",
        "g",
        "--resamples",
        "19",
    ]
    codes = [main([*command, *flags.split()]) for flags in ("--bound dp=0.05", "--bound dp=0.2 --sure", "--sure")]
    assert codes == [0, 0, 2]
    assert main([*command, "--bound", "dp=0.05", "--sure"]) == 1
    assert "bound not sure: dp <= 0.05 holds at 0.0300 (95% interval 0.0000 to 0.12" in capsys.readouterr().err


@pytest.mark.parametrize("flipped", [False, True])
def test_eo_with_one_half_is_undefined_and_meets_no_bound(flipped):
    y = np.r_[np.ones(200), np.zeros(200), np.ones(25), np.zeros(200)] != flipped
    selected = np.r_[np.arange(200) < 180, np.arange(200) < 10, np.arange(25) < 2, np.arange(200) < 10] != flipped
    s = ["A"] * 400 + ["B"] * 225
    with pytest.warns(Notice, match="EO is undefined"):
        assert np.isnan(metrics.eo(y, selected, s))
    result = audit(y, selected, s, constraints={"eo": 0.1}, n_resamples=19)
    [check] = result.to_dict()["bounds"]
    assert (check["value"], check["met"], check["sure"], result.constraints_met) == (None, False, False, False)
    assert "is NOT met on these rows, where it is undefined" in repr(result)
    assert metrics.eo(y, selected, s, min_group_size=0) == pytest.approx(0.82)


def test_a_bound_that_leaves_a_tiny_group_out_says_so():
    y, s = np.arange(820) % 2, np.repeat(["a", "b", "c"], [400, 400, 20])
    result = audit(y, y * (s != "c"), s, constraints={"eo": 0.1}, n_resamples=19)
    assert result.to_dict()["bounds"][0]["left_out"] == ["s=c"]
    assert "1 group(s) are too small to count in full" in repr(result)


@pytest.mark.parametrize(
    ("found", "bound", "verdict"), [(2, 0.1, (False, True)), (24, 0.1, (True, False)), (25, 0.2, (True, True))]
)
def test_a_third_group_with_few_positives_is_not_hidden_by_the_other_two(found, bound, verdict):
    y, s = np.r_[np.arange(800) % 2, np.arange(300) < 25], np.repeat(["a", "b", "c"], [400, 400, 300])
    selected = np.r_[y[:800], np.arange(300) < found]
    [check] = audit(y, selected, s, constraints={"eo": bound}, n_resamples=19).to_dict()["bounds"]
    assert (check["value"], check["met"], check["sure"]) == (0, *verdict)
    assert check["with_left_out"]["value"] == pytest.approx(1 - found / 25)


@pytest.mark.parametrize(("limits", "broken"), [((0.1, 0.3), "<= 0.3"), ((0.7, 0.9), ">= 0.7")])
def test_the_terminal_names_the_end_of_a_range_that_is_broken(limits, broken):
    decisions = np.arange(len(Y)) % 2
    text = str(audit(Y, decisions, S["race"], constraints={"selection_rate": limits}, favourable_label=0))
    assert text.count("  The bound ") == 1
    assert f"The bound selection_rate {broken} is NOT met" in text

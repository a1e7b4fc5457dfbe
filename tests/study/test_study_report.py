"""What a referee reads: the corrected test, the ranks, the fronts and the figures."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fairgenml import FairGenMLWarning, InputError
from fairgenml.cli import main
from fairgenml.study import compare
from fairgenml.study._fronts import Axes, compare_fronts


def grid(setups, datasets=("one",), seeds=2, folds=5):
    index = pd.MultiIndex.from_product([datasets, setups, range(seeds), range(folds)])
    return index.to_frame(index=False, name=["dataset", "setup", "seed", "fold"])


def test_a_difference_on_these_rows_alone_is_significant_only_by_the_papers_test():
    """Folds differ far more than the seeds' means do, as when every seed splits the same rows."""
    table, rng = grid(["base", "ours"], seeds=10), np.random.default_rng(0)
    luck = rng.normal(0, 0.03, (10, 5))
    difference = (0.005 + luck - 0.95 * luck.mean(axis=1, keepdims=True)).ravel()
    table = table.assign(accuracy=np.r_[np.full(50, 0.8), 0.8 + difference])
    comparison, papers = compare(table, "base"), compare(table, "base", unit="seed")
    [row] = comparison.table.to_dict("records")
    t = difference.mean() / np.sqrt((1 / 50 + 1 / 4) * difference.var(ddof=1))
    assert row["p_value"] == papers.table["corrected_p_value"][0] == pytest.approx(2 * stats.t.sf(t, 49))
    assert (row["significant"], row["corrected_significant"]) == (False, False)
    assert papers.table.loc[0, ["significant", "corrected_significant"]].tolist() == [True, False]
    assert "For accuracy, that is shown on these rows only" in papers.to_markdown()
    assert "{*}" in papers.to_latex()
    assert r"\*" not in comparison.to_markdown()
    assert "{*}" not in comparison.to_latex()
    assert "ours shows no clear difference from base in accuracy" in comparison.to_html()


def test_seeds_that_share_their_splits_count_once():
    table = grid(["base", "ours"], seeds=4).assign(split_seed=0, dp=np.random.default_rng(0).random(40))
    means = table.groupby(["setup", "fold"], as_index=False)["dp"].mean().assign(dataset="one", seed=0)
    found, expected = (compare(each, "base").table.iloc[0] for each in (table, means))
    assert (found["splits"], found["corrected_p_value"]) == (5, pytest.approx(expected["corrected_p_value"]))
    single = compare(table.query("fold == 0"), "base", test_size=0.2).table.iloc[0]
    assert np.isnan(single["corrected_p_value"])
    assert "Every run used one split" in single["note"]


def test_one_fold_a_seed_needs_the_share_held_out():
    table = grid(["base", "ours"], seeds=6, folds=1).assign(dp=np.random.default_rng(0).random(12))
    with pytest.warns(FairGenMLWarning, match="No difference on 'one' is tested.* Set test_size"):
        assert compare(table, "base").table["p_value"].isna().all()
    recorded, given = compare(table.assign(test_share=0.2), "base"), compare(table, "base", test_size=0.2)
    assert 0 < recorded.table["corrected_p_value"][0] == given.table["corrected_p_value"][0]


def test_wilcoxon_sees_ties_and_not_the_noise_of_floats():
    before, gain = np.arange(130, 144), np.array([1, 1, 1, -1, 1, 1, 1, -1, 1, 1, 2, 1, 1, 9])
    table = grid(["base", "ours"], seeds=14, folds=1).assign(accuracy=np.r_[before, before + gain] / 190)
    [row] = compare(table, "base", unit="seed").table.to_dict("records")
    assert (row["test"], row["p_value"]) == ("wilcoxon", pytest.approx(stats.wilcoxon(gain).pvalue))
    assert row["p_value"] != pytest.approx(stats.wilcoxon((before + gain) / 190 - before / 190).pvalue)


@pytest.fixture(scope="module")
def study():
    table, rng = grid(["base", "a", "b"], ["one", "two", "three"]), np.random.default_rng(0)
    dp = rng.normal(0.3, 0.02, len(table)) - 0.2 * (table["setup"] == "a")
    return table.assign(dp=dp, accuracy=rng.normal(0.8, 0.02, len(table)), brier=rng.random(len(table)))


def test_ranks_equal_scipys_and_the_best_is_bold_in_one_labelled_table(study):
    comparison = compare(study, "base", lower_is_better=["brier"])
    for metric, sign in (("dp", 1), ("accuracy", -1), ("brier", 1)):
        means = study.pivot_table(metric, "dataset", "setup")
        found = comparison.ranks.query("metric == @metric").groupby("setup")["mean_rank"].first()
        assert found.tolist() == pytest.approx(stats.rankdata(sign * means, axis=1).mean(axis=0).tolist())
    latex = comparison.to_latex()
    labels = re.findall(r"\\label\{(.*?)\}", latex)
    assert len(set(labels)) == len(labels) == latex.count(r"\begin{table}")
    first = latex.split(r"\midrule")[1].strip().splitlines()
    assert "Setup & one & two & three & Rank" in latex
    assert [line.count(r"\textbf") for line in first[:3]] == [0, 4, 0]
    assert first[1].count("{*}") == 3
    assert compare(study, "base").ranks.query("metric == 'brier'")["rank"].isna().all()


def test_a_long_table_goes_on_over_the_page_under_its_metric():
    table = grid([f"m{number}" for number in range(60)], seeds=1, folds=2)
    latex = compare(table.assign(dp=np.arange(120) / 200), "m0", unit="fold").to_latex()
    continued = latex.split(r"\label{tab:results-part-2}")[1].split(r"\midrule")[1].split(r"\bottomrule")[0]
    assert continued.strip().startswith(r"DP $\downarrow$ & m50 &")
    assert len(continued.strip().splitlines()) == 10


def test_a_data_set_that_a_setup_lacks_is_left_out_of_the_mean_rank(study):
    ranks = compare(study.query("setup != 'a' or dataset == 'one'"), "base").ranks.query("metric == 'dp'")
    on_one = ranks.query("dataset == 'one'")
    assert on_one["mean_rank"].tolist() == on_one["rank"].tolist()


def test_a_mean_of_some_runs_only_says_so(study):
    comparison = compare(study.assign(eo=study["dp"].where((study["seed"] == 0) & (study["fold"] == 0))), "base")
    assert comparison.to_markdown().count("(1 of 10 runs)") == 9
    assert "one split" not in comparison.to_markdown()


def test_failed_runs_are_counted_where_their_setup_is_ranked(study):
    fails = (study["setup"] == "a") & (study["dataset"] == "one") & (study["fold"] > 0)
    comparison = compare(study.assign(status=np.where(fails, "failed", "ok")), "base", metrics=["dp"])
    assert comparison.summary["failed"].tolist() == [0, 8, *[0] * 7]
    assert "8 failed run(s) are left out, of 'a'" in comparison.to_markdown()
    assert comparison.to_markdown().count("(2 of 10 runs)") == 1


def test_the_summary_has_mean_accuracy_and_largest_dp(study):
    summary = compare(study, "base").summary.set_index(["dataset", "setup"])
    runs = study.query("dataset == 'two' and setup == 'b'")
    assert summary.loc["two", "b"].tolist() == pytest.approx([10, runs["accuracy"].mean(), runs["dp"].max()])


def test_headers_in_capitals_and_words_mean_the_same(study):
    clean = study.assign(test_share=0.3, status=np.where(study.index == 3, "failed", "ok"))
    found, expected = (
        compare(table, "base")
        for table in (clean.rename(columns={"dp": "DP", "test_share": "Test share", "status": "Status"}), clean)
    )
    assert found.summary.equals(expected.summary)
    assert found.ranks["rank"].equals(expected.ranks["rank"])
    assert found.table["corrected_p_adjusted"].equals(expected.table["corrected_p_adjusted"])


def test_the_page_opens_with_the_findings_and_then_the_protocol(study):
    page = compare(study.assign(selection_rate=np.where(study["setup"] == "a", 0.02, 0.4)), "base").to_html()
    said = ["On one, a has lower DP (by 0.", "selects 2% of the rows against 40%", "2 seed(s) and 5 fold(s)", "<img"]
    places = [page.index(text) for text in said]
    assert places == sorted(places)


def swept(rng, noise, datasets=("one",), seeds=2):
    """Accuracy is 0.8 + DP / 2 for one method, 0.02 less for the other, and 0.1 less at a point that is beaten."""
    points = {"a[x=1]": 0.02, "a[x=2]": 0.1, "a[x=3]": 0.06, "b[x=1]": 0.04, "b[x=2]": 0.2}
    table = grid(list(points), datasets, seeds)
    dp, loss = (
        table["setup"].map(points),
        0.02 * table["setup"].str.startswith("b") + 0.1 * (table["setup"] == "a[x=3]"),
    )
    return table.assign(dp=rng.normal(dp, noise), accuracy=rng.normal(0.8 + dp / 2 - loss, noise / 10))


def test_methods_are_compared_on_their_fronts_at_equal_gaps():
    table = swept(np.random.default_rng(0), 1e-4)
    comparison = compare(table, "a[x=1]", gaps=[0.03, 0.06, 0.18])
    assert comparison.fronts["on_front"].tolist() == [True, True, False, True, True]
    equal = comparison.equal_gap
    assert equal["value"].tolist() == pytest.approx([0.815, np.nan, 0.83, 0.81, 0.85, 0.87], abs=1e-4, nan_ok=True)
    assert equal["significant"].tolist() == [False, False, False, True, True, False]
    assert "at DP 0.06 a has the best accuracy, 0.830: clearly ahead of b" in comparison.to_markdown()
    mirrored = table.assign(dp_ratio=1 - table["dp"], error=1 - table["accuracy"])
    other = compare(mirrored, "a[x=1]", front=["dp_ratio", "error"], gaps=[0.97, 0.94, 0.82]).equal_gap
    assert (1 - other["value"]).tolist() == pytest.approx(equal["value"].tolist(), nan_ok=True)
    assert other["significant"].equals(equal["significant"])
    assert compare(table, "a[x=1]").equal_gap["value"].notna().all()


def test_a_point_that_mostly_failed_takes_no_folds_from_the_others():
    table = swept(np.random.default_rng(0), 1e-4).query("setup != 'a[x=3]' or fold == 0")
    assert compare(table, "a[x=1]", gaps=[0.06]).equal_gap["splits"].tolist() == [10, 10]


def test_the_interval_at_equal_gap_covers_when_the_gap_itself_is_noisy():
    """These runs are independent, so there is no overlap to correct for."""
    table = swept(np.random.default_rng(0), 0.02, range(100), seeds=2).query("setup.str.startswith('a')")
    axes, overlaps = Axes("dp", "accuracy", -1, 1), dict.fromkeys(range(100), 0.0)
    _, equal = compare_fronts(table.assign(split_seed=table["seed"]), axes, [0.06], overlaps, 0.05)
    assert 0.89 <= ((equal["low"] <= 0.83) & (equal["high"] >= 0.83)).mean() < 1


@pytest.mark.parametrize(
    ("options", "message"),
    [({"front": ["dp"]}, "Give a gap and a measure"), ({"front": ["dq", "accuracy"]}, "'dq'"), ({"gaps": 0.1}, "list")],
)
def test_axes_that_make_no_front_are_refused(study, options, message):
    with pytest.raises(InputError, match=message):
        compare(study, "base", **options)


def test_figures_leave_out_the_runs_that_lack_their_columns(study):
    ours = study.query("setup == 'a'").assign(learner="trees", rows_kept=0.5, columns_kept=1, columns='{"age": true}')
    figures = compare([study.query("setup != 'a'"), ours], "base").figures()
    for name in ("learners", "data_selection", "columns"):
        assert [text.get_text() for text in figures[name].legends[0].texts] == ["a"]
        assert [line.get_xdata().tolist() for line in figures[name].axes[0].lines] == [[1]]


def test_the_command_writes_fronts_and_survives_an_empty_column_of_generations(tmp_path):
    table = swept(np.random.default_rng(0), 0.01)
    table.to_csv(tmp_path / "results.csv", index=False)
    table.assign(generation=0, eo=np.nan).to_csv(tmp_path / "generations.csv", index=False)
    command = ["stats", str(tmp_path), "--baseline", "a[x=1]", "--front", "dp,accuracy", "--gaps", "0.05,0.1"]
    assert main([*command, "--out", str(tmp_path / "stats")]) == 0
    assert {"fronts.svg", "generations.svg", "stats_ranks.csv"} <= {
        each.name for each in (tmp_path / "stats").iterdir()
    }
    assert pd.read_csv(tmp_path / "stats" / "stats_equal_gap.csv")["gap"].tolist() == [0.05, 0.05, 0.1, 0.1]


def test_warnings_that_differ_only_in_their_figures_are_counted_together():
    said = [["No fit.", "No fit."], ["No fit."], *([f"It selects {share}%."] for share in (1.5, 12, 0.3))]
    table = grid(["base", "ours"], seeds=1).assign(accuracy=np.linspace(0.7, 0.8, 10))
    table["warnings"] = [None] * 5 + [json.dumps(each) for each in said]
    expected = "5 of 10 runs warned. The commonest warning, in 3, with the first one's figures: It selects 1.5%."
    assert expected in compare(table, "base").to_markdown()

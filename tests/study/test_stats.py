import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from fairgenml import InputError
from fairgenml.cli import main
from fairgenml.study import compare
from fairgenml.study._tests import paired_test


def results(seeds=12, folds=3, setups=("base", "a", "b"), datasets=("one",), seed=0):
    index = pd.MultiIndex.from_product([datasets, setups, range(seeds), range(folds)])
    table = index.to_frame(index=False, name=["dataset", "setup", "seed", "fold"])
    rng, better = np.random.default_rng(seed), table["setup"] == "a"
    return table.assign(
        dp=rng.normal(0.3, 0.03, len(table)) - 0.1 * better,
        mcc=rng.normal(0.5, 0.02, len(table)) + 0.6 * (better & (table["seed"] == 0)),
        fitness=rng.random(len(table)),
    )


def by_seed(table, metric):
    return table.groupby(["setup", "seed"])[metric].mean().unstack("setup")


def row_of(comparison, setup, metric):
    return comparison.table.set_index(["setup", "metric"]).loc[setup, metric]


def test_tests_equal_scipy_and_the_correction_equals_statsmodels():
    table = results()
    comparison = compare(table, "base", unit="seed")
    dp, mcc, row = by_seed(table, "dp"), by_seed(table, "mcc"), row_of(comparison, "a", "dp")
    reference = stats.ttest_rel(dp["a"], dp["base"])
    assert (row["test"], row["pairs"], row["significant"]) == ("t-test", 12, True)
    assert row["p_value"] == pytest.approx(reference.pvalue)
    assert (row["difference_low"], row["difference_high"]) == pytest.approx(tuple(reference.confidence_interval()))
    assert (row["mean"], row["sd"]) == pytest.approx((dp["a"].mean(), dp["a"].std()))
    assert row["percent_change"] == pytest.approx(100 * (dp["a"].mean() / dp["base"].mean() - 1))
    skewed = row_of(comparison, "a", "mcc")
    assert (skewed["test"], skewed["p_value"]) == (
        "wilcoxon",
        pytest.approx(stats.wilcoxon(mcc["a"], mcc["base"]).pvalue),
    )
    adjusted = multipletests(comparison.table["p_value"], method="bonferroni")[1]
    assert comparison.table["p_adjusted"].tolist() == pytest.approx(adjusted.tolist())


@pytest.mark.parametrize(("family", "size"), [("dataset", 6), ("metric", 2), ("all", 12)])
def test_the_family_is_stated(family, size):
    comparison = compare(results(datasets=("one", "two")), "base", family=family)
    assert set(comparison.table["family_size"]) == {size}
    assert f": {size} test(s)" in comparison.to_markdown()


def test_the_corrected_test_follows_nadeau_and_bengio():
    table = results(folds=5)
    difference = table.query("setup == 'b'")["dp"].to_numpy() - table.query("setup == 'base'")["dp"].to_numpy()
    t = difference.mean() / np.sqrt((1 / 60 + 1 / 4) * difference.var(ddof=1))
    row = row_of(compare(table, "base"), "b", "dp")
    assert (row["test"], row["p_value"]) == ("corrected t-test", pytest.approx(2 * stats.t.sf(abs(t), 59)))


def test_equal_methods_are_seldom_significant_though_every_seed_reuses_the_rows(tmp_path, capsys):
    """On each data set, each of two methods is right about a random four fifths of the same 200 rows."""
    rng, table = np.random.default_rng(0), results(seeds=10, folds=5, setups=("base", "a"), datasets=range(30))
    right, splits = rng.random((30, 2, 200)) < 0.8, np.array([rng.permutation(200) for _ in range(10)])
    table = table.iloc[:, :4].assign(accuracy=right[:, :, splits.reshape(10, 5, 40)].mean(axis=-1).ravel())
    table.to_csv(tmp_path / "r.csv", index=False)
    assert main(["stats", str(tmp_path / "r.csv"), "--baseline", "base", "--json"]) == 0
    assert sum(row["significant"] for row in json.loads(capsys.readouterr().out)) <= 3
    assert compare(table, "base", unit="seed").table["significant"].sum() >= 24


def test_a_direction_for_a_metric_that_is_not_compared_is_refused():
    with pytest.raises(InputError, match="'mcc' has a direction, but is not compared"):
        compare(results(), "base", metrics=["dp"], higher_is_better=["mcc"])


def test_the_best_fold_is_that_of_lowest_fitness():
    table = results()
    best = table.loc[table.query("setup == 'a'").groupby("seed")["fitness"].idxmin()]
    assert row_of(compare(table, "base", unit="best_fold"), "a", "dp")["mean"] == pytest.approx(best["dp"].mean())


@pytest.mark.slow
def test_the_family_wise_error_stays_at_five_percent():
    """Each data set is one family of true null hypotheses, half of them on heavy-tailed metrics."""
    table = results(seeds=15, folds=1, datasets=range(200))[["dataset", "setup", "seed", "fold"]]
    rng = np.random.default_rng(0)
    table = table.assign(normal=rng.normal(size=len(table)), heavy=rng.standard_t(2, len(table)))
    found = compare(table, "base", unit="seed").table.assign(uncorrected=lambda rows: rows["p_value"] <= 0.05)
    wrong = found.groupby("dataset")[["significant", "uncorrected"]].any().mean()
    assert 0.01 < wrong["significant"] < 0.05 + 2 * np.sqrt(0.05 * 0.95 / 200) < wrong["uncorrected"]


@pytest.mark.slow
def test_the_interval_of_the_effect_size_covers():
    found = pd.DataFrame([paired_test(draw, None, 0.05) for draw in np.random.default_rng(0).normal(0.8, 1, (300, 8))])
    assert ((found["effect_low"] <= 0.8) & (found["effect_high"] >= 0.8)).mean() == pytest.approx(0.95, abs=0.03)


def test_identical_columns_missing_pairs_and_too_few_runs_get_plain_statements():
    table = results(seeds=4).assign(tpr=0.5, f1=lambda rows: 0.5 + 0.1 * (rows["setup"] == "a"))
    comparison = compare(table.query("setup != 'b' or seed != 0 or fold != 1"), "base", unit="seed")
    assert row_of(comparison, "a", "tpr")[["note", "p_value"]].tolist() == [
        "Identical to the baseline in every pair.",
        1,
    ]
    assert "Too few pairs" in row_of(comparison, "a", "f1")["note"]
    unpaired = row_of(comparison, "b", "dp")
    assert unpaired["note"].startswith("1 run(s) lack a partner")
    assert unpaired["baseline_mean"] == pytest.approx(
        by_seed(table.query("seed > 0 or fold != 1"), "dp")["base"].mean()
    )
    assert "at least two pairs" in compare(results(seeds=1), "base", unit="seed").to_markdown()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table.drop(columns="seed"), "'seed', which is not a column"),
        (lambda table: table.replace({"setup": {"base": "Basis"}}), "Did you mean 'Basis'"),
        (lambda table: pd.concat([table, table[:1].assign(dp=1)]), "different rows for the same run"),
        (lambda table: table.astype({"dp": object}).replace({"dp": {table["dp"][3]: "oops"}}), "'dp' holds 'oops'"),
    ],
)
def test_a_table_that_cannot_be_paired_is_refused(spoil, message):
    with pytest.raises(InputError, match=message):
        compare(spoil(results()), "base")


@pytest.mark.slow
def test_the_command_prints_json_and_writes_every_format_with_names_as_text(tmp_path, capsys):
    results(setups=("base", "=a_b|<i>50%")).to_csv(tmp_path / "mine.csv", sep=";", decimal=",", index=False)
    command = ["stats", str(tmp_path / "mine.csv"), "--baseline", "base", "--json", "--out", str(tmp_path)]
    assert main(command) == 0
    printed = json.loads(capsys.readouterr().out)
    assert {"dataset", "setup", "metric", "test", "p_value", "p_adjusted"} <= printed[0].keys()
    for ending, name in {
        "md": r"=a_b\|\<i\>50%",
        "tex": r"=a\_b\textbar{}\textless{}i\textgreater{}50\%",
        "csv": "'=a_b|<i>50%",
        "html": "=a_b|&lt;i&gt;50%",
    }.items():
        assert name in (tmp_path / f"stats.{ending}").read_text(encoding="utf-8")
    assert main(command) == 2

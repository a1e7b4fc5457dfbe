"""The commands and their flags."""

from __future__ import annotations

import os
from argparse import ArgumentParser, BooleanOptionalAction
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import fairgenml
from fairgenml.cli import _flag_values

_BOUND_HELP = (
    "dp=0.02, dp_ratio:race=0.8 (one attribute), selection_rate=0.2,0.25 (a range), selection_rate=baseline "
    "or 'mcc>=0.5'; repeatable"
)
_WORDING_HELP = "a CSV file with the columns column, wording and perhaps if_blank: your words for the reasons"


class _Parser(ArgumentParser):
    """An argument parser whose errors take one line."""

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"fairgenml: error: {message}. See {self.prog} --help.\n")


def _path(text: str) -> Path:
    """No shell expands the ~ in --out=~/result, and on Windows none expands any."""
    return Path(os.path.expanduser(text))


def build_parser() -> ArgumentParser:
    parser = _Parser(prog="fairgenml", description=fairgenml.__doc__, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"fairgenml {fairgenml.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, purpose, add_flags in (
        ("demo", "search on generated loan applications, and write a report", _demo),
        (
            "fit",
            "search for a model, audit it on held-out rows, and save both; exit with 1 if a bound fails there",
            _fit,
        ),
        ("predict", "apply a saved model to a table", _predict),
        ("export", "write a saved model as one ONNX graph, checked against its own predictions", _export),
        ("audit", "audit any classifier's decisions; with bounds, exit with 1 if one is broken", _audit),
        ("experiment", "run what is missing of a repeated cross-validation experiment", _experiment),
        ("stats", "rank setups, test them against a baseline, and compare their fronts", _stats),
    ):
        sentence = f"{purpose[0].upper()}{purpose[1:]}."
        add_flags(commands.add_parser(name, help=purpose, description=sentence, allow_abbrev=False))
    return parser


def _demo(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=_path, metavar="DIR", help="default: a new folder, fairgenml-demo")
    parser.add_argument("--time-budget", type=float, default=25, metavar="S", help="default: 25")
    _overwrite(parser)


def _fit(parser: ArgumentParser) -> None:
    _labelled_table(parser)
    add = parser.add_argument_group("columns and rows").add_argument
    add("--ignore", "--exclude", action="append", default=[], metavar="COL", help="a column to withhold; repeatable")
    add(
        "--use-sensitive",
        type=_flag_values.names,
        nargs="*",
        action="extend",
        metavar="COLS",
        help="let learners see these sensitive columns, or with none named, all",
    )
    add(
        "--train-on-groups",
        action=BooleanOptionalAction,
        help="with --no-, groups only score candidates: no shift, no keep-rates by group, no FairContrast",
    )
    add("--test-size", type=float, metavar="SHARE", help="the share of rows held out for the audit (default: 0.2)")
    add("--test", type=_path, metavar="FILE", help="audit on this file, and train on all of DATA")
    _who_counts(parser)
    add = parser.add_argument_group("an alternative to your current model").add_argument
    add("--baseline", "--baseline-score", metavar="COL", help="its scores, on rows that it was not trained on")
    add("--baseline-cut", type=float, metavar="NUMBER", help="the cut-off that you use on those scores")
    add("--baseline-prediction", metavar="COL", help="or its decisions, in the labels of the target")
    add(
        "--max-loss",
        type=partial(_flag_values.pairs, example="auc=0.01,ks=0.01"),
        action=_flag_values.Merge,
        metavar="METRIC=LOSS",
        help="as in auc=0.01,ks=0.01",
    )
    add = parser.add_argument_group("the search").add_argument
    add(
        "--monotone",
        type=partial(_flag_values.pairs, example="debt=1,income=-1"),
        action=_flag_values.Merge,
        metavar="COL=1|-1",
        help="with which the positive class only rises or falls, as in debt=1,income=-1",
    )
    _error_costs(add)
    add("--time-budget", type=float, metavar="S", help="the most seconds (default: 1800)")
    add("--max-evaluations", type=int, metavar="N", help="the most genomes to try; makes a run repeat exactly")
    add("--seed", type=int, default=0, metavar="N", help="default: 0")
    add("--alpha", type=float, help="the weight of fairness, from 0 to 1 (default: 0.8)")
    add("--mcc-floor", type=float, metavar="SHARE", help="the share of the baseline's MCC to keep (default: 0.9)")
    add("--constraint", type=_flag_values.bound, action="append", default=[], metavar="BOUND", help=_BOUND_HELP)
    add("--caution", type=float, metavar="SE", help="standard errors to stay inside each bound (default: 1.5)")
    add(
        "--fairness-metrics",
        type=_flag_values.weights,
        metavar="LIST",
        help="default: dp,eo,abroca; weigh as in dp=2,eo; one attribute as in dp_ratio:race",
    )
    add("--performance-metrics", type=_flag_values.weights, metavar="LIST", help="default: mcc,tpr")
    add(
        "--learners",
        type=_flag_values.names,
        metavar="LIST",
        help="default: lightgbm,logistic_regression; also additive (a scorecard), random_forest, extra_trees, knn, "
        "xgboost, faircontrast",
    )
    add(
        "--from-front",
        nargs=2,
        metavar=("MODEL", "POINT"),
        help="do not search, but fit that point of an earlier run's alternatives.csv; keep the run's other flags",
    )
    add("--instance-selection", choices=("cells", "labels", "rows", "none"), help="default: cells")
    add("--cv", type=int, metavar="N", help="folds (default: 3)")
    add("--jobs", "--n-jobs", dest="n_jobs", type=int, metavar="N", help="worker processes (default: all cores)")
    output = parser.add_argument_group("output")
    output.add_argument("--out", type=_path, required=True, metavar="DIR", help="a killed run resumes from this folder")
    output.add_argument("--wording", type=_path, metavar="FILE", help=f"{_WORDING_HELP}, in the report")
    output.add_argument("--quiet", action="store_true", help="show no progress")
    either = output.add_mutually_exclusive_group()
    either.add_argument("--extend", action="store_true", help="continue a finished run up to the new limits")
    either.add_argument("--overwrite", action="store_true", help="start again; what is in DIR stays until the end")
    _file_flags(parser)


def _predict(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=_path, metavar="MODEL")
    parser.add_argument("data", type=_path, metavar="DATA")
    written = "gets prediction and probability, as .csv, .tsv, .csv.gz, .parquet or .xlsx"
    parser.add_argument("--out", type=_path, required=True, metavar="FILE", help=written)
    parser.add_argument(
        "--id", action="append", default=[], metavar="COL", help="a column to carry through; repeatable"
    )
    parser.add_argument("--reasons", type=int, metavar="N", help="also write the N columns that most harm each row")
    parser.add_argument("--wording", type=_path, metavar="FILE", help=_WORDING_HELP)
    parser.add_argument("--details", action="store_true", help="with each reason, the row's value and the typical one")
    _saved_model(parser)


def _export(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=_path, metavar="MODEL")
    parser.add_argument("--out", type=_path, required=True, metavar="FILE.onnx")
    parser.add_argument("--check", dest="data", type=_path, metavar="DATA", help="rows of your own to check it on too")
    _saved_model(parser)


def _saved_model(parser: ArgumentParser) -> None:
    parser.add_argument("--threshold", type=float, metavar="P", help="another cut-off on the probability")
    parser.add_argument("--trust", action="append", default=[], metavar="TYPE", help="a type of your own learner")
    _overwrite(parser)
    _file_flags(parser)


def _audit(parser: ArgumentParser) -> None:
    _labelled_table(parser, audited=True)
    add = parser.add_argument_group("the decisions").add_argument
    add("--prediction", metavar="COL", help="the decisions; or give --score and --cut")
    add("--score", metavar="COL", help="scores that rise with the positive class")
    add("--cut", type=_flag_values.cut, metavar="NUMBER|median", help="a row is positive if its score is above this")
    add("--baseline-prediction", metavar="COL", help="another classifier's decisions, to see who gained and lost")
    add("--baseline-score", metavar="COL", help="its scores, to compare the gaps at the same selection rate")
    add = _who_counts(parser)
    add(
        "--min-share",
        type=float,
        metavar="SHARE",
        help="a group below this share of the rows has no ratio (default: 0)",
    )
    add("--period", metavar="COL", help="figures over time; bounds must then also hold in the latest period")
    add("--every", choices=("day", "week", "month", "quarter", "year"), help="makes periods of the dates in --period")
    add = parser.add_argument_group("checks and output").add_argument
    add("--preset", choices=("nyc-144",), help="the three tables of New York City's Local Law 144")
    add("--proxies", action="store_true", help="look for proxies among the other columns")
    add(
        "--bound",
        "--constraint",
        dest="constraint",
        type=_flag_values.bound,
        action="append",
        default=[],
        help=_BOUND_HELP,
        metavar="BOUND",
    )
    _error_costs(add)
    add("--sure", action="store_true", help="pass a bound only if its whole 95%% interval does")
    add("--resamples", type=int, default=999, metavar="N", help="default: 999")
    add("--seed", type=int, default=0, metavar="N", help="default: 0")
    add("--json", action="store_true", help="print JSON instead of text")
    add("--out", type=_path, metavar="DIR", help="write report.html and summary.json")
    _overwrite(parser)
    _file_flags(parser)


def _experiment(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("config", type=_path, metavar="CONFIG.toml")
    add("--out", type=_path, required=True, metavar="DIR", help="gets results.csv; a rerun resumes from it")
    add("--dry-run", action="store_true", help="check the configuration, print the cost, and run nothing")
    add("--retry-failed", action="store_true", help="run the failed cells again")
    add("--scheduler", metavar="ADDRESS", help="spread the cells over a Dask cluster")
    add("--shard", type=_flag_values.shard, default=(0, 1), metavar="INDEX/COUNT", help="run one part, from 0/4 to 3/4")
    add("--merge", type=_path, nargs="+", default=[], metavar="DIR", help="take the cells of other shards; run nothing")
    add("--jobs", dest="n_jobs", type=int, default=-1, metavar="N", help="workers a search (default: all cores)")
    add("--quiet", action="store_true", help="show no progress")


def _stats(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("results", type=_path, nargs="+", metavar="RESULTS.csv", help="columns dataset, setup, seed, fold and metrics")
    add("--baseline", required=True, metavar="SETUP")
    add("--metrics", type=_flag_values.names, metavar="LIST", help="default: every metric in the table")
    units = "pair the folds, by the corrected t-test (default); or, as the paper does, each seed's mean or best fold"
    add("--unit", choices=("fold", "seed", "best_fold"), default="fold", help=units)
    add("--family", choices=("dataset", "metric", "all"), default="dataset", help="of the Bonferroni correction")
    add("--level", type=float, default=0.05, help="the family-wise error rate (default: 0.05)")
    add("--test-size", type=float, metavar="SHARE", help="held out by a run (default: as recorded, or 1 / folds)")
    axes = "the columns in which a sweep's points are joined into a front (default: dp,accuracy)"
    add("--front", type=_flag_values.names, metavar="GAP,PERFORMANCE", help=axes)
    gaps = partial(_flag_values.numbers, example="0.02,0.05")
    add("--gaps", type=gaps, metavar="LIST", help="at which the fronts are compared, as in 0.02,0.05")
    for flag in ("--lower-is-better", "--higher-is-better"):
        add(flag, type=_flag_values.names, default=[], metavar="LIST", help="metrics of your own, to rank them")
    add("--json", action="store_true", help="print JSON instead of Markdown")
    add("--out", type=_path, metavar="DIR", help="write Markdown, LaTeX, CSV, HTML and the figures")
    _overwrite(parser)
    _file_flags(parser)


def _labelled_table(parser: ArgumentParser, audited: bool = False) -> None:
    """An audit can do without the outcome."""
    add = parser.add_argument
    add("data", type=_path, metavar="DATA", help="a CSV, TSV, ARFF, Parquet, xlsx or xls file, or a Parquet folder")
    add("--target", required=not audited, metavar="COL", help="the outcome" + ", if it is known" * audited)
    add("--positive", metavar="VALUE", help="the positive class")
    add("--favourable", metavar="VALUE", help="the outcome that people want, unless the labels say it")
    add(
        "--sensitive",
        action="append",
        default=[],
        metavar="COL",
        help="a sensitive attribute; repeatable",
    )
    add(
        "--bins",
        type=_flag_values.bins,
        action="append",
        default=[],
        metavar="COL=EDGES",
        help="cut an attribute, as in age=25,61",
    )
    add(
        "--categorical", action="append", default=[], metavar="COL", help="a column whose numbers are codes; repeatable"
    )
    add("--min-group-size", type=int, metavar="N", help="the rows that a rate must rest on (default: 30)")


def _who_counts(parser: ArgumentParser) -> Callable[..., Any]:
    add = parser.add_argument_group("who counts, and against whom").add_argument
    add(
        "--reference",
        action="append",
        default=[],
        metavar="COL=GROUP",
        help="a control group, as in race=White; repeatable",
    )
    add(
        "--unknown",
        action="append",
        default=[],
        metavar="[COL=]VALUE",
        help='a value that counts as missing, as Declined does by itself; repeatable. With "", none does',
    )
    add("--groups", dest="clusters", metavar="COL", help="names each row's person, where some have several rows")
    add("--sample-weight", metavar="COL", help="the number of people that each row stands for")
    add(
        "--group-probabilities",
        type=_flag_values.names,
        nargs="+",
        action="extend",
        default=[],
        metavar="COLS",
        help="a column for each group, as from BISG; they form the attribute 'group'",
    )
    return add


def _error_costs(add: Callable[..., Any]) -> None:
    add(
        "--error-costs",
        type=partial(_flag_values.pairs, example="fp=1,fn=5"),
        action=_flag_values.Merge,
        metavar="fp=N,fn=N",
        help="defines the metric cost",
    )


def _file_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("reading files").add_argument
    add("--encoding", default="utf-8", help="default: utf-8")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark, . or , where a file leaves it open")
    add("--date-order", choices=("dmy", "mdy"), help="where a file leaves it open")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")


def _overwrite(parser: ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier result")

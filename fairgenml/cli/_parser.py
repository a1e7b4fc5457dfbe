"""The commands, their flags, and how a flag's text becomes its value. It imports nothing that is slow to load."""

from __future__ import annotations

import csv
import os
import re
from argparse import Action, ArgumentError, ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import fairgenml

_Add = Callable[..., Any]  # the add_argument of a parser or of a group of flags
_REPEATABLE: dict[str, Any] = {"action": "append", "default": []}
_WORDING_HELP = "a CSV file with the columns column, wording and perhaps if_blank: your words for the reasons"
_BOUND = re.compile(r"\s*(\w+)(?::(.+?)|\[(.+)\])?\s*(<=|>=|=)([^=]+)")  # metric, attribute, sign and value


def build_parser() -> ArgumentParser:
    """A command NAME is the function NAME_command, in the module that is given here."""
    parser = _Parser(prog="fairgenml", description=fairgenml.__doc__, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"fairgenml {fairgenml.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module, add_flags, purpose in (
        ("demo", "_fit", _demo_flags, "search on generated loan applications, and write a report"),
        (
            "fit",
            "_fit",
            _fit_flags,
            "search for a model, audit it on held-out rows, and save both; exit with 1 if a bound fails there",
        ),
        ("predict", "_predict", _predict_flags, "apply a saved model to a table"),
        (
            "export",
            "_predict",
            _export_flags,
            "write a saved model as one ONNX graph, checked against its own predictions",
        ),
        (
            "audit",
            "_audit",
            _audit_flags,
            "audit any classifier's decisions; with bounds, exit with 1 if one is broken",
        ),
        ("experiment", "_study", _experiment_flags, "run what is missing of a repeated cross-validation experiment"),
        ("stats", "_study", _stats_flags, "rank setups, test them against a baseline, and compare their fronts"),
    ):
        sentence = f"{purpose[0].upper()}{purpose[1:]}."
        command = commands.add_parser(name, help=purpose, description=sentence, allow_abbrev=False)
        command.set_defaults(module=module)
        add_flags(command)
    return parser


class _Parser(ArgumentParser):
    """An argument parser whose errors take one line."""

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"fairgenml: error: {message}. See {self.prog} --help.\n")


def _demo_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=_path, metavar="DIR", help="default: a new folder, fairgenml-demo")
    parser.add_argument("--time-budget", type=float, default=25, metavar="S", help="default: 25")
    _add_overwrite(parser)


def _fit_flags(parser: ArgumentParser) -> None:
    _add_labelled_table(parser, needs_target=True)
    add = parser.add_argument_group("columns and rows").add_argument
    add("--ignore", "--exclude", **_REPEATABLE, metavar="COL", help="a column to withhold; repeatable")
    add(
        "--use-sensitive",
        type=_names,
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
    _add_who_counts(parser)
    add = parser.add_argument_group("an alternative to your current model").add_argument
    add("--baseline", "--baseline-score", metavar="COL", help="its scores, on rows that it was not trained on")
    add("--baseline-cut", type=float, metavar="NUMBER", help="the cut-off that you use on those scores")
    add("--baseline-prediction", metavar="COL", help="or its decisions, in the labels of the target")
    add("--max-loss", action=_Pairs, example="auc=0.01,ks=0.01", metavar="METRIC=LOSS", help="as in auc=0.01,ks=0.01")
    add = parser.add_argument_group("the search").add_argument
    add(
        "--monotone",
        action=_Pairs,
        example="debt=1,income=-1",
        metavar="COL=1|-1",
        help="with which the positive class only rises or falls, as in debt=1,income=-1",
    )
    _add_error_costs(add)
    add("--time-budget", type=float, metavar="S", help="the most seconds (default: 1800)")
    add("--max-evaluations", type=int, metavar="N", help="the most genomes to try; makes a run repeat exactly")
    _add_seed(add)
    add("--alpha", type=float, help="the weight of fairness, from 0 to 1 (default: 0.8)")
    add("--mcc-floor", type=float, metavar="SHARE", help="the share of the baseline's MCC to keep (default: 0.9)")
    _add_bounds(add, "--constraint")
    add("--caution", type=float, metavar="SE", help="standard errors to stay inside each bound (default: 1.5)")
    add(
        "--fairness-metrics",
        type=_weights,
        metavar="LIST",
        help="default: dp,eo,abroca; weigh as in dp=2,eo; one attribute as in dp_ratio:race",
    )
    add("--performance-metrics", type=_weights, metavar="LIST", help="default: mcc,tpr")
    add(
        "--learners",
        type=_names,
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
    _add_file_flags(parser)


def _predict_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=_path, metavar="MODEL")
    add("data", type=_path, metavar="DATA")
    written = "gets prediction and probability, as .csv, .tsv, .csv.gz, .parquet or .xlsx"
    add("--out", type=_path, required=True, metavar="FILE", help=written)
    add("--id", **_REPEATABLE, metavar="COL", help="a column to carry through; repeatable")
    add("--reasons", type=int, metavar="N", help="also write the N columns that most harm each row")
    add("--wording", type=_path, metavar="FILE", help=_WORDING_HELP)
    add("--details", action="store_true", help="with each reason, the row's value and the typical one")
    _add_model_flags(parser)


def _export_flags(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=_path, metavar="MODEL")
    parser.add_argument("--out", type=_path, required=True, metavar="FILE.onnx")
    parser.add_argument("--check", dest="data", type=_path, metavar="DATA", help="rows of your own to check it on too")
    _add_model_flags(parser)


def _audit_flags(parser: ArgumentParser) -> None:
    _add_labelled_table(parser, needs_target=False)
    add = parser.add_argument_group("the decisions").add_argument
    add("--prediction", metavar="COL", help="the decisions; or give --score and --cut")
    add("--score", metavar="COL", help="scores that rise with the positive class")
    add("--cut", type=_cut, metavar="NUMBER|median", help="a row is positive if its score is above this")
    add("--baseline-prediction", metavar="COL", help="another classifier's decisions, to see who gained and lost")
    add("--baseline-score", metavar="COL", help="its scores, to compare the gaps at the same selection rate")
    add = _add_who_counts(parser)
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
    _add_bounds(add, "--bound", "--constraint")
    _add_error_costs(add)
    add("--sure", action="store_true", help="pass a bound only if its whole 95%% interval does")
    add("--resamples", type=int, default=999, metavar="N", help="default: 999")
    _add_seed(add)
    add("--json", action="store_true", help="print JSON instead of text")
    add("--out", type=_path, metavar="DIR", help="write report.html and summary.json")
    _add_overwrite(parser)
    _add_file_flags(parser)


def _experiment_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("config", type=_path, metavar="CONFIG.toml")
    add("--out", type=_path, required=True, metavar="DIR", help="gets results.csv; a rerun resumes from it")
    add("--dry-run", action="store_true", help="check the configuration, print the cost, and run nothing")
    add("--retry-failed", action="store_true", help="run the failed cells again")
    add("--scheduler", metavar="ADDRESS", help="spread the cells over a Dask cluster")
    add("--shard", type=_shard, default=(0, 1), metavar="INDEX/COUNT", help="run one part, from 0/4 to 3/4")
    add("--merge", type=_path, nargs="+", default=[], metavar="DIR", help="take the cells of other shards; run nothing")
    add("--jobs", dest="n_jobs", type=int, default=-1, metavar="N", help="workers a search (default: all cores)")
    add("--quiet", action="store_true", help="show no progress")


def _stats_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("results", type=_path, nargs="+", metavar="RESULTS.csv", help="columns dataset, setup, seed, fold and metrics")
    add("--baseline", required=True, metavar="SETUP")
    add("--metrics", type=_names, metavar="LIST", help="default: every metric in the table")
    units = "pair the folds, by the corrected t-test (default); or, as the paper does, each seed's mean or best fold"
    add("--unit", choices=("fold", "seed", "best_fold"), default="fold", help=units)
    add("--family", choices=("dataset", "metric", "all"), default="dataset", help="of the Bonferroni correction")
    add("--level", type=float, default=0.05, help="the family-wise error rate (default: 0.05)")
    add("--test-size", type=float, metavar="SHARE", help="held out by a run (default: as recorded, or 1 / folds)")
    axes = "the columns in which a sweep's points are joined into a front (default: dp,accuracy)"
    add("--front", type=_names, metavar="GAP,PERFORMANCE", help=axes)
    gaps = partial(_numbers, example="0.02,0.05")
    add("--gaps", type=gaps, metavar="LIST", help="at which the fronts are compared, as in 0.02,0.05")
    for flag in ("--lower-is-better", "--higher-is-better"):
        add(flag, type=_names, default=[], metavar="LIST", help="metrics of your own, to rank them")
    add("--json", action="store_true", help="print JSON instead of Markdown")
    add("--out", type=_path, metavar="DIR", help="write Markdown, LaTeX, CSV, HTML and the figures")
    _add_overwrite(parser)
    _add_file_flags(parser)


def _add_labelled_table(parser: ArgumentParser, needs_target: bool) -> None:
    add = parser.add_argument
    add("data", type=_path, metavar="DATA", help="a CSV, TSV, ARFF, Parquet, xlsx or xls file, or a Parquet folder")
    add(
        "--target",
        required=needs_target,
        metavar="COL",
        help="the outcome" if needs_target else "the outcome, if it is known",
    )
    add("--positive", metavar="VALUE", help="the positive class")
    add("--favourable", metavar="VALUE", help="the outcome that people want, unless the labels say it")
    add("--sensitive", **_REPEATABLE, metavar="COL", help="a sensitive attribute; repeatable")
    add("--bins", type=_bins, **_REPEATABLE, metavar="COL=EDGES", help="cut an attribute, as in age=25,61")
    add("--categorical", **_REPEATABLE, metavar="COL", help="a column whose numbers are codes; repeatable")
    add("--min-group-size", type=int, metavar="N", help="the rows that a rate must rest on (default: 30)")


def _add_who_counts(parser: ArgumentParser) -> _Add:
    add = parser.add_argument_group("who counts, and against whom").add_argument
    add("--reference", **_REPEATABLE, metavar="COL=GROUP", help="a control group, as in race=White; repeatable")
    add(
        "--unknown",
        **_REPEATABLE,
        metavar="[COL=]VALUE",
        help='a value that counts as missing, as Declined does by itself; repeatable. With "", none does',
    )
    add("--groups", dest="clusters", metavar="COL", help="names each row's person, where some have several rows")
    add("--sample-weight", metavar="COL", help="the number of people that each row stands for")
    add(
        "--group-probabilities",
        type=_names,
        nargs="+",
        action="extend",
        default=[],
        metavar="COLS",
        help="a column for each group, as from BISG; they form the attribute 'group'",
    )
    return add


def _add_model_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--threshold", type=float, metavar="P", help="another cut-off on the probability")
    parser.add_argument("--trust", **_REPEATABLE, metavar="TYPE", help="a type of your own learner")
    _add_overwrite(parser)
    _add_file_flags(parser)


def _add_bounds(add: _Add, *flags: str) -> None:
    examples = "dp=0.02, dp_ratio:race=0.8 (one attribute), selection_rate=0.2,0.25 (a range), selection_rate=baseline"
    add(
        *flags,
        dest="constraint",
        type=_bound,
        **_REPEATABLE,
        metavar="BOUND",
        help=f"{examples} or 'mcc>=0.5'; repeatable",
    )


def _add_seed(add: _Add) -> None:
    add("--seed", type=int, default=0, metavar="N", help="default: 0")


def _add_error_costs(add: _Add) -> None:
    add("--error-costs", action=_Pairs, example="fp=1,fn=5", metavar="fp=N,fn=N", help="defines the metric cost")


def _add_file_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("reading files").add_argument
    add("--encoding", default="utf-8", help="default: utf-8")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark, . or , where a file leaves it open")
    add("--date-order", choices=("dmy", "mdy"), help="where a file leaves it open")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")


def _add_overwrite(parser: ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier result")


class _Pairs(Action):
    """A flag of numbers by name, as in fp=1,fn=5. If it is repeated, they all go into one dict."""

    def __init__(self, *, example: str, **options: Any) -> None:
        super().__init__(type=partial(_pairs, example=example), **options)

    def __call__(self, parser: ArgumentParser, arguments: Namespace, values: Any, flag: str | None = None) -> None:
        merged = getattr(arguments, self.dest) or {}
        for name, number in values:
            if merged.setdefault(name, number) != number:
                raise ArgumentError(self, f"{name!r} is given two values")
        setattr(arguments, self.dest, merged)


def _pairs(text: str, example: str) -> list[tuple[str, float]]:
    parts = [part.rpartition("=") for part in _names(text)]
    if not all(name for name, _, _ in parts):
        raise ArgumentTypeError(f"cannot read {text!r}; write it as in {example}")
    return [(name.strip(), _numbers(number, example)[0]) for name, _, number in parts]


def _path(text: str) -> Path:
    """No shell expands the ~ in --out=~/result, and on Windows none expands any."""
    return Path(os.path.expanduser(text))


def _numbers(text: str, example: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a number or list of numbers; write it as in {example}") from None


def _names(text: str) -> list[str]:
    """A name with a comma goes in double quotes."""
    return [part.strip() for part in next(csv.reader([text], skipinitialspace=True))] or [""]


def _cut(text: str) -> float | str:
    try:
        return "median" if text.lower() == "median" else float(text)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is neither median nor a number such as 0.5") from None


def _weights(text: str) -> dict[str, float]:
    """As in dp=2,eo. The library writes dp_ratio:race as dp_ratio[race]."""
    parts = (part.partition("=") for part in _names(text))
    return {re.sub(r"^(\w+):(.+)", r"\1[\2]", name): _numbers(weight or "1", "dp=2,eo")[0] for name, _, weight in parts}


def _bins(text: str) -> tuple[str, list[float]]:
    name, _, edges = text.rpartition("=")
    if not name:
        raise ArgumentTypeError(f"{text!r} names no column; write it as in age=25,61")
    return name, _numbers(edges, "age=25,61")


def _shard(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"(\d+)/(\d+)", text)):
        raise ArgumentTypeError(f"cannot read {text!r}; write it as in 0/4")
    return int(found[1]), int(found[2])


def _bound(text: str) -> tuple[Any, Any]:
    """A key and a value of the `constraints` setting."""
    unreadable = ArgumentTypeError(f"cannot read {text!r}; write it as in dp=0.02 or selection_rate=0.2,0.25")
    if not (found := _BOUND.fullmatch(text)):
        raise unreadable
    metric, attribute, sign, value = found[1], found[2] or found[3], found[4], found[5]
    if sign == "=" and value.strip() == "baseline" and not attribute:
        return metric, "baseline"
    subject = (metric, attribute) if attribute else metric
    match sign, _numbers(value, "dp=0.02"):
        case "=", [limit]:
            return subject, limit
        case "=", [low, high]:
            return subject, (low, high)
        case "<=", [high]:
            return subject, (None, high)
        case ">=", [low]:
            return subject, (low, None)
    raise unreadable

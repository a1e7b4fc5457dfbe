"""The library's messages in the words of the command line."""

from __future__ import annotations

import logging
import re
import sys
import warnings
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from fairgenml._errors import LOG, FairGenMLWarning, Notice

_PHRASES = {  # what a message says in Python's terms, and the same in flags
    r'bins=\{"(.*?)": \[25, 61\]\}': r'--bins "\1=25,61"',
    r'give the column the dtype "category"': "name the column with --categorical",
    r"\buse_sensitive=True": "--use-sensitive",
    r"\buse_sensitive=\[(.*?)\]": r"--use-sensitive \1",
    r"\bpos_label\b": "--positive",
    r"\bfavourable_label\b": "--favourable",
    r"\bin exclude\b": "with --ignore",
    r"\bin groups=": "with --groups",
    r"\bgroups=": "--groups",
    r"\brandom_state\b": "--seed",
    r"\bn_jobs\b": "--jobs",
    r"\bn_resamples\b": "--resamples",
    r'reference=\{"(.*?)": "(.*?)"\}': r'--reference "\1=\2"',
    r"\bpass unknown=\[\]": 'give --unknown ""',
    r'with period=dates\.dt\.to_period\("Q"\)': "with --every quarter",
    r"\bPass y_true\b": "Name it with --target",
    r"\bleave out y_score\b": "leave out --score",
    r"\bleave out baseline_score\b": "leave out --baseline-score",
    r"\bpass s\b": "give --sensitive",
    r'Pass y_pred, or y_score with cut="median"': "Give --prediction, or --score with --cut median",
    r"Pass y_pred, or cut=": "Give --prediction, or --cut",
    r"^(cut|reference|monotone|baseline|unknown)(?= must| names| gives)": r"--\1",
    r"baseline=\(.*, (.*)\)\.$": r"--baseline-cut \1.",
    r'error_costs=\{"fp": 1, "fn": 5\}': "--error-costs fp=1,fn=5",
    r"\bPass baseline_pred\b": "Give --baseline-prediction",
    r": wrap a classifier in .* its cut-off": ", with --baseline-cut",
    r", or pass a classifier that is not frozen": "",
    r"; constraints_met_ tells a program": "",
    r"Restore those to resume it, or choose another path": "Restore those to resume, or start again with --overwrite",
    r"\bof X\b|\bfrom X\b": "of the table",
}
_SAME_NAME = re.compile(  # arguments whose flags differ only in their dashes
    r"\b(time_budget|max_evaluations|min_group_size|mcc_floor|test_size|fairness_metrics|performance_metrics"
    r"|min_share|group_probabilities|max_loss|error_costs|use_sensitive)\b"
)
_COLUMNS = {  # arguments that are columns of a file, each with the flag that names it
    "y": "target",
    "y_true": "target",
    "y_pred": "prediction",
    "y_score": "score",
    "baseline_pred": "baseline_prediction",
    "baseline_score": "baseline_score",
    "sample_weight": "sample_weight",
    "groups": "clusters",
}
_ARGUMENT = re.compile(rf"(?<![\w'\"])({'|'.join(_COLUMNS)})(?= (is|has|holds|lines)\b|, spellings)")


def in_flags(message: str, arguments: Namespace) -> str:
    if arguments.command == "experiment":  # its settings are keys of a file, named as in the library
        return message
    for pattern, words in _PHRASES.items():
        message = re.sub(pattern, words, message)
    message = re.sub(r"^period(?= (is|has) )", lambda _: f"column {arguments.period!r}", message)
    message = _SAME_NAME.sub(lambda found: "--" + found[1].replace("_", "-"), message)
    return _ARGUMENT.sub(lambda found: f"column {getattr(arguments, _COLUMNS[found[1]], found[1])!r}", message)


class _Printer(logging.Handler):
    """Says each thing once, on one line."""

    def __init__(self, arguments: Namespace) -> None:
        super().__init__()
        self.arguments = arguments
        self.said: set[str] = set()

    def say(self, kind: str, message: str) -> None:
        if message not in self.said:
            self.said.add(message)
            print(f"{kind}: {in_flags(message, self.arguments)}", file=sys.stderr)

    def emit(self, record: logging.LogRecord) -> None:
        self.say("notice", record.getMessage())

    def show(self, message: Warning | str, category: type[Warning], *_: object) -> None:
        self.say("notice" if issubclass(category, Notice) else "warning", str(message))


@contextmanager
def printed_remarks(arguments: Namespace) -> Iterator[None]:
    """Warnings and notices go to the standard error stream."""
    printer, level = _Printer(arguments), LOG.level
    LOG.addHandler(printer)
    LOG.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings(action="always", category=FairGenMLWarning):
            warnings.showwarning = printer.show  # type: ignore[assignment]
            yield
    finally:
        LOG.removeHandler(printer)
        LOG.setLevel(level)

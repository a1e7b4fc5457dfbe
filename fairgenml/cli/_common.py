"""What several commands do with their flags."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from fairgenml._errors import InputError, Remarks, nearest
from fairgenml._types import Json
from fairgenml.data._attributes import PROBABLE
from fairgenml.data._schema import Column
from fairgenml.data._values import key
from fairgenml.tables._reading import FileOptions, read_table


def file_options(arguments: Namespace) -> FileOptions:
    return FileOptions(arguments.encoding, arguments.decimal, arguments.date_order, arguments.sheet)


def read(
    path: Path,
    wanted: Sequence[str],
    arguments: Namespace,
    kinds: Mapping[str, str],
    others: bool,
    trained: Sequence[Column] = (),
    unused: Collection[str] = (),
) -> pd.DataFrame:
    options = file_options(arguments)
    return read_table(path, wanted, options, Remarks(), kinds=kinds, others=others, trained=trained, unused=unused)


def read_labelled(
    path: Path,
    more: Sequence[str],
    arguments: Namespace,
    kinds: Mapping[str, str],
    others: bool,
    trained: Sequence[Column] = (),
) -> pd.DataFrame:
    """A table with sensitive attributes and, if one is named, an outcome."""
    if arguments.target in arguments.sensitive:
        raise InputError(f"{arguments.target!r} is both the target and a sensitive attribute. Name it once.")
    wanted = [
        name for name in (arguments.target, *arguments.sensitive, *arguments.categorical, *more) if name is not None
    ]
    kinds = {**kinds, **dict.fromkeys(arguments.categorical, "category")}
    unused = [name for name in getattr(arguments, "ignore", ()) if wanted.count(name) == 1]
    table = read(path, wanted, arguments, kinds, others, trained, unused if others else ())
    return table.astype(dict.fromkeys(arguments.categorical, "category"))


def label_settings(arguments: Namespace) -> Json:
    bins = dict(arguments.bins)
    if twice := [name for name, edges in arguments.bins if bins[name] != edges]:
        raise InputError(f"--bins cuts {twice[0]!r} twice. Give all its edges at once, as in age=25,61.")
    return {
        "bins": bins or None,
        "min_group_size": 30 if arguments.min_group_size is None else arguments.min_group_size,
        "pos_label": arguments.positive,
        "favourable_label": arguments.favourable,
    }


def require_groups(arguments: Namespace) -> None:
    if not (arguments.sensitive or arguments.group_probabilities):
        raise InputError("There are no groups to compare. Give --sensitive or --group-probabilities.")


def probability_columns(arguments: Namespace) -> list[str]:
    return list(dict.fromkeys(name for names in arguments.group_probabilities for name in names))


def group_settings(arguments: Namespace) -> Json:
    attributes = [*dict.fromkeys(arguments.sensitive), *[PROBABLE] * bool(arguments.group_probabilities)]
    reference: Json = {}
    for text in arguments.reference:
        attribute, group = _attribute_and_value(text, attributes)
        if attribute is None and len(attributes) > 1:
            hint = nearest(text.partition("=")[0], attributes)
            raise InputError(f"--reference {text!r} names no sensitive attribute. Write it as COL=GROUP. {hint}")
        if reference.setdefault(attribute or attributes[0], group) != group:
            raise InputError(f"--reference names two groups of {attribute or attributes[0]!r}. Give one.")
    unknown: dict[str, list[str]] = {}
    for attribute, value in (_attribute_and_value(text, attributes) for text in arguments.unknown):
        for name in attributes if attribute is None else [attribute]:
            unknown.setdefault(name, []).append(value)
    return {"reference": reference or None, "unknown": unknown or None}


def _attribute_and_value(text: str, attributes: list[str]) -> tuple[str | None, str]:
    """Either side may hold an equals sign, as in age=>=62."""
    for place in (place for place, letter in enumerate(text) if letter == "="):
        for name in attributes:
            if key(name) == key(text[:place]):
                return name, text[place + 1 :]
    return None, text


def constraints_of(arguments: Namespace) -> dict[Any, Any]:
    """A lower and an upper bound on one metric make a range."""
    constraints: dict[Any, Any] = {}
    for subject, given in arguments.constraint:
        earlier = constraints.get(subject)
        if earlier is not None:
            halves = all(isinstance(pair, tuple) and None in pair for pair in (earlier, given))
            if not halves or earlier.index(None) == given.index(None):
                raise InputError(f"{subject} is bounded twice. Give one bound, or a range such as 0.2,0.25.")
            given = tuple(new if old is None else old for old, new in zip(earlier, given, strict=True))
        constraints[subject] = given
    return constraints


def report_failures(checks: list[Json], sure: bool = False) -> int:
    """The exit code for an audit's bounds. With `sure`, a bound passes only if its whole interval does."""
    from fairgenml.report._verdict import failure  # here, so that predict loads no report

    failed = [check for check in checks if not check["met"] or (sure and not check["sure"])]
    for check in failed:
        print(f"fairgenml: {failure(check)}", file=sys.stderr)
    return 1 if failed else 0


def refuse_existing(paths: Iterable[Path], remedy: str = "Add --overwrite to replace it") -> None:
    for path in paths:
        if path.is_file():
            raise InputError(f"{path} already exists. {remedy}, or choose another --out.")

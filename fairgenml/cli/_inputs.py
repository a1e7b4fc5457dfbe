"""What a command is given: the tables that its flags name, and the settings that `fit` and `audit` share."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from fairgenml._errors import InputError, Remarks, nearest
from fairgenml._types import Json
from fairgenml.data._groups import PROBABLE
from fairgenml.data._schema import Column
from fairgenml.data._values import key
from fairgenml.tables._reading import FileOptions, read_table


def file_options(arguments: Namespace) -> FileOptions:
    return FileOptions(arguments.encoding, arguments.decimal, arguments.date_order, arguments.sheet)


def read_labelled(
    path: Path,
    arguments: Namespace,
    *,
    more: Sequence[str],
    kinds: Mapping[str, str],
    others: bool = True,
    trained: Sequence[Column] = (),
) -> pd.DataFrame:
    """A table that has the attributes, any outcome, and `more` columns. The rest is as in `read_table`."""
    if arguments.target in arguments.sensitive:
        raise InputError(f"{arguments.target!r} is both the target and a sensitive attribute. Name it once.")
    named = (arguments.target, *arguments.sensitive, *arguments.categorical, *more)
    wanted = [name for name in named if name is not None]
    categorical = dict.fromkeys(arguments.categorical, "category")
    unused = [name for name in getattr(arguments, "ignore", ()) if wanted.count(name) == 1]
    table = read_table(
        path,
        wanted,
        file_options(arguments),
        Remarks(),
        kinds={**kinds, **categorical},
        others=others,
        trained=trained,
        unused=unused,
    )
    return table.astype(categorical)


def sensitive_columns(arguments: Namespace) -> list[str]:
    return list(dict.fromkeys(arguments.sensitive))


def probability_columns(arguments: Namespace) -> list[str]:
    return list(dict.fromkeys(name for names in arguments.group_probabilities for name in names))


def require_groups(arguments: Namespace) -> None:
    if not (arguments.sensitive or arguments.group_probabilities):
        raise InputError("There are no groups to compare. Give --sensitive or --group-probabilities.")


def shared_settings(arguments: Namespace) -> Json:
    """The arguments that `FairAutoML` and `audit` both take."""
    attributes = sensitive_columns(arguments)
    if arguments.group_probabilities:
        attributes.append(PROBABLE)
    return {
        "constraints": _constraints(arguments.constraint) or None,
        "bins": _bins(arguments.bins) or None,
        "reference": _reference(arguments.reference, attributes) or None,
        "unknown": _unknown(arguments.unknown, attributes) or None,
        "min_group_size": 30 if arguments.min_group_size is None else arguments.min_group_size,
        "pos_label": arguments.positive,
        "favourable_label": arguments.favourable,
        "error_costs": arguments.error_costs,
        "random_state": arguments.seed,
    }


def _constraints(bounds: list[tuple[Any, Any]]) -> dict[Any, Any]:
    """A lower and an upper bound on one metric make a range."""
    constraints: dict[Any, Any] = {}
    for subject, given in bounds:
        earlier = constraints.get(subject)
        if earlier is not None:
            one_sided = all(isinstance(pair, tuple) and None in pair for pair in (earlier, given))
            if not one_sided or earlier.index(None) == given.index(None):
                raise InputError(f"{subject} is bounded twice. Give one bound, or a range such as 0.2,0.25.")
            given = tuple(new if old is None else old for old, new in zip(earlier, given, strict=True))
        constraints[subject] = given
    return constraints


def _bins(given: list[tuple[str, list[float]]]) -> Json:
    bins = dict(given)
    if twice := [name for name, edges in given if bins[name] != edges]:
        raise InputError(f"--bins cuts {twice[0]!r} twice. Give all its edges at once, as in age=25,61.")
    return bins


def _reference(texts: list[str], attributes: list[str]) -> Json:
    reference: Json = {}
    for text in texts:
        attribute, group = _attribute_and_value(text, attributes)
        if attribute is None and len(attributes) > 1:
            hint = nearest(text.partition("=")[0], attributes)
            raise InputError(f"--reference {text!r} names no sensitive attribute. Write it as COL=GROUP. {hint}")
        attribute = attribute or attributes[0]
        if reference.setdefault(attribute, group) != group:
            raise InputError(f"--reference names two groups of {attribute!r}. Give one.")
    return reference


def _unknown(texts: list[str], attributes: list[str]) -> Json:
    unknown: Json = {}
    for text in texts:
        attribute, value = _attribute_and_value(text, attributes)
        for name in attributes if attribute is None else [attribute]:
            unknown.setdefault(name, []).append(value)
    return unknown


def _attribute_and_value(text: str, attributes: list[str]) -> tuple[str | None, str]:
    """Either side may hold an equals sign, as in age=>=62."""
    for place in (place for place, letter in enumerate(text) if letter == "="):
        for name in attributes:
            if key(name) == key(text[:place]):
                return name, text[place + 1 :]
    return None, text

"""A setup with lists of values, as one setup for each value, and the names that tie those together."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from fairgenml._errors import InputError
from fairgenml._plain import plain
from fairgenml._types import Json

_POINT = re.compile(r"(.+?)\[.+=.+\]", re.DOTALL)


def expand(setups: dict[str, Json]) -> dict[str, Json]:
    """Several lists in one sweep give every combination."""
    expanded: dict[str, Json] = {}
    for name, given in setups.items():
        for point, setup in _points(name, given) if "sweep" in given else [(name, given)]:
            if point in expanded:
                raise InputError(f"Two setups are called {point!r}. List each value of a sweep once.")
            expanded[point] = setup
    return expanded


def method_of(setup: str) -> str:
    """The name of the sweep that a setup is a point of, or else its own."""
    return found[1] if (found := _POINT.fullmatch(setup)) else setup


def _points(name: str, given: Json) -> Iterator[tuple[str, Json]]:
    lists = dict(_lists(given["sweep"], (), name))
    for path in lists:
        if _has(given, path):
            raise InputError(f"[setups.{name}] both sets and sweeps {'.'.join(path)}. Keep one.")
    for values in itertools.product(*lists.values()):
        setup, labels = {key: value for key, value in given.items() if key != "sweep"}, []
        for path, value in zip(lists, values, strict=True):
            setup = _with_value(setup, path, value)
            labels.append(f"{'.'.join(path)}={value if isinstance(value, str) else json.dumps(plain(value))}")
        yield f"{name}[{', '.join(labels)}]", setup


def _lists(given: Any, path: tuple[str, ...], name: str) -> Iterator[tuple[tuple[str, ...], list[Any]]]:
    """Each list, with the keys that lead to its setting. constraints.dp means the same in quotes or without."""
    if isinstance(given, Mapping) and given:
        for key, each in given.items():
            yield from _lists(each, (*path, *([key] if path else key.split(".", 1))), name)
    elif path and isinstance(given, list | tuple) and given:
        yield path, list(given)
    else:
        raise InputError(
            f"[setups.{name}.sweep] needs a list of values for {'.'.join(path) or 'a setting'}, not {given!r}. "
            "Write it as in alpha = [0.2, 0.5, 0.8] or constraints.dp = [0.02, 0.05]."
        )


def _has(table: Any, path: tuple[str, ...]) -> bool:
    return not path or (isinstance(table, Mapping) and path[0] in table and _has(table[path[0]], path[1:]))


def _with_value(table: Any, path: tuple[str, ...], value: Any) -> Json:
    kept = dict(table) if isinstance(table, Mapping) else {}
    return kept | {path[0]: _with_value(kept.get(path[0]), path[1:], value) if path[1:] else value}

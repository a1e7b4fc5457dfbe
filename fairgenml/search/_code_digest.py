"""A digest of what a user's own metric or learner does. Its name would not tell two lambdas apart, nor show an edit.

A hash of its pickle would not serve. pickle takes a function by its name, and cloudpickle's bytes change with a
comment, with a notebook's cell and from one process to the next. Checkpoints and experiment folders hold these digests,
so they are part of those formats.
"""

from __future__ import annotations

import hashlib
import inspect
import numbers
import os
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import joblib
import numpy as np
import pandas as pd

from fairgenml._plain import plain

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_INSTALLED = (sysconfig.get_path("stdlib"), _PACKAGE, site.getusersitepackages(), *site.getsitepackages())
_CONSTANTS = (str, bytes, numbers.Number, tuple, frozenset, type(None))  # whether equal ones are one object is luck


def code_digest(value: Any) -> str:
    """It covers the user's bytecode and the values and helpers that it reads. A library's code counts by its name."""
    return hashlib.sha256(repr(_described(value, {})).encode()).hexdigest()[:24]


def source_digest(code: type | FunctionType) -> str | None:
    """Of a user's function, or a class's methods and CONSTANTS; None for a library's.

    Other values that they read are left out, for code that runs in this process and may change those.
    """
    if isinstance(code, type):
        members = _members(code)
    else:
        members = [] if _is_installed(code.__code__.co_filename) else [("", code)]
    functions = [inspect.unwrap(each) for _, each in members if isinstance(each, FunctionType | staticmethod)]
    parts = [(each.__code__, each.__defaults__, each.__kwdefaults__) for each in functions if inspect.isfunction(each)]
    constants = [each for name, each in members if name.isupper() and isinstance(each, _CONSTANTS)]
    return code_digest([parts, constants]) if members else None


def _described(value: Any, seen: dict[int, Any]) -> Any:
    """`seen` holds what has been described, by identity, since helpers may be shared or call each other."""
    if not isinstance(value, _CONSTANTS):
        if id(value) in seen:
            return "as before"
        seen[id(value)] = value
    inner = partial(_described, seen=seen)
    if isinstance(value, Mapping):
        return [(inner(name), inner(each)) for name, each in value.items()]
    if isinstance(value, list | tuple):
        return list(map(inner, value))
    if isinstance(value, set | frozenset):
        return sorted(map(inner, value), key=repr)
    if isinstance(value, pd.Series | pd.DataFrame):
        return inner([value.index.to_numpy(), value.to_numpy()])
    if isinstance(value, np.ndarray):
        return joblib.hash(value)
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, inner(value.co_consts)
    if isinstance(value, partial):
        return inner([value.func, value.args, value.keywords])
    if isinstance(value, MethodType):
        return inner([value.__func__, value.__self__])
    if isinstance(value, ModuleType):
        return value.__name__
    if isinstance(value, FunctionType):
        held = list(_closure(value))
        if _is_installed(value.__code__.co_filename):  # which may still wrap something of the user's
            return value.__qualname__, inner([each for each in held if inspect.isfunction(each) or np.isscalar(each)])
        return inner([value.__code__, value.__defaults__, value.__kwdefaults__, held, dict(_globals_read(value))])
    if isinstance(value, type):
        return value.__qualname__, inner([each for name, each in _members(value) if callable(each) or name[:2] != "__"])
    if held := [getattr(value, name) for name in ("__wrapped__", "pyfunc", "fget") if hasattr(value, name)]:
        return inner(held)  # as by lru_cache, staticmethod, numpy's vectorize, or property
    if hasattr(value, "get_params"):
        return inner([type(value), value.get_params(deep=False)])
    if _is_users(type(value)):
        return inner([type(value), getattr(value, "__dict__", None)])
    return plain(value)


def _members(kind: type) -> list[tuple[str, Any]]:
    """Those that the user wrote, with their names."""
    return [member for base in kind.__mro__ if _is_users(base) for member in vars(base).items()]


def _closure(function: FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # its variable is not set yet
            yield cell.cell_contents


def _globals_read(function: FunctionType) -> Iterator[tuple[str, Any]]:
    names = list(dict.fromkeys(_names(function.__code__)))
    for name in filter(function.__globals__.__contains__, names):
        yield name, (value := function.__globals__[name])
        if isinstance(value, ModuleType) and not _is_installed(getattr(value, "__file__", None) or _INSTALLED[0]):
            yield from ((f"{name}.{each}", vars(value)[each]) for each in names if each in vars(value))


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _is_users(kind: type) -> bool:
    path = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return kind.__module__ == "__main__" or (path is not None and not _is_installed(path))


def _is_installed(path: str) -> bool:
    return path.startswith((*_INSTALLED, "<frozen"))

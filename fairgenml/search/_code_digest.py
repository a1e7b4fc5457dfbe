"""A digest of what a user's own metric or learner does. Its name would not tell two lambdas apart, nor show an edit."""

from __future__ import annotations

import hashlib
import inspect
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import joblib
import numpy as np
import pandas as pd

from fairgenml._plain import plain

_INSTALLED = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())


def code_digest(value: Any) -> str:
    """It covers the user's bytecode and the values and helpers that it reads. A library's code counts by its name."""
    return hashlib.sha256(repr(_described(value, ())).encode()).hexdigest()[:24]


def _described(value: Any, within: tuple[int, ...]) -> Any:
    if id(value) in within:
        return "itself"
    inner = partial(_described, within=(*within, id(value)))
    if isinstance(value, Mapping):
        return [(inner(name), inner(each)) for name, each in value.items()]
    if isinstance(value, list | tuple):
        return list(map(inner, value))
    if isinstance(value, set | frozenset):
        return sorted(map(inner, value), key=repr)
    if isinstance(value, np.ndarray | pd.Series | pd.DataFrame):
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
        held = [cell.cell_contents for cell in value.__closure__ or ()]
        if _is_installed(value.__code__.co_filename):  # which may still wrap something of the user's
            return value.__qualname__, inner([each for each in held if inspect.isfunction(each) or np.isscalar(each)])
        return inner([value.__code__, value.__defaults__, value.__kwdefaults__, held, dict(_globals_read(value))])
    if isinstance(value, type):
        members = [each for base in value.__mro__ if _is_users(base) for each in vars(base).values()]
        return value.__qualname__, inner([each for each in members if inspect.isfunction(each)])
    if hasattr(value, "get_params"):
        return inner([type(value), value.get_params(deep=False)])
    if _is_users(type(value)):
        return inner([type(value), getattr(value, "__dict__", None)])
    return plain(value)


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

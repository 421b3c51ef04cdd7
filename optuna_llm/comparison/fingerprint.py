"""Telling whether an objective, a sampler or a model is the one that an earlier run used.

Storages hold these hashes, so any change to a description orphans the studies that were run.
"""

from argparse import Namespace
from collections.abc import Iterable
from dataclasses import is_dataclass
from functools import partial
import hashlib
import inspect
from pathlib import PurePath
from types import CodeType
from types import FunctionType
from types import MethodType
from typing import Any

import numpy as np

from optuna_llm.comparison.bytecode import left_unchanged
from optuna_llm.comparison.bytecode import outside_variables


def fingerprint(*things: object) -> str:
    """A short hash that lasts from one process to the next.

    A function counts by its code, the functions of its module that it calls, and the plain data
    and arrays that it reads. What it changes as it runs, such as a count of calls, is left out.
    Other objects that it reaches count by their type alone.
    """
    description = [_describe(_unpack(thing), frozenset()) for thing in things]
    return hashlib.sha256(repr(description).encode()).hexdigest()[:8]


def _describe(thing: Any, seen: frozenset[int]) -> Any:
    """Nested lists of plain values, whose ``repr`` holds no memory address."""
    if id(thing) in seen:
        return "itself"
    match thing:
        case None | str() | bytes() | int() | float() | PurePath() | np.generic():
            return thing
        case frozenset():
            return sorted(map(repr, thing))
        case np.ndarray() if not thing.dtype.hasobject:
            return hashlib.sha256(thing.tobytes()).hexdigest()
        case type():
            return thing.__qualname__
    return [_describe(part, seen | {id(thing)}) for part in _parts(thing)]


def _parts(thing: Any) -> Iterable[Any]:
    match thing:
        case tuple() | list() | np.ndarray():
            return thing
        case dict():
            return thing.items()
        case CodeType():
            return thing.co_code, thing.co_names, thing.co_consts
        case FunctionType():
            constants = left_unchanged(outside_variables(thing), by=[thing])
            return thing.__code__, thing.__defaults__, thing.__kwdefaults__, constants
        case MethodType():
            return thing.__func__, _unpack(thing.__self__)
        case partial():
            bound = inspect.signature(thing.func).bind_partial(*thing.args, **thing.keywords)
            return thing.func, left_unchanged(bound.arguments, by=[thing.func])
    if fields := _pydantic_fields(thing):  # as of a LangChain model
        return type(thing), [getattr(thing, name) for name in fields]
    if isinstance(thing, Namespace) or is_dataclass(thing):
        return [_unpack(thing)]
    if hasattr(type(thing), "to_numpy"):  # a data frame
        return [thing.to_numpy()]
    return [type(thing)]


def _unpack(thing: object) -> Any:
    """An instance as its class, its ``__call__`` and its attributes; anything else as it is."""
    if inspect.isroutine(thing) or isinstance(thing, type | partial) or _pydantic_fields(thing):
        return thing
    if not hasattr(thing, "__dict__"):
        return type(thing) if is_dataclass(thing) else thing
    members = dict(inspect.getmembers_static(type(thing), inspect.isfunction))
    methods = [method for name, method in members.items() if not name.endswith("init__")]
    return type(thing), members.get("__call__"), left_unchanged(vars(thing), by=methods)


def _pydantic_fields(thing: object) -> list[str]:
    return list(getattr(type(thing), "__pydantic_fields__", ()))

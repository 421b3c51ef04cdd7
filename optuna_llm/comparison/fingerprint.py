"""Telling whether an objective, a sampler or a model is the one that an earlier run used."""

import dis
from functools import partial
import hashlib
import inspect
from pathlib import PurePath
from types import CodeType
from types import FunctionType
from types import MethodType
from typing import Any

import numpy as np


def fingerprint(*things: object) -> str:
    """A short hash that lasts from one process to the next, and from which no secret is read.

    A function counts by its code, the constants that it reads and the functions of its module
    that it calls. The lists, dicts and other objects that it reaches count by type alone, since
    they often change as it runs.
    """
    description = [_describe_with_attributes(thing, set()) for thing in things]
    return hashlib.sha256(repr(description).encode()).hexdigest()[:8]


def _describe_with_attributes(thing: object, seen: set[FunctionType]) -> Any:
    if inspect.isroutine(thing) or isinstance(thing, type | partial):
        return _describe(thing, seen)
    methods = [m for m in vars(type(thing)).values() if isinstance(m, FunctionType)]
    changing = {name for m in methods if m.__name__ != "__init__" for name in _stored(m.__code__)}
    attributes = getattr(thing, "__dict__", {})
    return (
        _describe(thing, seen),
        _describe(vars(type(thing)).get("__call__"), seen),
        {name: _describe(v, seen) for name, v in attributes.items() if name not in changing},
    )


def _describe(thing: object, seen: set[FunctionType]) -> Any:
    match thing:
        case None | str() | bytes() | int() | float() | PurePath() | np.generic():
            return thing
        case tuple():
            return [_describe(item, seen) for item in thing]
        case frozenset():
            return sorted(repr(_describe(item, seen)) for item in thing)
        case np.ndarray() if not thing.dtype.hasobject:
            return hashlib.sha256(thing.tobytes()).hexdigest()
        case partial():
            return _describe((thing.func, thing.args, *thing.keywords.items()), seen)
        case MethodType():
            return _describe(thing.__func__, seen), _describe_with_attributes(thing.__self__, seen)
        case FunctionType() if thing not in seen:
            return _describe_function(thing, seen | {thing})
        case CodeType():
            return thing.co_code, thing.co_names, _describe(thing.co_consts, seen)
        case type():
            return thing.__qualname__
    return type(thing).__qualname__


def _describe_function(function: FunctionType, seen: set[FunctionType]) -> Any:
    code = function.__code__
    loaded = [step.argval for step in _instructions(code) if step.opname == "LOAD_GLOBAL"]
    read = {name: function.__globals__.get(name) for name in loaded}
    read = {name: value for name, value in read.items() if not _is_imported(value, function)}
    read |= inspect.getclosurevars(function).nonlocals
    constants = [(name, value) for name, value in read.items() if name not in _stored(code)]
    defaults = (function.__defaults__, *(function.__kwdefaults__ or {}).items())
    return _describe((code, defaults, *constants), seen)


def _is_imported(value: object, user: FunctionType) -> bool:
    return isinstance(value, FunctionType) and value.__globals__ is not user.__globals__


def _stored(code: CodeType) -> set[str]:
    """The outer names and attributes that the code assigns to, such as a count of calls."""
    stores = ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR")
    return {step.argval for step in _instructions(code) if step.opname in stores}


def _instructions(code: CodeType) -> list[dis.Instruction]:
    nested = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return [*dis.get_instructions(code), *(step for c in nested for step in _instructions(c))]

"""Which outside variables a function reads, and which of them it changes.

This goes by bytecode, because a function typed at a prompt has no source to read, and a lambda's
source is its whole line.
"""

from collections.abc import Iterable
from collections.abc import Iterator
from collections.abc import Mapping
from contextlib import suppress
import dis
import inspect
from types import CodeType
from types import FunctionType
from typing import Any

_ASSIGNMENTS = ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR")
_MUTATORS = ("append", "clear", "extend", "insert", "pop", "remove", "setdefault", "update")


def outside_variables(function: FunctionType) -> dict[str, Any]:
    """The globals that a function reads, less other modules' functions, and its closure."""
    scope, code = function.__globals__, function.__code__
    names = [step.argval for step in _instructions(code) if step.opname == "LOAD_GLOBAL"]
    variables = {n: scope[n] for n in names if n in scope and not _is_imported(scope[n], scope)}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The enclosing function has not assigned it.
            variables[name] = cell.cell_contents
    return variables


def left_unchanged(variables: Mapping[str, Any], by: Iterable[object]) -> dict[str, Any]:
    """Without what the functions assign to, and the lists and dicts on a line that mutates."""
    steps = [step for f in by if inspect.isfunction(f) for step in _instructions(f.__code__)]
    assigned = {step.argval for step in steps if step.opname in _ASSIGNMENTS}
    mutating_lines = {_line(step) for step in steps if _mutates(step)}
    mutated = [step.argval for step in steps if _line(step) in mutating_lines]
    return {
        name: value
        for name, value in variables.items()
        if name not in assigned and not (name in mutated and isinstance(value, list | dict))
    }


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Including those of nested functions and comprehensions."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _is_imported(value: object, scope: dict[str, Any]) -> bool:
    return isinstance(value, FunctionType) and value.__globals__ is not scope


def _mutates(step: dis.Instruction) -> bool:
    return step.opname == "STORE_SUBSCR" or step.argval in _MUTATORS


def _line(step: dis.Instruction) -> int | None:
    return step.positions.lineno if step.positions else None

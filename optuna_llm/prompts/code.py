"""Finding the source that the user lets the model read."""

from collections.abc import Iterator
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
import inspect
import json
import os
from pathlib import Path
import textwrap
from typing import Any

from optuna_llm.prompts.code_barrier import screen

MAX_CODE = 20_000  # characters, or some 6,000 tokens in every prompt


class Code(str):
    """Source that has been read and screened. A pickle carries it to workers without the files."""


def read_code(code: object) -> Code:
    """The screened source of a function, class, module, path or text, or of a list of them."""
    if isinstance(code, Code):
        return code
    items = code if isinstance(code, Sequence) and not isinstance(code, str) else [code]
    found = (source for item in items if item is not None for source in _sources(item))
    sources = list(dict.fromkeys(textwrap.dedent(source).strip() for source in found))
    if (size := sum(map(len, sources))) > MAX_CODE:
        raise ValueError(
            f"`code` has {size:,} characters and the limit is {MAX_CODE:,}, as it is in every "
            "prompt. List only the functions that use the parameters: code=[objective, train]."
        )
    return Code("\n\n".join(map(screen, sources)))


def _sources(item: Any) -> Iterator[str]:
    if isinstance(item, str) and "\n" in item:
        yield item
    elif isinstance(item, str | os.PathLike):
        yield _read_file(Path(item).expanduser())
    elif isinstance(item, partial):
        yield from _sources(item.func)
        yield _describe_arguments(item)
    elif inspect.isclass(item):
        yield _read_class(item)
    elif inspect.ismodule(item):
        yield _read_source(item)
    elif inspect.isroutine(function := inspect.unwrap(item)):
        yield _read_source(function)
        for wrapped in _wrapped_by(function):
            yield _read_source(wrapped)
    elif callable(item):
        yield _read_class(type(item))
    else:
        raise TypeError(
            "`code` takes a function, or a list of functions, classes and paths. "
            f"Got a {type(item).__name__}."
        )


def _read_source(item: Any) -> str:
    try:
        return inspect.getsource(item)
    except (OSError, TypeError):
        raise ValueError(
            f"`code` finds no source for {getattr(item, '__name__', 'an item')}, which is "
            "built in, or was typed at a prompt. Define it in a file or a notebook cell, or pass "
            "its source as text."
        ) from None


def _read_class(kind: type) -> str:
    with suppress(ValueError):
        return _read_source(kind)
    # Python can find the methods of a class from a notebook cell, but not the class.
    methods = []
    for method in filter(inspect.isroutine, vars(kind).values()):
        if inspect.unwrap(method).__module__ == kind.__module__:
            with suppress(ValueError):
                methods.append(_read_source(method))
    return f"class {kind.__name__}:\n" + "\n".join(methods) if methods else _read_source(kind)


def _read_file(path: Path) -> str:
    try:
        text = path.read_text("utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise ValueError(f"`code` cannot read {str(path)!r} as a text file: {error}") from None
    if path.suffix != ".ipynb":
        return text
    # Never the outputs, which hold results and data.
    cells = (cell for cell in json.loads(text)["cells"] if cell["cell_type"] == "code")
    return "\n\n".join("".join(cell["source"]) for cell in cells)


def _wrapped_by(function: Any) -> list[Any]:
    """What a lambda calls in its own module, or a decorator hides without ``functools.wraps``."""
    if not inspect.isfunction(function):
        return []
    enclosed = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not assigned yet
            enclosed.append(cell.cell_contents)
    is_lambda = function.__name__ == "<lambda>"
    named = map(function.__globals__.get, function.__code__.co_names if is_lambda else ())
    functions = [f for f in (*enclosed, *named) if inspect.isfunction(f)]
    if is_lambda:
        return [f for f in functions if f.__module__ == function.__module__]
    return [f for f in functions if _is_decorated(f)]


def _is_decorated(function: Any) -> bool:
    with suppress(ValueError):
        return _read_source(function).lstrip().startswith("@")
    return False


def _describe_arguments(function: partial[Any]) -> str:
    """Settings such as ``epochs=10``, and never data."""
    names = inspect.signature(function.func).parameters
    lines = ["# It is called with:"]
    for name, value in (dict(zip(names, function.args, strict=False)) | function.keywords).items():
        is_setting = isinstance(value, int | float | str | None) and len(repr(value)) <= 80
        lines.append(f"{name} = {repr(value) if is_setting else '...'}")
    return "\n".join(lines)

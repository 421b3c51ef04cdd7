"""Finding the objective that a command line names."""

import ast
from contextlib import suppress
import importlib.util
import inspect
import linecache
from pathlib import Path
import re
import sys
from types import ModuleType
from typing import Any
from unittest.mock import patch

import optuna

from optuna_llm.comparison.entry import Direction
from optuna_llm.comparison.running import Objective
from optuna_llm.comparison.running import quiet_optuna

_DIRECTIONS: dict[str, Direction] = {
    "": "minimize",
    "'minimize'": "minimize",
    "MINIMIZE": "minimize",
    "'maximize'": "maximize",
    "MAXIMIZE": "maximize",
}


class _OwnStudyStarts(BaseException):
    """Ends an import at the point where the script would run its own trials."""


def load_objective(target: str) -> tuple[Objective, set[Direction | None]]:
    """The function at ``file.py:function`` or ``module:function``.

    Also gives the directions of the script's own studies, with ``None`` for any that is unclear.
    """
    source, _, name = target.rpartition(":")
    if not source or not name.isidentifier():
        raise ValueError(f"Name the function as well, as in {target.rstrip(':')}:objective")
    module = _find_module(source)
    try:
        direction = _execute_until_own_study(module)
    except Exception as error:
        raise ImportError(f"Importing {source} raised {error!r}. Mend that first.") from error
    objective = getattr(module, name, None)
    if not callable(objective):
        functions = inspect.getmembers(module, inspect.isfunction)
        own = [f"{source}:{n}" for n, f in functions if f.__module__ == module.__name__]
        hint = f"Try {' or '.join(own)}" if own else "Define it at the top level, above any study."
        raise ValueError(f"{source} has no function named {name!r}. {hint}")
    return objective, {direction} if direction else _written_directions(module, name)


def _written_directions(module: ModuleType, name: str) -> set[Direction | None]:
    """Most scripts make their study under ``if __name__ == "__main__"``, which is not run."""
    tree = ast.parse("".join(linecache.getlines(module.__file__ or "")))
    directions = {_direction(call) for call in _calls(tree, "create_study")}
    tuned = [ast.unparse(first) for call in _calls(tree, "optimize") for first in call.args[:1]]
    if "maximize" in directions and set(tuned) - {name}:  # That may be for another function.
        directions.add(None)
    return directions


def _calls(tree: ast.AST, function: str) -> list[ast.Call]:
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    return [call for call in calls if ast.unparse(call.func).split(".")[-1] == function]


def _direction(create_study: ast.Call) -> Direction | None:
    # A keyword without a name is `**options`, which may hold anything.
    given = [k.value for k in create_study.keywords if k.arg in ("direction", "directions", None)]
    written = "".join(map(ast.unparse, given)).strip("[]")
    return _DIRECTIONS.get(re.sub(r"^[\w.]*StudyDirection\.", "", written))


def _find_module(source: str) -> ModuleType:
    # As under `python file.py` or `python -m module`, the modules beside it can be imported.
    spec = None
    if source.endswith(".py"):
        path = Path(source).resolve()
        sys.path.insert(0, str(path.parent))
        if path.is_file():
            spec = importlib.util.spec_from_file_location(path.stem, path)
    else:
        sys.path.insert(0, str(Path.cwd()))
        with suppress(ImportError):
            spec = importlib.util.find_spec(source)
    if spec is None:
        raise ValueError(f"Cannot find {source}. Type path/to/file.py:function or module:function")
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(spec.name, module)
    return module


def _execute_until_own_study(module: ModuleType) -> Direction | None:
    """Many scripts optimise on import, which would cost trials and write to their storage."""
    direction: Direction | None = None
    create_study = optuna.create_study

    def create_in_memory(**options: Any) -> optuna.Study:
        nonlocal direction
        options["storage"] = None
        study = create_study(**options)
        direction = "maximize" if study.directions[0].name == "MAXIMIZE" else "minimize"
        return study

    assert module.__spec__ is not None
    assert module.__spec__.loader is not None
    with (
        patch("optuna.create_study", create_in_memory),
        patch("optuna.study.create_study", create_in_memory),
        patch("optuna.delete_study"),
        patch("optuna.Study.optimize", side_effect=_OwnStudyStarts),
        patch("optuna.Study.ask", side_effect=_OwnStudyStarts),
        patch("sys.argv", [module.__name__]),  # the script's own parser must not see ours
        quiet_optuna(),
        suppress(_OwnStudyStarts),
    ):
        module.__spec__.loader.exec_module(module)
    return direction

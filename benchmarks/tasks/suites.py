"""Find the families of tasks and gather them into suites.

A module in `families/` names the suites it belongs to in `SUITES`, and gives its tasks from
`load(data_dir)`.
"""

import importlib
from pathlib import Path
import pkgutil

from benchmarks.tasks import families
from benchmarks.tasks.task import Task

_FAMILIES = [
    importlib.import_module(f"{families.__name__}.{module.name}")
    for module in pkgutil.iter_modules(families.__path__)
]

SUITES: tuple[str, ...] = tuple(sorted({name for family in _FAMILIES for name in family.SUITES}))


def load_suite(name: str, data_dir: Path | None = None) -> list[Task]:
    """The suite's tasks. Data is read from `data_dir` if given, and otherwise downloaded."""
    if name not in SUITES:
        raise ValueError(f"The suite must be one of {', '.join(SUITES)}, but got {name!r}.")
    return [
        task for family in _FAMILIES if name in family.SUITES for task in family.load(data_dir)
    ]

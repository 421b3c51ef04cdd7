"""The user's script, which the command imports for its objective."""

from collections.abc import Iterator
from collections.abc import Sequence
from contextlib import contextmanager
import importlib.util
import inspect
from pathlib import Path
import sys
from types import ModuleType

from optuna_llm.comparison.running import Objective
from optuna_llm.comparison.source import Source
from optuna_llm.comparison.source import module_files
from optuna_llm.study.failure import describe


class Script:
    """The file behind ``file.py:function`` or ``module:function``. Only :meth:`load` runs it.

    Raises:
        ValueError: There is no such file, or importing it would start, load or delete a study.
    """

    def __init__(self, target: str) -> None:
        self._location, _, self.function = target.rpartition(":")
        if not self._location or not self.function.isidentifier():
            raise ValueError(f"Name the function as well, as in {target.rstrip(':')}:objective")
        self._is_file = self._location.endswith(".py")
        # As under `python file.py` or `python -m module`, the modules beside it can be imported.
        folder = Path(self._location).resolve().parent if self._is_file else Path.cwd()
        sys.path.insert(0, str(folder))
        files = [Path(self._location).resolve()] if self._is_file else _find_files(self._location)
        if not files or not files[-1].is_file():
            raise ValueError(
                f"Cannot find {self._location}. Type path/to/file.py:function or module:function"
            )
        self._path = files[-1]
        self.source = Source(files, folder)
        self.source.check_import_is_safe()

    @contextmanager
    def arguments(self, arguments: Sequence[str]) -> Iterator[None]:
        """Let the script's own parser see these arguments, and not the command's."""
        ours, sys.argv = sys.argv, [str(self._path), *arguments]
        try:
            yield
        finally:
            sys.argv = ours

    def load(self) -> Objective:
        try:
            module = self._import()
        except SystemExit as error:
            raise ImportError(
                f"{self._location} exited as it was imported. "
                "If it needs arguments of its own, give them last, after --"
            ) from error
        except Exception as error:
            hint = "Mend that first."
            if self._is_file and "relative import" in str(error):
                package = self._path.parent.name
                hint = (
                    f"From the folder above, name it {package}.{self._path.stem}:{self.function}"
                )
            message = f"Importing {self._location} raised {describe(error)}. {hint}"
            raise ImportError(message) from error
        objective: Objective | None = getattr(module, self.function, None)
        if not callable(objective):
            hint = self._suggest_functions(module)
            raise ValueError(f"{self._location} has no function named {self.function!r}. {hint}")
        self._check_takes_a_trial(objective)
        return objective

    def _check_takes_a_trial(self, objective: Objective) -> None:
        try:
            inspect.signature(objective).bind("trial")
            is_fit = not inspect.isclass(objective)
        except TypeError:
            is_fit = False
        if not is_fit:
            raise ValueError(
                f"{self.function} is not a function of the trial alone. At the top level of "
                f"{self._location}, define one that supplies the rest, and name that one."
            )

    def _import(self) -> ModuleType:
        if not self._is_file:
            return importlib.import_module(self._location)
        spec = importlib.util.spec_from_file_location(self._path.stem, self._path)
        assert spec is not None
        assert spec.loader is not None
        module = importlib.util.module_from_spec(spec)
        sys.modules.setdefault(spec.name, module)
        spec.loader.exec_module(module)
        return module

    def _suggest_functions(self, module: ModuleType) -> str:
        targets = [
            f"{self._location}:{name}"
            for name, function in inspect.getmembers(module, inspect.isfunction)
            if function.__module__ == module.__name__ and function.__code__.co_argcount == 1
        ]
        if targets:
            return f"Try {' or '.join(targets)}"
        return "Define it at the top level, outside any function and above the main guard."


def _find_files(module: str) -> list[Path]:
    """A module's file after those of its packages, which ``find_spec(module)`` would run."""
    top, *inner = module.split(".")
    spec = importlib.util.find_spec(top) if top else None
    if spec is None:
        return []
    if spec.submodule_search_locations is None:
        return [Path(spec.origin)] if spec.origin and not inner else []
    folders = [Path(location).parent for location in spec.submodule_search_locations]
    files = [file for folder in folders for file in module_files(folder, module)]
    is_found = files and module.split(".")[-1] in (files[-1].stem, files[-1].parent.name)
    return files if is_found else []

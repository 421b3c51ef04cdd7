"""What a script does with studies, read from its text without running any of it."""

import ast
from collections import defaultdict
from collections.abc import Iterable
from collections.abc import Iterator
from pathlib import Path
import re

from optuna.pruners import BasePruner

from optuna_llm.comparison.pruners import parse_pruner
from optuna_llm.comparison.studies import Direction

_STUDY_CALLS = {
    "create_study",
    "load_study",
    "copy_study",
    "delete_study",
    "enqueue_trial",
    "add_trial",
    "add_trials",
    "OptunaSearchCV",
}
_DOTTED_STUDY_CALL = re.compile(r"optuna\.(study\.)?Study|optuna_llm\.(comparison\.)?compare")
_TUNING_WORDS = re.compile(r"study|objective|trial|timeout", re.IGNORECASE)
_MAIN_GUARD = re.compile(r"(__name__ == '__main__'|'__main__' == __name__)( and .*)?")
_DIRECTION = re.compile(r"(?:'|[\w.]*StudyDirection\.)(minimize|maximize)'?", re.IGNORECASE)

_Function = ast.FunctionDef | ast.AsyncFunctionDef


class Source:
    """A script with the modules of its own folder that it imports.

    Args:
        files: The script's file, after those of any packages that it is in.
        folder: Where its own modules are.
    """

    def __init__(self, files: list[Path], folder: Path) -> None:
        self._script = files[-1]
        self._folder = folder
        self._trees: dict[Path, ast.Module] = {}
        self._aliases: dict[str, str] = {}
        self._definitions: dict[str, list[tuple[Path, _Function]]] = defaultdict(list)
        self._files = files
        for path in files:
            self._read(path)

    def check_import_is_safe(self) -> None:
        seen: set[ast.AST] = set()
        for path in self._files:
            for statement in self._trees[path].body:
                if found := self._find_study_call(path, [statement], seen):
                    raise ValueError(_refusal(path, statement, *found))

    def read_directions(self, function: str) -> tuple[Direction, ...]:
        calls = self._study_calls()
        directions = {_directions(arguments) for arguments in self._create_study_arguments()}
        for call in calls:
            name = self._name(call)
            if name in ("load_study", "Study") or (
                name == "optimize" and not _optimizes(call, function)
            ):
                directions.add(None)
        direction = directions.pop() if len(directions) == 1 else None
        if direction is None:
            raise ValueError(
                f"{self._script.name} does not show beyond doubt whether {function} is minimized "
                "or maximized. Give --direction minimize or --direction maximize."
            )
        return direction

    def read_pruner(self) -> BasePruner | None:
        """The pruner of the script's own study; ``None`` for Optuna's default."""
        given = [arguments.get("pruner") for arguments in self._create_study_arguments()]
        written = {"None" if node is None else ast.unparse(node) for node in given}
        if written <= {"None"}:
            return None
        try:
            (only,) = written
            return parse_pruner(only)
        except ValueError:
            raise ValueError(
                f"{self._script.name} does not show beyond doubt which pruner to use. Give one, "
                'as in --pruner median, --pruner none or --pruner "HyperbandPruner(1, 30)".'
            ) from None

    def _study_calls(self) -> list[ast.Call]:
        nodes = ast.walk(self._trees[self._script])
        return [node for node in nodes if isinstance(node, ast.Call) and self._uses_study(node)]

    def _create_study_arguments(self) -> list[dict[str | None, ast.expr]]:
        """The keywords of each such call. That of ``**options`` is ``None``."""
        tree = self._trees[self._script]
        return [
            {keyword.arg: _value(keyword.value, tree) for keyword in call.keywords}
            for call in self._study_calls()
            if self._name(call) == "create_study"
        ]

    def _read(self, path: Path) -> None:
        if path in self._trees:
            return
        try:
            tree = ast.parse(path.read_bytes(), path.name)
        except SyntaxError:  # Python reports it better, should the import get that far.
            tree = ast.Module([], [])
        self._trees[path] = tree
        for node in ast.walk(tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                self._note_aliases(node)
                for imported in self._imported_files(path, node):
                    self._read(imported)
            elif isinstance(node, ast.Module | ast.If | ast.Try | ast.ClassDef):
                self._note_definitions(path, node)

    def _note_aliases(self, node: ast.Import | ast.ImportFrom) -> None:
        prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) and node.module else ""
        for alias in node.names:
            self._aliases[alias.asname or alias.name] = prefix + alias.name

    def _note_definitions(self, path: Path, parent: ast.AST) -> None:
        """File each function under the names by which a call reaches it."""
        for node in ast.iter_child_nodes(parent):
            if not isinstance(node, _Function):
                continue
            if not isinstance(parent, ast.ClassDef):
                names = [node.name, f"{path.stem}.{node.name}", f"{path.parent.name}.{node.name}"]
                # A function under `@app.command()` runs when `app()` is called.
                names += [ast.unparse(d).split(".")[0] for d in node.decorator_list]
            elif node.name in ("__init__", "__post_init__"):
                names = [parent.name, f"{path.stem}.{parent.name}"]
            else:
                names = [f".{node.name}"]
            for name in names:
                self._definitions[name].append((path, node))

    def _imported_files(self, path: Path, node: ast.Import | ast.ImportFrom) -> list[Path]:
        folder, modules = self._folder, [alias.name for alias in node.names]
        if isinstance(node, ast.ImportFrom):
            modules = [f"{node.module or ''}.{name}".lstrip(".") for name in modules]
            if 0 < node.level <= len(path.parents):
                folder = path.parents[node.level - 1]
        return [file for module in modules for file in module_files(folder, module)]

    def _find_study_call(
        self, path: Path, code: Iterable[ast.AST], seen: set[ast.AST]
    ) -> tuple[Path, ast.Call] | None:
        """The first use of a study by this code, or by what it imports and calls."""
        for node in _executed(code):
            if isinstance(node, ast.Call) and self._uses_study(node):
                return path, node
            for inner_path, inner in self._reached_from(path, node):
                if inner not in seen:
                    seen.add(inner)
                    if found := self._find_study_call(inner_path, inner.body, seen):
                        return found
        return None

    def _reached_from(
        self, path: Path, node: ast.AST
    ) -> Iterator[tuple[Path, ast.Module | _Function]]:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for file in self._imported_files(path, node):
                yield file, self._trees[file]
        elif isinstance(node, ast.Call) and self._name(node) != "partial":
            # A function that is handed over, as in `typer.run(main)`, is taken to be called.
            for callee in [node.func, *node.args, *(keyword.value for keyword in node.keywords)]:
                if isinstance(callee, ast.Name | ast.Attribute):
                    parts = self._resolve(callee).split(".")
                    yield from self._definitions[".".join(parts[-2:])]
                    if isinstance(callee, ast.Attribute):
                        yield from self._definitions[f".{callee.attr}"]
                    else:
                        yield from self._definitions[callee.id]

    def _uses_study(self, call: ast.Call) -> bool:
        name = self._name(call)
        if name == "optimize":  # Other libraries have one too.
            is_method = isinstance(call.func, ast.Attribute)
            return is_method and bool(_TUNING_WORDS.search(ast.unparse(call)))
        return name in _STUDY_CALLS or bool(_DOTTED_STUDY_CALL.fullmatch(self._resolve(call.func)))

    def _resolve(self, expression: ast.expr) -> str:
        """The dotted name, as it was before any ``import ... as``."""
        first, dot, rest = ast.unparse(expression).partition(".")
        return self._aliases.get(first, first) + dot + rest

    def _name(self, call: ast.Call) -> str:
        return self._resolve(call.func).rpartition(".")[2]


def module_files(folder: Path, module: str) -> list[Path]:
    """The files in a folder that importing a dotted name would run, outermost first."""
    candidates = []
    for part in module.split("."):
        folder /= part
        candidates += [folder / "__init__.py", folder.parent / f"{part}.py"]
    return [path for path in candidates if path.is_file()]


def _executed(code: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The nodes that run with this code: not the bodies of functions, nor of the main guard."""
    for node in code:
        yield node
        if isinstance(node, _Function):
            yield from _executed([*node.decorator_list, node.args])
        elif isinstance(node, ast.If) and _MAIN_GUARD.fullmatch(ast.unparse(node.test)):
            yield from _executed(node.orelse)
        else:
            yield from _executed(ast.iter_child_nodes(node))


def _value(expression: ast.expr, tree: ast.Module) -> ast.expr:
    """For a variable that is set once and read once, what it is set to."""
    if not isinstance(expression, ast.Name):
        return expression
    # Any other mention might change it: as a variable, a parameter or an import.
    mentions = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.Name | ast.arg | ast.alias)
        and expression.id in (getattr(node, field) for field in node._fields)
    ]
    for node in ast.walk(tree):
        match node:
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                if set(mentions) == {expression, target}:
                    return value
    return expression


def _directions(arguments: dict[str | None, ast.expr]) -> tuple[Direction, ...] | None:
    given = arguments.get("direction") or arguments.get("directions")
    if given is None:
        # A stored study keeps its own direction, and `**options` may hold any.
        return None if arguments.keys() & {"load_if_exists", None} else ("minimize",)
    directions: list[Direction] = []
    for item in given.elts if isinstance(given, ast.List | ast.Tuple) else [given]:
        written = _DIRECTION.fullmatch(ast.unparse(item))
        if not written:
            return None
        directions.append("maximize" if written[1].lower() == "maximize" else "minimize")
    return tuple(directions)


def _optimizes(optimize: ast.Call, function: str) -> bool:
    """Whether the study is given this very function, and not, say, its negative."""
    given = [*optimize.args, *(k.value for k in optimize.keywords if k.arg == "func")]
    return bool(given) and ast.unparse(given[0]) == function


def _refusal(path: Path, statement: ast.stmt, call_path: Path, call: ast.Call) -> str:
    what = f"{ast.unparse(call.func)}() at {call_path.name}:{call.lineno}"
    if isinstance(statement, ast.Import | ast.ImportFrom):
        lines = f"the lines of {call_path.name} that lead to it"
    else:
        lines = f"line {statement.lineno} and what depends on it"
    return (
        f"Importing {path.name} would run {what}, which may change your own studies, so nothing "
        f'was run. Indent {lines} under this line:\n\n    if __name__ == "__main__":'
    )

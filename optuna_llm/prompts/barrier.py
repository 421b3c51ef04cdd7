"""The information barrier (Greedy Is a Strong Default, section 2.7): no test metric gets through.

When in doubt it withholds. The user hears which attrs it caught, and can name them to let them by.
"""

from collections.abc import Collection
from collections.abc import Iterator
from collections.abc import Mapping
from contextlib import suppress
from itertools import chain
from itertools import islice
import json
import math
import re
from typing import Any

import numpy as np

from optuna_llm import credentials

_MAX_DEPTH = 6
_MAX_ITEMS = 100

# A word of its own, or glued to one that goes with it: "acctest" and "testauc", not "backtest".
_TEST_SET = re.compile(
    r"""
    \b(x|y|n|on|is|my|best|final|last|mean|avg|std|min|max|top|eval|pred|blind|private|public
        |train|val|valid|acc|accuracy|loss|score|metric|result|err|error|roc|auc|auroc|ap|map|nll
        |r?mse|mae|mape|mcc|iou|dice|bleu|ppl|wer|precision|recall){0,3}
      (test(?!ament|at[eo]r?\b|[ei]s\b|i[cf]|imon|oster|y\b)|(hold|held)\ ?out(?!lier|put))
    | \b(te|tst|oos|out\ of\ sample|leaderboards?)\b
    """,
    re.VERBOSE,
)
_OTHER_SET = re.compile(r"\b(train|training|val|valid|validation|dev|cv|oof)\b")
_ANY_SET = re.compile(r"\b(set|split|data|dataset)\b")
_FOLD_SCORE = re.compile(r"(split\d{1,9}|mean|std|rank)_test_(\w+)")
_TRACEBACK_FRAME = re.compile(r'^ {0,40}File ".{0,999}\n( {4}.{0,999}\n){0,99}', re.MULTILINE)

_WITHHELD = object()


def names_test_set(text: str) -> bool:
    # Split by case, "TeSt" would be two words; unsplit, "finalTestAUC" might be missed.
    spellings = credentials.words(text), credentials.words(text.casefold())
    return any(map(_TEST_SET.search, spellings))


class Barrier:
    """Copies attrs without their test metrics and credentials, and notes what it left out."""

    def __init__(self, secrets: Collection[str], *, allow_test_sets: bool = False) -> None:
        self._allow_test_sets = allow_test_sets
        self._redact = credentials.redactor(secrets)
        self.withheld: set[str] = set()

    def filter(self, attrs: Mapping[Any, Any]) -> dict[str, Any]:
        # A label such as split="test" may speak for any attr beside it.
        is_suspect = not self._allow_test_sets and any(map(_is_test_label, _texts(attrs)))
        return self._filter_entries(attrs, (), is_suspect)

    def _filter_entries(
        self, group: Mapping[Any, Any], path: tuple[str, ...], is_suspect: bool
    ) -> dict[str, Any]:
        """Of a suspect group, only the entries that are named after another set are kept."""
        kept = {}
        for key, value in islice(group.items(), _MAX_ITEMS):
            name, value = self._redact(str(key)), _plain(value)
            meaning = _rename_fold(name, group)
            is_secret = name != str(key) or credentials.is_credential(name, value)
            is_test = not self._allow_test_sets and names_test_set(meaning)
            if is_secret or is_test or (is_suspect and not _names_other_set(meaning)):
                self._withhold((*path, name))
            elif (value := self._filter_value(value, (*path, name))) is not _WITHHELD:
                kept[name] = value
        return kept

    def _filter_value(self, value: Any, path: tuple[str, ...]) -> Any:
        value = _plain(value)
        if value is None or isinstance(value, int | float):
            return value
        if len(path) > _MAX_DEPTH:
            return "..."
        if not self._allow_test_sets and any(map(names_test_set, _texts(value))):
            return self._withhold(path)
        if not isinstance(value, Mapping | list | tuple | set):
            return self._filter_text(str(value), path)
        if _is_labelled_credential(value):
            return self._withhold(path)
        is_suspect = not self._allow_test_sets and any(map(names_test_set, _keys(value)))
        if isinstance(value, Mapping):
            return self._filter_entries(value, path, is_suspect)
        if is_suspect and not all(isinstance(item, Mapping) for item in value):
            return self._withhold(path)
        if all(isinstance(item, (int, float)) for item in value):
            return list(value)
        if all(isinstance(item, str) for item in value):  # the lines of a log
            return self._filter_text("\n".join(value), path)
        spaced = list(value)[:: -math.ceil(len(value) / _MAX_ITEMS)][::-1]
        if is_suspect:
            return [self._filter_entries(item, (*path, ""), is_suspect) for item in spaced]
        items = (self._filter_value(item, (*path, "")) for item in spaced)
        return [item for item in items if item is not _WITHHELD]

    def _filter_text(self, text: str, path: tuple[str, ...]) -> str:
        original = _TRACEBACK_FRAME.sub("", text)
        kept = self._redact(original)
        if kept != original:
            self._withhold(path)
        return kept

    def _withhold(self, path: tuple[str, ...]) -> object:
        self.withheld.add(".".join(filter(None, path)))
        return _WITHHELD


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _parts(value: Any) -> Iterator[Any]:
    """The value and all within it, at any depth, numbers apart. A group may hold itself."""
    waiting, seen = [value], {}
    while waiting:
        part = waiting.pop()
        if part is None or isinstance(part, int | float) or id(part) in seen:
            continue
        seen[id(part)] = part  # Kept alive, so that no other part gets its id.
        yield (part := _plain(part))
        if isinstance(part, Mapping | list | tuple | set):
            waiting.extend(part.values() if isinstance(part, Mapping) else part)


def _texts(value: Any) -> Iterator[str]:
    """Every text in a value, with the names of its flags, such as ``is_test``."""
    for part in _parts(value):
        if isinstance(part, Mapping):
            yield from (str(key) for key, item in part.items() if _plain(item) is True)
        elif not isinstance(part, list | tuple | set):
            yield _TRACEBACK_FRAME.sub("", str(part))


def _keys(value: Any) -> Iterator[str]:
    for part in _parts(value):
        if isinstance(part, Mapping):
            yield from (_rename_fold(str(key), part) for key in part)


def _rename_fold(name: str, siblings: Mapping[Any, Any]) -> str:
    """scikit-learn calls its validation folds "test"."""
    fold = _FOLD_SCORE.search(name)
    if fold and (fold[2] == "score" or name.replace(fold[1], "split0", 1) in siblings):
        return name.replace("_test_", "_validation_", 1)
    return name


def _names_other_set(name: str) -> bool:
    return _OTHER_SET.search(credentials.words(name)) is not None


def _is_test_label(text: str) -> bool:
    """True of "test", "data/test.csv" and "scored on the test set"; not of a stray sentence."""
    if not names_test_set(text):
        return False
    return len(text.split()) <= 4 or _ANY_SET.search(credentials.words(text)) is not None


def _is_labelled_credential(group: Collection[Any]) -> bool:
    """``["password", "x"]`` names it in a value."""
    items = _first_items(group)
    # Labels may stand apart, as the first row of a table or as one of its columns.
    parts = [_first_items(item) for item in items if isinstance(item, Mapping | list | tuple)]
    headers = [part for part in parts if all(isinstance(cell, str) for cell in part)]
    return any(
        isinstance(label, str) and label.isidentifier() and credentials.is_credential(label, 0)
        for label in chain(items, *headers)
    )


def _first_items(group: Collection[Any]) -> list[Any]:
    return list(islice(group.values() if isinstance(group, Mapping) else group, _MAX_ITEMS))

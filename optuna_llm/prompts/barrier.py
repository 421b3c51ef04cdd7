"""The information barrier (Greedy Is a Strong Default, section 2.7): no test metric gets through.

When in doubt it withholds. The user hears which attrs it caught, and can name them to let them by.
"""

from collections.abc import Collection
from collections.abc import Mapping
from contextlib import suppress
from itertools import chain
from itertools import islice
from itertools import takewhile
import json
import math
import re
from typing import Any

import numpy as np

from optuna_llm import credentials

_MAX_DEPTH = 6
_MAX_ITEMS = 100

_TEST_SET = re.compile(r"test|(hold|held) ?out|\b(te|tst|oos)\b|out of sample|leaderboard")
_INNOCENT = re.compile(
    r"\b(la|fas|grea|shor|ligh|brigh|sof|smar|stric|tigh|hot|fit|flat|con|pro|at|py|unit)test\w*"
)
_FOLD_SCORE = re.compile(r"(split\d+|mean|std|rank)_test_(\w+)")
_TRACEBACK_FRAME = re.compile(r'^ *File ".*\n( {4}.*\n)*', re.MULTILINE)

_WITHHELD = object()


class Barrier:
    """Copies attrs without their test metrics and credentials, and notes what it left out."""

    def __init__(self, *, allow_test_sets: bool = False) -> None:
        self._allow_test_sets = allow_test_sets
        self._redact = credentials.redactor()
        self.withheld: set[str] = set()

    def filter(self, attrs: Mapping[Any, Any], path: tuple[str, ...] = ()) -> dict[str, Any]:
        kept = {}
        for key, value in islice(attrs.items(), _MAX_ITEMS):
            name = self._redact(str(key))
            value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
            is_secret = name != str(key) or credentials.is_credential(name, value)
            if is_secret or self._is_test_key(name, attrs):
                self._withhold((*path, name))
            elif (value := self._filter_value(value, (*path, name))) is not _WITHHELD:
                kept[name] = value
        return kept

    def _filter_value(self, value: Any, path: tuple[str, ...]) -> Any:
        value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
        if value is None or isinstance(value, int | float):
            return value
        if len(path) > _MAX_DEPTH:
            return "..."
        if isinstance(value, str) and value.startswith(("{", "[")):
            with suppress(ValueError, RecursionError):
                value = json.loads(value)
        if not isinstance(value, Mapping | list | tuple | set):
            return self._filter_text(str(value), path)
        if self._is_labelled_secret(value):
            return self._withhold(path)
        if isinstance(value, Mapping):
            return self.filter(value, path)
        if all(isinstance(item, (int, float)) for item in value):
            return list(value)
        if all(isinstance(item, str) for item in value):  # the lines of a log
            return self._filter_text("\n".join(value), path)
        spaced = list(value)[:: -math.ceil(len(value) / _MAX_ITEMS)][::-1]
        items = (self._filter_value(item, (*path, "")) for item in spaced)
        return [item for item in items if item is not _WITHHELD]

    def _filter_text(self, text: str, path: tuple[str, ...]) -> Any:
        original = _TRACEBACK_FRAME.sub("", text)
        kept = self._redact(original)
        if self._names_test_set(kept):
            # A heading such as "Test results:" speaks for all the lines below it.
            lines = list(takewhile(lambda line: not self._names_test_set(line), kept.split("\n")))
            if not lines:
                return self._withhold(path)
            kept = "\n".join(lines)
        if kept != original:
            self._withhold(path)
        return kept

    def _is_labelled_secret(self, group: Collection[Any]) -> bool:
        """``{"split": "test", "auc": 0.9}`` and ``["password", "x"]`` name it in a value."""
        items = _first_items(group)
        # Labels may stand apart, as the first row of a table or as one of its columns.
        parts = [_first_items(item) for item in items if isinstance(item, Mapping | list | tuple)]
        headers = [part for part in parts if all(isinstance(cell, str) for cell in part)]
        return any(
            self._names_test_set(label)
            or (label.isidentifier() and credentials.is_credential(label, 0))
            for label in chain(items, *headers)
            if isinstance(label, str) and len(label) <= 40
        )

    def _is_test_key(self, name: str, siblings: Mapping[Any, Any]) -> bool:
        # scikit-learn calls its validation folds "test".
        fold = _FOLD_SCORE.search(name)
        if fold and (fold[2] == "score" or name.replace(fold[1], "split0", 1) in siblings):
            name = name.replace("_test_", "_", 1)
        return self._names_test_set(name)

    def _names_test_set(self, text: str) -> bool:
        if self._allow_test_sets:
            return False
        spelt = _INNOCENT.sub("", credentials.words(text))
        # Split by case, "TeSt" would be two words; unsplit, "bestEstimator" would hold "test".
        return (
            bool(_TEST_SET.search(spelt)) or "test" in credentials.words(text.casefold()).split()
        )

    def _withhold(self, path: tuple[str, ...]) -> object:
        self.withheld.add(".".join(filter(None, path)))
        return _WITHHELD


def _first_items(group: Collection[Any]) -> list[Any]:
    return list(islice(group.values() if isinstance(group, Mapping) else group, _MAX_ITEMS))

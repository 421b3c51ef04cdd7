"""Reading a study's trials, again and again."""

from itertools import zip_longest
from threading import Lock
from typing import Any

from optuna import Study
from optuna.trial import FrozenTrial

from optuna_llm.study import storage
from optuna_llm.study.observation import Observation
from optuna_llm.study.observation import sign


def observe(study: Study, trials: list[FrozenTrial] | None = None) -> list[Observation]:
    """The given trials, or all of the study's."""
    signs = [sign(direction) for direction in study.directions]
    return [Observation(trial, signs) for trial in trials or storage.read_trials(study)]


class History:
    """Like :func:`observe`, but what was worked out about a finished trial is kept.

    It is only a cache: a finished trial never changes, and is reused only while the storage
    returns the very same object.
    """

    def __init__(self) -> None:
        self._lock = Lock()
        self._source: object = None
        self._trials: list[Observation] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return History, ()

    def read(self, study: Study) -> list[Observation]:
        """Every trial as of now, by number."""
        with self._lock:  # or an older reading could replace a newer one
            stored = storage.read_trials(study)
            self._source = storage.identify(study)
            self._trials = [
                old if old and old.trial is new and old.is_finished else observe(study, [new])[0]
                for new, old in zip_longest(stored, self._trials[: len(stored)])
            ]
            return self._trials

    def recall(self, study: Study, number: int) -> list[Observation]:
        """The last reading if it reaches trial ``number``, which saves a database a query."""
        with self._lock:
            if self._source == storage.identify(study) and number < len(self._trials):
                return self._trials
        return self.read(study)

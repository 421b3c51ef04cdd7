"""Reading a study's trials, again and again."""

from itertools import takewhile
import operator
from threading import Lock

import numpy as np
from optuna import Study
from optuna.trial import FrozenTrial

from optuna_llm.numeric.domain import Array
from optuna_llm.space import Space
from optuna_llm.study import storage
from optuna_llm.study.observation import Observation


def observe(study: Study) -> list[Observation]:
    """Every trial as of now, in order."""
    return [Observation.of(study, trial) for trial in storage.read_trials(study)]


def find(trials: list[Observation], number: int) -> Observation:
    return next(trial for trial in reversed(trials) if trial.number == number)


class History:
    """A cache of what has been worked out about finished trials, which never change.

    It cannot go stale: a trial is reused only while the storage returns the very same object.
    """

    def __init__(self) -> None:
        self._lock = Lock()
        self._last: tuple[object, list[Observation]] = None, []
        self._inherited: tuple[object, int] = None, 0
        self._encoded: tuple[Space, list[Observation], Array] = Space({}), [], np.empty((0, 0))

    def read(self, study: Study) -> list[Observation]:
        """Every trial as of now, in order. One of them must be running."""
        with self._lock:  # or an older reading could replace a newer one
            stored, (_, known) = storage.read_trials(study), self._last
            finished = {id(old.trial): old for old in known if old.is_finished}
            n_inherited = self._count_inherited(study, stored)
            trials = [
                finished.get(id(new)) or Observation.of(study, new, new.number < n_inherited)
                for new in stored
            ]
            self._last = storage.identify(study), trials
            return trials

    def recall(self, study: Study, number: int) -> list[Observation]:
        """The last reading, if it reaches trial ``number``."""
        source, trials = self._last
        is_usable = source == storage.identify(study) and trials and number <= trials[-1].number
        return trials if is_usable else self.read(study)

    def read_others(self, study: Study, number: int) -> list[Observation]:
        """Like :meth:`read`, but trial ``number`` may be out of date. Quick for a lone worker."""
        trials = self.recall(study, number)
        if any(not t.is_finished and t.number != number for t in trials):
            return self.read(study)
        return self.read(study) if storage.has_trial(study, trials[-1].number + 1) else trials

    def _count_inherited(self, study: Study, stored: list[FrozenTrial]) -> int:
        # A deleted study's id may come back, but not with the same first trial.
        key = storage.identify(study), stored[0].datetime_start
        if key != self._inherited[0]:
            self._inherited = key, storage.count_inherited(study, stored)
        return self._inherited[1]

    def encode(self, space: Space, trials: list[Observation]) -> Array:
        """The trials' points. Those of the last call serve for as long as the two agree."""
        last_space, last_trials, last_points = self._encoded
        if list(space.items()) != list(last_space.items()):
            last_trials, last_points = [], space.encode([])
        n_known = sum(takewhile(bool, map(operator.is_, trials, last_trials)))
        new = space.encode([trial.params for trial in trials[n_known:]])
        points = np.concatenate([last_points[:n_known], new])
        self._encoded = space, trials, points
        return points

"""Everything that a decision rests on, read from the storage at one moment."""

from functools import cached_property
from typing import Any

import numpy as np
from optuna import Study

from optuna_llm.numeric import search
from optuna_llm.numeric.branches import Branches
from optuna_llm.numeric.data import SearchData
from optuna_llm.numeric.domain import Array
from optuna_llm.space import Configuration
from optuna_llm.space import Space
from optuna_llm.study import scores
from optuna_llm.study import storage
from optuna_llm.study.history import History
from optuna_llm.study.observation import Observation
from optuna_llm.study.search_data import encode_unchecked
from optuna_llm.study.search_data import gather


class Snapshot:
    """A study as one trial finds it.

    Attributes:
        current: The trial being decided.
        trials: All other trials that have started, by number.
        finished: Those that tried something and ended, in whatever state.
    """

    def __init__(
        self,
        study: Study,
        history: History,
        trials: list[Observation],
        current: Observation,
        space: Space,
        rng: np.random.Generator,
    ) -> None:
        self.study = study
        self.history = history
        self.current = current
        self.space = space
        self.rng = rng
        others = trials[: current.number] + trials[current.number + 1 :]
        self.trials = [t for t in others if t.has_started]
        self.finished = [t for t in others if t.is_finished and (t.params or t.artifacts)]

    def refreshed(self) -> "Snapshot":
        """This snapshot if no other worker can have written since, and else a new one."""
        trials = self.history.read_others(self.study, self.current.number)
        if len(trials) == len(self.trials) + 1 and all(t.is_finished for t in self.trials):
            return self
        return Snapshot(self.study, self.history, trials, self.current, self.space, self.rng)

    @cached_property
    def running(self) -> list[Observation]:
        return [t for t in self.trials if not t.is_finished and t.planned]

    @cached_property
    def consultations(self) -> list[Observation]:
        """The trials that called the model."""
        return [t for t in self.trials if t.calls]

    @cached_property
    def pinned(self) -> Configuration:
        """The parameters of the current trial that are not the sampler's to choose."""
        fixed = storage.read_partially_fixed(self.study) | self.current.fixed
        return {name: value for name, value in fixed.items() if name in self.space}

    @cached_property
    def ranked(self) -> list[Observation]:
        """The finished trials, best first."""
        order = np.lexsort([self._losses, np.array([t.violation for t in self.finished])])
        return [self.finished[i] for i in order.tolist()]

    @property
    def best(self) -> Observation | None:
        return self.ranked[0] if self.finished else None

    @cached_property
    def conditional(self) -> set[str]:
        """The parameters that some completed trial did without."""
        branches = {t.branch: t.params for t in self.finished if t.is_complete}.values()
        return {name for name in self.space if not all(name in params for params in branches)}

    @cached_property
    def has_artifacts(self) -> bool:
        return any(t.artifacts for t in (self.current, *self.finished[-5:]))

    @property
    def evidence(self) -> SearchData:
        return self._gathered[0]

    @property
    def branches(self) -> Branches:
        return self._gathered[1]

    def is_new(self, configuration: Configuration) -> bool:
        point = encode_unchecked(self.space, [configuration | self.pinned])
        return not search.repeats(point, self.evidence)[0]

    def would_repeat(
        self, params: Configuration | None = None, artifacts: dict[str, Any] | None = None
    ) -> bool:
        """Whether these choices, with those already made, would complete a copy of another trial.

        Parameters and artifacts are chosen one after the other, and only the last has to differ.
        """
        if params is not None and not self.has_artifacts:
            return not self.is_new(params)
        chosen = self.current.artifacts | (artifacts or {})
        if any(name not in chosen for t in self.finished[-5:] for name in t.artifacts):
            return False
        values = (params or self.current.planned).items()
        return any(t.artifacts == chosen and t.params.items() <= values for t in self.trials)

    @cached_property
    def _gathered(self) -> tuple[SearchData, Branches]:
        points = self.history.encode(self.space, self.finished)
        return gather(self.space, self.finished, points, self._losses, self.running, self.pinned)

    @cached_property
    def _losses(self) -> Array:
        return scores.scalar_losses(self.finished, self.rng)

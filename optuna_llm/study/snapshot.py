"""Everything that a decision rests on, as it was at one moment. It is plain data."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Self

import numpy as np

from optuna_llm.numeric.results import Results
from optuna_llm.space import Configuration
from optuna_llm.space import Space
from optuna_llm.study.observation import Observation

_LONGEST_CALL = timedelta(minutes=10)
_N_OUTLIVING = 16  # later trials that may finish while a trial is taken to be running
_N_OVERTAKING = 2  # later trials that may finish while a call is taken to be under way


@dataclass(frozen=True)
class Snapshot:
    """A study as one trial finds it."""

    space: Space
    current: Observation  # the trial being decided
    trials: list[Observation]  # all others that have started, in order
    pinned: Configuration  # the current trial's values that are not the sampler's to choose

    @classmethod
    def of(
        cls, space: Space, current: Observation, trials: list[Observation], fixed: Configuration
    ) -> Self:
        others = [t for t in trials if t.has_started and t.number != current.number]
        pinned = {name: value for name, value in (fixed | current.fixed).items() if name in space}
        return cls(space, current, others, pinned)

    @cached_property
    def finished(self) -> list[Observation]:
        """The trials that tried something and ended, in whatever state."""
        return [t for t in self.trials if t.is_finished and (t.params or t.artifacts)]

    @cached_property
    def running(self) -> list[Observation]:
        return [t for t in self.trials if not t.is_finished and t.planned]

    @cached_property
    def alive(self) -> list[Observation]:
        """The running trials, but for those that a killed worker must have left behind."""
        latest = self.finished[-_N_OUTLIVING:]
        oldest = latest[0].number if len(latest) == _N_OUTLIVING else -1
        return [t for t in self.running if t.number > oldest]

    @cached_property
    def consultations(self) -> list[Observation]:
        """The trials that called the model."""
        return [t for t in self.trials if t.calls]

    @cached_property
    def results(self) -> Results:
        return tabulate(self.finished, len(self.current.signs))

    @cached_property
    def ranked(self) -> list[Observation]:
        """The finished trials, best first."""
        return [self.finished[i] for i in self.results.ranking.tolist()]

    @property
    def best(self) -> Observation | None:
        return self.ranked[0] if self.finished else None

    @cached_property
    def branches(self) -> list[Configuration]:
        """A completed configuration for each set of parameters that were used together."""
        return list({t.branch: t.params for t in self.finished if t.is_complete}.values())

    @cached_property
    def conditional(self) -> set[str]:
        """The parameters that some completed trial did without."""
        return {name for name in self.space if not all(name in b for b in self.branches)}

    @cached_property
    def artifact_names(self) -> set[str]:
        return {name for t in (self.current, *self.finished[-5:]) for name in t.artifacts}

    def is_lost(self, trial: Observation) -> bool:
        """Whether a trial's call will not come back. Its worker may have been killed."""
        if trial.record or not trial.calls:
            return False
        now, start = self.current.trial.datetime_start, trial.trial.datetime_start
        is_overdue = bool(now and start and now - start > _LONGEST_CALL)
        latest = self.finished[-_N_OVERTAKING:]
        is_overtaken = sum(t.number > trial.number for t in latest) == _N_OVERTAKING
        return trial.is_finished or is_overdue or is_overtaken


def tabulate(trials: Sequence[Observation], n_objectives: int) -> Results:
    table = np.array([t.row for t in trials]).reshape(len(trials), n_objectives + 4)
    results = Results(table[:, :n_objectives], *table[:, n_objectives:].T)
    if pruned := np.flatnonzero(results.n_reports).tolist():
        # Steps may name instances of unlike difficulty, so reports count against a whole trial's.
        whole = next((t.trial.intermediate_values for t in trials if t.is_complete), {})
        usual = [whole.get(trials[index].last_step, 0) for index in pruned]
        results.last_reports[pruned] -= trials[0].signs[0] * np.nan_to_num(
            usual, posinf=0, neginf=0
        )
    return results

"""Everything that a decision rests on, read from the storage at one moment."""

from functools import cached_property

import numpy as np
from optuna import Study
from optuna.distributions import CategoricalDistribution
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial
from optuna.trial import TrialState

from optuna_llm.numeric import search
from optuna_llm.numeric.branches import Branches
from optuna_llm.numeric.domain import Array
from optuna_llm.numeric.evidence import Evidence
from optuna_llm.space import Configuration
from optuna_llm.space import Space
from optuna_llm.space import is_number
from optuna_llm.study import records
from optuna_llm.study import scores
from optuna_llm.study import storage
from optuna_llm.study.observation import Observation


def observe(study: Study, trials: list[FrozenTrial] | None = None) -> list[Observation]:
    """The given trials, or all of the study's."""
    signs = [-1 if d == StudyDirection.MAXIMIZE else 1 for d in study.directions]
    return [Observation(trial, signs) for trial in trials or storage.read_trials(study)]


class Snapshot:
    """A study as one trial finds it.

    Attributes:
        current: The trial being decided.
        trials: All other trials that have started, by number.
        finished: Those that tried something and ended, in whatever state.
    """

    def __init__(self, study: Study, trial: FrozenTrial, space: Space, seed: int) -> None:
        everyone = observe(study)
        self.study = study
        self.space = space
        # A preview's trial is not in the storage.
        self.current = (everyone[trial.number :] or observe(study, [trial]))[0]
        self.trials = [
            t for t in everyone if t is not self.current and t.state != TrialState.WAITING
        ]
        self.finished = [t for t in self.trials if t.is_finished and (t.params or t.artifacts)]
        # Seeding by trial number makes a resumed study continue as it would have.
        self.rng = np.random.default_rng([seed, trial.number, len(trial.params)])
        self._seed = seed

    def refreshed(self) -> "Snapshot":
        """This snapshot if no other worker can have written since, and else a new one."""
        is_alone = all(t.is_finished for t in self.trials)
        if is_alone and len(storage.read_trials(self.study)) == len(self.trials) + 1:
            return self
        snapshot = Snapshot(self.study, self.current.trial, self.space, self._seed)
        snapshot.rng = self.rng
        return snapshot

    @cached_property
    def running(self) -> list[Observation]:
        return [t for t in self.trials if not t.is_finished and t.planned]

    @cached_property
    def consultations(self) -> list[Observation]:
        """The trials that called the model."""
        key = records.CALL_KEY.format(0)
        return [t for t in self.trials if key in t.trial.system_attrs and t.calls]

    @cached_property
    def pinned(self) -> Configuration:
        """The parameters of the current trial that are not the sampler's to choose."""
        fixed = storage.read_partially_fixed(self.study) | self.current.fixed
        return {name: value for name, value in fixed.items() if name in self.space}

    @cached_property
    def ranked(self) -> list[Observation]:
        """The finished trials, best first."""
        order = np.lexsort([self._losses, np.array([t.violation for t in self.finished])])
        return [self.finished[i] for i in order]

    @cached_property
    def conditional(self) -> set[str]:
        """The parameters that some completed trial did without."""
        used = [t.params for t in self.finished if t.is_complete]
        return {name for name in self.space if not all(name in params for params in used)}

    @cached_property
    def has_artifacts(self) -> bool:
        return any(t.artifacts for t in (self.current, *self.finished[-5:]))

    @cached_property
    def branches(self) -> Branches:
        return Branches(self.space.domain, self._points[[t.is_complete for t in self.finished]])

    @cached_property
    def evidence(self) -> Evidence:
        points = self._points.copy()
        failed = [i for i, t in enumerate(self.finished) if t.state == TrialState.FAIL]
        points[failed] = self._whole([self.finished[i] for i in failed])
        for column in self.branches.added:
            points[np.isnan(points[:, column]), column] = 0.5
        # A clipped proposal gave its result too. Unless told so, the search would keep making it.
        clipped = {i: t.params | t.clipped for i, t in enumerate(self.finished) if t.clipped}
        rows = [*range(len(points)), *clipped]
        constraints = scores.largest_constraints(self.finished)
        return Evidence(
            domain=self.space.domain,
            points=np.concatenate([points, self.space.encode(list(clipped.values()))]),
            losses=self._losses[rows],
            constraints=None if constraints is None else constraints[rows],
            pending=self._whole(self.running),
            pinned=self._encode_unchecked([self.pinned])[0],
        )

    def is_new(self, configuration: Configuration) -> bool:
        point = self._encode_unchecked([configuration | self.pinned])
        return not search.repeats(point, self.evidence)[0]

    @cached_property
    def _points(self) -> Array:
        return self.space.encode([t.params for t in self.finished])

    @cached_property
    def _losses(self) -> Array:
        return scores.scalar_losses(self.finished, self.rng)

    def _whole(self, trials: list[Observation]) -> Array:
        """Complete the points of interrupted trials, which would else stand for whole regions."""
        if not trials:
            return np.empty((0, len(self.space)))
        drawn = self.space.encode([t.params for t in trials])
        planned = self._encode_unchecked([self.space.centre | t.planned for t in trials])
        return np.where(np.isnan(drawn), self.branches.view(planned), drawn)

    def _encode_unchecked(self, configurations: list[Configuration]) -> Array:
        """Optuna checks an enqueued value only when the objective asks for it."""
        numeric = {n for n, d in self.space.items() if not isinstance(d, CategoricalDistribution)}
        valid = [
            {name: value for name, value in c.items() if name not in numeric or is_number(value)}
            for c in configurations
        ]
        with np.errstate(invalid="ignore", divide="ignore"):
            return self.space.encode(valid)

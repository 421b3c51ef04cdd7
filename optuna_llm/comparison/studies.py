"""A comparison's studies: how they are found in a storage, and what their trials scored."""

from collections import defaultdict
from collections.abc import Container
from collections.abc import Mapping
from collections.abc import Sequence
from dataclasses import asdict
from dataclasses import dataclass
from dataclasses import field
from itertools import count
import math
from typing import Any
from typing import Literal
from typing import Self

import numpy as np
from optuna import Study
from optuna.storages import BaseStorage
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial

from optuna_llm.numeric.domain import Array
from optuna_llm.study.observation import Observation
from optuna_llm.study.observation import sign

Direction = Literal["minimize", "maximize"]

_KEY_ATTR = "compare:entry"
_LIMIT_ATTR = "compare:limit"
DISCARDED_ATTR = "compare:discarded"
STOPPED_ATTR = "compare:stopped"


@dataclass(frozen=True, kw_only=True)
class StudyKey:
    """A study's place in a comparison. The defaults stand for what version 0.1.0 did not store."""

    name: str  # of the comparison
    problem: str = ""  # Version 0.1.0 told comparisons of one name apart by this.
    label: str  # of the sampler
    settings: str  # a digest of the sampler's class, model, server and task
    seed: int
    model: str | None = field(default=None, compare=False)
    pruner: str = field(default="MedianPruner", compare=False)

    @classmethod
    def read(cls, user_attrs: Mapping[str, Any]) -> Self | None:
        """``None`` for a study that is no part of a comparison."""
        if _KEY_ATTR not in user_attrs or DISCARDED_ATTR in user_attrs:
            return None
        return cls(**user_attrs[_KEY_ATTR])

    def write(self, study: Study) -> None:
        study.set_user_attr(_KEY_ATTR, asdict(self))


@dataclass(frozen=True)
class Limit:
    """How far each study runs: for a number of trials or of seconds, whichever ends first."""

    n_trials: int | None = None
    timeout: float | None = None

    @classmethod
    def read(cls, user_attrs: Mapping[str, Any]) -> Self | None:
        """The limit of the longest run with this study that was not cut short."""
        return cls(**user_attrs[_LIMIT_ATTR]) if _LIMIT_ATTR in user_attrs else None

    def write(self, study: Study) -> None:
        earlier = self.read(study.user_attrs)
        if earlier is None or earlier < self:
            study.set_user_attr(_LIMIT_ATTR, asdict(self))

    def is_reached(self, trials: Sequence[FrozenTrial]) -> bool:
        if self.n_trials is not None and len(trials) >= self.n_trials:
            return True
        return self.timeout is not None and sum(map(seconds, trials)) >= self.timeout

    def within(self, trials: list[FrozenTrial]) -> list[FrozenTrial]:
        """A trial that ends after the time is up does not count."""
        trials = trials[: self.n_trials]
        if self.timeout is None:
            return trials
        return trials[: np.count_nonzero(end_times(trials) <= self.timeout)]

    def __lt__(self, other: "Limit") -> bool:
        ours = self.timeout or 0, self.n_trials or math.inf
        theirs = other.timeout or 0, other.n_trials or math.inf
        return ours < theirs

    def __str__(self) -> str:
        trials = f"{self.n_trials} trials" if self.n_trials else None
        time = f"{self.timeout:g} s" if self.timeout else None
        return " or ".join(filter(None, [trials, time]))


def list_comparisons(storage: BaseStorage) -> dict[str, dict[StudyKey, str]]:
    """The names of each comparison's studies, under a name that no other comparison has."""
    groups: dict[tuple[str, str], dict[StudyKey, str]] = defaultdict(dict)
    for study in storage.get_all_studies():
        if key := StudyKey.read(study.user_attrs):
            groups[key.name, key.problem][key] = study.study_name
    newest_first: dict[str, dict[StudyKey, str]] = {}
    for (name, _), studies in reversed(groups.items()):
        newest_first[unused_name(name, newest_first)] = studies
    return dict(reversed(newest_first.items()))


def unused_name(name: str, taken: Container[str]) -> str:
    """The first of ``name``, ``name-2``, ``name-3`` and so on that is not taken."""
    numbered = (f"{name}-{number}" for number in count(2))
    return name if name not in taken else next(new for new in numbered if new not in taken)


def finished_trials(study: Study) -> list[FrozenTrial]:
    return [trial for trial in study.get_trials(deepcopy=False) if trial.state.is_finished()]


def seconds(trial: FrozenTrial) -> float:
    """This includes the sampler's time, and so the wait for a model."""
    return trial.duration.total_seconds() if trial.duration else 0.0


def end_times(trials: Sequence[FrozenTrial]) -> Array:
    """When each trial ended, on a clock that stands still between runs."""
    return np.cumsum([seconds(trial) for trial in trials])


def losses(trial: FrozenTrial, directions: Sequence[StudyDirection]) -> list[float]:
    """NaN for a trial that failed, was pruned, broke a constraint or gave an infinity."""
    observed = Observation(trial, [sign(direction) for direction in directions])
    if observed.violation or any(map(math.isinf, observed.losses)):
        return [math.nan] * len(directions)
    return observed.losses


def loss(trial: FrozenTrial, direction: StudyDirection) -> float:
    return losses(trial, [direction])[0]

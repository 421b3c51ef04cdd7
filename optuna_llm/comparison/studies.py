"""A comparison's studies: how they are found in a storage, and what their trials scored."""

from collections import defaultdict
from collections.abc import Container
from collections.abc import Mapping
from dataclasses import asdict
from dataclasses import dataclass
from itertools import count
import math
from typing import Any
from typing import Literal
from typing import Self

import optuna
from optuna import Study
from optuna.samplers import BaseSampler
from optuna.storages import BaseStorage
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial

from optuna_llm.study.observation import Observation
from optuna_llm.study.observation import sign

Direction = Literal["minimize", "maximize"]

_KEY_ATTR = "compare:entry"
DISCARDED_ATTR = "compare:discarded"


@dataclass(frozen=True)
class StudyKey:
    name: str  # of the comparison
    label: str  # of the sampler
    settings: str  # a digest of the sampler's class, model, server and task
    seed: int
    problem: str = ""  # Version 0.1.0 told comparisons of one name apart by this.

    @classmethod
    def from_attrs(cls, user_attrs: Mapping[str, Any]) -> Self | None:
        """``None`` for a study that is no part of a comparison."""
        if _KEY_ATTR not in user_attrs or DISCARDED_ATTR in user_attrs:
            return None
        return cls(**user_attrs[_KEY_ATTR])

    def create(self, storage: BaseStorage, sampler: BaseSampler, direction: Direction) -> Study:
        taken = optuna.get_all_study_names(storage)
        name = unused_name(f"{self.label} {self.seed} ({self.name})", taken)
        study = optuna.create_study(
            storage=storage, sampler=sampler, study_name=name, direction=direction
        )
        study.set_user_attr(_KEY_ATTR, asdict(self))
        return study


def list_comparisons(storage: BaseStorage) -> dict[str, dict[StudyKey, str]]:
    """The names of each comparison's studies, under a name that no other comparison has."""
    groups: dict[tuple[str, str], dict[StudyKey, str]] = defaultdict(dict)
    for study in storage.get_all_studies():
        if key := StudyKey.from_attrs(study.user_attrs):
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


def loss(trial: FrozenTrial, direction: StudyDirection) -> float:
    """NaN for a trial that failed, was pruned, broke a constraint or gave an infinity."""
    observed = Observation(trial, [sign(direction)])
    (value,) = observed.losses
    return math.nan if observed.violation or math.isinf(value) else value

"""A study's place in a comparison, which is stored on the study."""

from collections.abc import Mapping
from dataclasses import asdict
from dataclasses import dataclass
from typing import Any
from typing import Literal
from typing import Self

import optuna
from optuna import Study
from optuna.samplers import BaseSampler
from optuna.storages import BaseStorage

from optuna_llm.comparison.fingerprint import fingerprint

Direction = Literal["minimize", "maximize"]

_ENTRY_KEY = "compare:entry"


@dataclass(frozen=True)
class Entry:
    name: str  # of the comparison
    problem: str  # a fingerprint of the objective and the direction
    label: str  # of the sampler
    settings: str  # a fingerprint of the sampler
    seed: int

    @property
    def study_name(self) -> str:
        # With the fingerprints in the name, other settings make another study.
        digest = fingerprint(self.problem, self.settings)[:6]
        return f"{self.label} {self.seed} ({self.name} {digest})"

    @classmethod
    def from_attrs(cls, user_attrs: Mapping[str, Any]) -> Self | None:
        fields = user_attrs.get(_ENTRY_KEY)
        return None if fields is None else cls(**fields)

    def open(self, storage: BaseStorage, sampler: BaseSampler, direction: Direction) -> Study:
        """The study of this entry, new or resumed."""
        study = optuna.create_study(
            storage=storage,
            sampler=sampler,
            study_name=self.study_name,
            direction=direction,
            load_if_exists=True,
        )
        if not study.user_attrs and not study.get_trials(deepcopy=False):
            study.set_user_attr(_ENTRY_KEY, asdict(self))
        if self.from_attrs(study.user_attrs) != self:
            raise ValueError(
                f"The storage has a study named {self.study_name!r} that compare did not make. "
                "Use another storage, or give the comparison another name."
            )
        return study

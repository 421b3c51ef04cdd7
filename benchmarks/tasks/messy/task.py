"""A task under a condition, and the regret of the trial that its user would pick."""

from collections.abc import Sequence
from dataclasses import dataclass
from dataclasses import replace
import math
from typing import Any
from typing import ClassVar
from typing import Self
from typing import cast

import numpy as np
from numpy.random import Generator
from optuna import Trial
from optuna.distributions import BaseDistribution
from optuna.pruners import BasePruner
from optuna.pruners import NopPruner
from optuna.trial import FrozenTrial

from benchmarks.tasks.regret import Reference
from benchmarks.tasks.task import MAX_REGRET
from benchmarks.tasks.task import Score
from benchmarks.tasks.task import Task
from benchmarks.tasks.task import suggest
from optuna_llm.numeric.domain import Array


@dataclass(frozen=True)
class Condition:
    """An objective that wraps a task's own. This one changes nothing.

    Penalties and noise are in units of the task's regret, and a penalty is 0 at its best, so the
    task's best known value still holds. What is random depends only on the seed and the trial's
    number, so all samplers meet the same luck.
    """

    task: Task
    seed: int = 0

    extra_space: ClassVar[dict[str, BaseDistribution]] = {}
    catch: ClassVar[tuple[type[Exception], ...]] = ()
    batch_size: ClassVar[int] = 1
    restart: ClassVar[int] = 0  # from this trial on, the user picks none of the earlier ones

    def __call__(self, trial: Trial) -> float:
        return float(self.task.objective(trial))

    def value_only(self, trial: Trial) -> float:
        return float(self.task.objective(_ValueOnly(trial)))

    @staticmethod
    def pruner() -> BasePruner:
        return NopPruner()

    def error(self, number: int) -> float:
        """How much worse than it truly is the trial of this number looks."""
        return 0.0

    @property
    def reference(self) -> Reference:
        return cast(Reference, self.task.reference)

    def worsen(self, value: float, penalty: float) -> float:
        return value + penalty * (self.reference.median - self.reference.optimum)

    def regret(self, value: float) -> float:
        return (value - self.reference.optimum) / (self.reference.median - self.reference.optimum)

    def suggest(self, trial: Trial) -> list[Any]:
        return [suggest(trial, name, d) for name, d in self.extra_space.items()]

    def rng(self, number: int) -> Generator:
        return np.random.default_rng([self.seed, number, *self.task.name.encode()])


@dataclass(frozen=True)
class MessyTask(Task):
    """A trial's score is a pair of values: the one it shows, and its true one."""

    objective: Condition

    @classmethod
    def of(cls, family: str, condition: Condition) -> Self:
        task = condition.task
        return cls(
            f"{family}/{task.name.replace('/', '-')}",
            task.description,
            task.directions,
            condition.extra_space | task.space,
            condition,
            task.reference,
            held_out=task.held_out,
            grids_by_index=task.grids_by_index,
            pruner=condition.pruner,
            catch=task.catch + condition.catch,
            batch_size=condition.batch_size,
        )

    def seeded(self, seed: int) -> Self:
        return replace(self, objective=replace(self.objective, seed=seed))

    def score(self, trial: FrozenTrial) -> Score:
        value = super().score(trial)
        if not isinstance(value, float):
            return None
        return [value, self.objective.worsen(value, -self.objective.error(trial.number))]

    def regret(self, scores: Sequence[Score]) -> Array:
        """The true regret of the trial that looks best so far. With noise, it can rise."""
        regrets = []
        for number, score in enumerate(scores):
            if number in (0, self.objective.restart):
                best_shown, true = math.inf, MAX_REGRET
            if isinstance(score, list) and self.objective.regret(score[0]) < best_shown:
                best_shown, true = map(self.objective.regret, score)
            regrets.append(min(true, self.max_regret))
        return np.array(regrets)


class _ValueOnly:
    """A trial that drops reports and diagnostics, which would give the true value away."""

    def __init__(self, trial: Trial) -> None:
        self._trial = trial

    def __getattr__(self, name: str) -> Any:
        return getattr(self._trial, name)

    def set_user_attr(self, key: str, value: Any) -> None:
        pass

    def report(self, value: float, step: int) -> None:
        pass

    def should_prune(self) -> bool:
        return False

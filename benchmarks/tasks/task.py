"""A benchmark task, as samplers and reports see it."""

from collections.abc import Callable
from collections.abc import Mapping
from collections.abc import Sequence
from dataclasses import KW_ONLY
from dataclasses import dataclass
from dataclasses import replace
import math
from typing import Any
from typing import Literal
from typing import Protocol
from typing import Self

import numpy as np
from optuna import TrialPruned
from optuna.distributions import BaseDistribution
from optuna.distributions import CategoricalDistribution
from optuna.distributions import FloatDistribution
from optuna.distributions import IntDistribution
from optuna.pruners import BasePruner
from optuna.pruners import NopPruner
from optuna.trial import BaseTrial
from optuna.trial import FixedTrial
from optuna.trial import FrozenTrial
from optuna.trial import TrialState

from benchmarks.tasks.regret import Front
from benchmarks.tasks.regret import Reference
from benchmarks.tasks.regret import scalar_regret
from optuna_llm.numeric.domain import Array
from optuna_llm.space import Configuration
from optuna_llm.space import is_ordered

Direction = Literal["minimize", "maximize"]
Objective = Callable[[Any], Any]  # from a trial to one value, or to two
Score = float | list[float] | None

MAX_REGRET = 2.0  # so that one diverged first trial does not decide a mean


@dataclass(frozen=True)
class Task:
    """An ordinary Optuna objective. All its parts can be pickled, for the runner's processes."""

    name: str  # "family/instance"; a family is one search space
    description: str  # what a user would pass as `task=`; it gives no hint at good values
    directions: tuple[Direction, ...]
    space: dict[str, BaseDistribution]  # every parameter that the objective may ask for
    objective: Objective
    reference: Reference | Front
    _: KW_ONLY
    held_out: bool = False  # not used for tuning the samplers, only for confirming
    max_regret: float = MAX_REGRET
    grids_by_index: bool = False  # whether baselines run `ordinal_objective`
    pruner: Callable[[], BasePruner] = NopPruner
    batch_size: int = 1  # the trials that are asked for before any of them is told
    catch: tuple[type[Exception], ...] = ()  # what fails a trial; any other error is a bug
    defaults: Configuration | None = None  # the library's own
    code: Callable[..., Any] | None = None  # what a user would pass as `code=`

    @property
    def family(self) -> str:
        return self.name.partition("/")[0]

    def seeded(self, seed: int) -> Self:
        """The task as one run meets it. Only a task with some luck in it differs by seed."""
        return self

    def evaluate(self, configuration: Mapping[str, Any]) -> Any:
        return self.objective(FixedTrial(dict(configuration)))

    def try_out(self, configuration: Mapping[str, Any]) -> Any:
        """As `evaluate`, but None where the trial would fail or be pruned."""
        failures: tuple[type[Exception], ...] = (TrialPruned, *self.catch)
        try:
            return self.evaluate(configuration)
        except failures:
            return None

    def loss(self, score: Any) -> float:
        """A key that sorts scores best first by the first objective, and failures last."""
        first = np.array(score, dtype=float).flat[0]
        if np.isnan(first):
            return math.inf
        return float(first if self.directions[0] == "minimize" else -first)

    def ordinal_objective(self, trial: BaseTrial) -> Any:
        """Ask for numeric grids by index, as classical samplers see no order in categories."""
        return self.objective(_GridsByIndex(trial))

    def to_indices(self, configuration: Configuration) -> Configuration:
        """The configuration as a baseline's objective asks for it."""
        grids = self._grids()
        return {n: grids[n].index(v) if n in grids else v for n, v in configuration.items()}

    def from_indices(self, configuration: Configuration) -> Configuration:
        grids = self._grids()
        return {n: grids[n][v] if n in grids else v for n, v in configuration.items()}

    def _grids(self) -> dict[str, Sequence[Any]]:
        return {
            name: d.choices
            for name, d in self.space.items()
            if self.grids_by_index and isinstance(d, CategoricalDistribution) and is_ordered(d)
        }

    def score(self, trial: FrozenTrial) -> Score:
        """What a trial counts for: nothing if it failed, was pruned or broke a constraint."""
        is_feasible = all(value <= 0 for value in trial.constraints.values())
        if trial.state != TrialState.COMPLETE or not is_feasible:
            return None
        return trial.value if len(self.directions) == 1 else list(trial.values)

    def regret(self, scores: Sequence[Score]) -> Array:
        """The best so far after each trial: 0 at the best known, 1 at the median."""
        if isinstance(self.reference, Front):
            regrets = self.reference.regret(scores)
        else:
            regrets = scalar_regret(self.reference, scores)
        before_any_result = np.isnan(regrets)
        return np.where(before_any_result, MAX_REGRET, np.minimum(regrets, self.max_regret))


class Landscape(Reference, Protocol):
    """The score of every configuration of a space with no conditions."""

    def __call__(self, configuration: Mapping[str, Any]) -> float: ...


@dataclass(frozen=True)
class LookUp:
    """The objective that asks for a whole space, and then looks the configuration up."""

    space: dict[str, BaseDistribution]
    landscape: Callable[[Mapping[str, Any]], Any]

    def __call__(self, trial: BaseTrial) -> Any:
        return self.landscape({name: suggest(trial, name, d) for name, d in self.space.items()})


def landscape_task(
    name: str,
    description: str,
    direction: Direction,
    space: dict[str, BaseDistribution],
    landscape: Landscape,
) -> Task:
    objective = LookUp(space, landscape)
    return Task(name, description, (direction,), space, objective, landscape, grids_by_index=True)


def split_by_instance(tasks: list[Task]) -> list[Task]:
    """The rules of the fast and analytic suites: every second task held out, and no cap."""
    return [
        replace(task, held_out=index % 2 == 1, max_regret=math.inf)
        for index, task in enumerate(tasks)
    ]


def suggest(trial: BaseTrial, name: str, distribution: BaseDistribution) -> Any:
    match distribution:
        case CategoricalDistribution(choices=choices):
            return trial.suggest_categorical(name, choices)
        case IntDistribution(low=low, high=high, step=step, log=log):
            return trial.suggest_int(name, low, high, step=step, log=log)
        case FloatDistribution():
            return trial.suggest_float(name, **vars(distribution))
    raise TypeError(f"Cannot suggest {name!r} from {distribution!r}.")


class _GridsByIndex:
    def __init__(self, trial: BaseTrial) -> None:
        self._trial = trial

    def __getattr__(self, name: str) -> Any:
        return getattr(self._trial, name)

    def suggest_categorical(self, name: str, choices: Sequence[Any]) -> Any:
        if is_ordered(CategoricalDistribution(choices)):
            return choices[self._trial.suggest_int(name, 0, len(choices) - 1)]
        return self._trial.suggest_categorical(name, choices)

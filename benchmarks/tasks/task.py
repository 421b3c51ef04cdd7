"""A benchmark task, as samplers and reports see it."""

from collections.abc import Mapping
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from typing import Literal
from typing import Protocol

import numpy as np
from optuna.distributions import BaseDistribution
from optuna.distributions import CategoricalDistribution
from optuna.distributions import FloatDistribution
from optuna.distributions import IntDistribution
from optuna.trial import BaseTrial

from optuna_llm.comparison.curves import best_so_far
from optuna_llm.numeric.domain import Array
from optuna_llm.space import is_ordered

Direction = Literal["minimize", "maximize"]


class Landscape(Protocol):
    """The score of every configuration, and the two scores that regret is measured between."""

    def __call__(self, configuration: Mapping[str, Any]) -> float: ...

    @property
    def optimum(self) -> float: ...

    @property
    def median(self) -> float: ...


@dataclass(frozen=True)
class Task:
    name: str  # "family/instance"
    description: str  # what a user would pass as `task=`; it gives no hint at good values
    direction: Direction
    space: dict[str, BaseDistribution]
    landscape: Landscape
    held_out: bool = False  # not used for tuning the samplers, only for confirming

    @property
    def family(self) -> str:
        return self.name.partition("/")[0]

    @property
    def optimum(self) -> float:
        return self.landscape.optimum

    @property
    def median(self) -> float:
        """The median score of uniformly random configurations."""
        return self.landscape.median

    def evaluate(self, configuration: Mapping[str, Any]) -> float:
        return self.landscape(configuration)

    def regret(self, values: Sequence[float | None] | Array) -> Array:
        """The best so far after each trial: 0 at the optimum, 1 at the median.

        A failed trial, given as None or NaN, improves nothing.
        """
        gaps = (np.array(values, dtype=float) - self.optimum) / (self.median - self.optimum)
        return best_so_far(gaps)

    def objective(self, trial: BaseTrial) -> float:
        return self.evaluate({name: _suggest(trial, name, d) for name, d in self.space.items()})

    def ordinal_objective(self, trial: BaseTrial) -> float:
        """Ask for numeric grids by index, as classical samplers see no order in categories."""
        configuration = {}
        for name, d in self.space.items():
            if isinstance(d, CategoricalDistribution) and is_ordered(d):
                configuration[name] = d.choices[trial.suggest_int(name, 0, len(d.choices) - 1)]
            else:
                configuration[name] = _suggest(trial, name, d)
        return self.evaluate(configuration)


def _suggest(trial: BaseTrial, name: str, distribution: BaseDistribution) -> Any:
    match distribution:
        case CategoricalDistribution(choices=choices):
            return trial.suggest_categorical(name, choices)
        case IntDistribution(low=low, high=high, step=step, log=log):
            return trial.suggest_int(name, low, high, step=step, log=log)
        case FloatDistribution():
            return trial.suggest_float(name, **vars(distribution))
    raise TypeError(f"Cannot suggest {name!r} from {distribution!r}.")

"""Optuna's distributions, and the way between configurations and numeric points."""

from collections.abc import Iterator
from collections.abc import Mapping
from collections.abc import Sequence
from functools import cached_property
import math
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution
from optuna.distributions import CategoricalDistribution
from optuna.distributions import FloatDistribution
from optuna.distributions import IntDistribution

from optuna_llm.numeric.domain import Array
from optuna_llm.numeric.domain import Domain

Configuration = dict[str, Any]
Distribution = FloatDistribution | IntDistribution | CategoricalDistribution


class Space(Mapping[str, Distribution]):
    """Named distributions in a fixed order, none of them single-valued."""

    def __init__(self, distributions: Mapping[str, BaseDistribution]) -> None:
        self._distributions = {
            name: distribution
            for name, distribution in distributions.items()
            if isinstance(distribution, Distribution) and not distribution.single()
        }

    def __getitem__(self, name: str) -> Distribution:
        return self._distributions[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._distributions)

    def __len__(self) -> int:
        return len(self._distributions)

    @cached_property
    def domain(self) -> Domain:
        axes = np.array([_axis(d) for d in self.values()], dtype=float).reshape(-1, 5)
        low, high, step, log, unordered = axes.T
        return Domain(low, high, step, log > 0, unordered > 0)

    def encode(self, configurations: Sequence[Configuration]) -> Array:
        """One point a configuration, with NaN for what it lacks."""
        values = np.empty((len(configurations), len(self)))
        for column, (name, distribution) in enumerate(self.items()):
            found = [configuration.get(name, _ABSENT) for configuration in configurations]
            if isinstance(distribution, CategoricalDistribution):
                ranks = {_key(choice): i for i, choice in enumerate(_ranked(distribution))}
                values[:, column] = [ranks.get(_key(value), math.nan) for value in found]
            else:
                values[:, column] = found
        return self.domain.to_points(values)

    def decode(self, point: Array) -> Configuration:
        values = self.domain.to_values(point).tolist()
        return {
            name: _ranked(d)[int(value)]
            if isinstance(d, CategoricalDistribution)
            else nearest(d, value)
            for (name, d), value in zip(self.items(), values, strict=True)
        }


def nearest(distribution: FloatDistribution | IntDistribution, value: float) -> float:
    """The closest value that the distribution holds, as the type that Optuna would give."""
    low, high, step = distribution.low, distribution.high, distribution.step
    value = min(max(value, low), high)
    if step is None:
        return float(value)
    snapped = low + round((value - low) / step) * step
    if isinstance(distribution, IntDistribution):
        return int(snapped)
    return float(min(max(float(f"{snapped:.15g}"), low), high))  # 0.3, not 0.30000000000000004


def is_ordered(distribution: CategoricalDistribution) -> bool:
    """Choices such as (16, 32, 64) are a scale, though Optuna calls them categories."""
    return len(distribution.choices) > 2 and all(
        isinstance(choice, int | float) and not isinstance(choice, bool) and math.isfinite(choice)
        for choice in distribution.choices
    )


class _Absent(float):
    pass


_ABSENT = _Absent("nan")


def _ranked(distribution: CategoricalDistribution) -> list[Any]:
    # Optuna stores the first of equal choices, such as True and 1, so the others are dropped.
    choices: list[Any] = list({_key(c): c for c in reversed(distribution.choices)}.values())
    choices.sort(key=distribution.to_internal_repr)
    return sorted(choices) if is_ordered(distribution) else choices


def _key(choice: Any) -> Any:
    """A dictionary key that is equal wherever Optuna finds two choices equal."""
    if choice is _ABSENT or (isinstance(choice, str | int | float) and choice == choice):
        return choice
    return (repr(choice),)


def _axis(distribution: Distribution) -> tuple[float, float, float, bool, bool]:
    if isinstance(distribution, CategoricalDistribution):
        return 0, max(len(_ranked(distribution)) - 1, 0), 1, False, not is_ordered(distribution)
    return distribution.low, distribution.high, distribution.step or 0, distribution.log, False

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

MAX_PARAMETERS = 200
MAX_CHOICES = 1000

_ABSENT = float("nan")  # told from a choice that is NaN by identity


class Space(Mapping[str, Distribution]):
    """Named distributions in a fixed order, none of them single-valued."""

    def __init__(self, distributions: Mapping[str, BaseDistribution]) -> None:
        self._distributions = {
            name: distribution
            for name, distribution in distributions.items()
            if isinstance(distribution, Distribution) and not distribution.single()
        }
        check_limits(self._distributions)

    def __getitem__(self, name: str) -> Distribution:
        return self._distributions[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._distributions)

    def __len__(self) -> int:
        return len(self._distributions)

    @cached_property
    def domain(self) -> Domain:
        axes = [
            (0, len(self._choices[name]) - 1, 1, False, not is_ordered(d))
            if isinstance(d, CategoricalDistribution)
            else (d.low, d.high, d.step or 0, d.log, False)
            for name, d in self.items()
        ]
        low, high, step, log, unordered = np.array(axes, dtype=float).reshape(-1, 5).T
        return Domain(low, high, step, log > 0, unordered > 0)

    @cached_property
    def centre(self) -> Configuration:
        """The middle of each range, and the first choice, as people list their default first."""
        ends = self.domain.to_points(np.array([self.domain.low, self.domain.high]))
        return self.decode(np.where(self.domain.unordered, ends[0], ends.mean(axis=0)))

    def encode(self, configurations: Sequence[Configuration]) -> Array:
        """One point a configuration, with NaN for what it lacks."""
        values = np.empty((len(configurations), len(self)))
        if not configurations:
            return values
        for column, name in enumerate(self):
            found = [configuration.get(name, _ABSENT) for configuration in configurations]
            if name in self._choices:
                ranks = {_key(choice): rank for rank, choice in enumerate(self._choices[name])}
                found = [ranks.get(_key(value), math.nan) for value in found]
            values[:, column] = found
        return self.domain.to_points(values)

    def decode(self, point: Array) -> Configuration:
        values = self.domain.to_values(point).tolist()
        return {
            name: self._choices[name][int(value)]
            if isinstance(d, CategoricalDistribution)
            else nearest(d, value)
            for (name, d), value in zip(self.items(), values, strict=True)
        }

    @cached_property
    def _choices(self) -> dict[str, list[Any]]:
        return {n: _ranked(d) for n, d in self.items() if isinstance(d, CategoricalDistribution)}


def check_limits(distributions: Mapping[str, BaseDistribution]) -> None:
    if len(distributions) > MAX_PARAMETERS:
        raise ValueError(
            f"The study has more than {MAX_PARAMETERS} parameters, which is this sampler's limit. "
            "Fix some of them, or use TPESampler."
        )
    for name, d in distributions.items():
        if isinstance(d, CategoricalDistribution) and len(d.choices) > MAX_CHOICES:
            raise ValueError(
                f"{name!r} has {len(d.choices)} choices and the limit is {MAX_CHOICES}. "
                "Use suggest_int for a range of numbers, or use TPESampler."
            )


def nearest(distribution: FloatDistribution | IntDistribution, value: float) -> float:
    """The closest value that the distribution holds, as the type that Optuna would give."""
    low, high, step = distribution.low, distribution.high, distribution.step
    value = min(max(value, low), high)
    if step is not None:
        value = low + round((value - low) / step) * step
    if isinstance(distribution, IntDistribution):
        # Optuna stores floats, and past 2**53 the nearest one may lie outside the range.
        stored = float(value)
        if not low <= stored <= high:
            stored = math.nextafter(stored, (low + high) / 2)
        return int(stored)
    digits = 15 if step else 13  # 0.3, not 0.30000000000000004
    return float(min(max(float(f"{value:.{digits}g}"), low), high))


def find_choice(distribution: CategoricalDistribution, value: Any) -> list[Any]:
    """The choice that equals the value, if any. A list equals a tuple, as after YAML or JSON."""
    wanted = _key(tuple(value) if isinstance(value, list) else value)
    choices = distribution.choices
    return [c for c in choices if _key(tuple(c) if isinstance(c, list) else c) == wanted][:1]


def is_number(value: Any) -> bool:
    return (
        isinstance(value, (float, int, np.number))
        and not isinstance(value, bool)
        and math.isfinite(value)
    )


def is_ordered(distribution: CategoricalDistribution) -> bool:
    """Choices such as (16, 32, 64) are a scale, though Optuna calls them categories."""
    return len(distribution.choices) > 2 and all(map(is_number, distribution.choices))


def _ranked(distribution: CategoricalDistribution) -> list[Any]:
    # Optuna stores the first of equal choices, such as True and 1, so the others are dropped.
    distinct: dict[Any, Any] = {}
    for choice in distribution.choices:
        distinct.setdefault(_key(choice), choice)
    return sorted(distinct.values()) if is_ordered(distribution) else list(distinct.values())


def _key(choice: Any) -> Any:
    """A dictionary key that is equal wherever Optuna finds two choices equal."""
    if isinstance(choice, (str, int, float, np.number)) and choice == choice:
        return choice
    return _ABSENT if choice is _ABSENT else (repr(choice),)

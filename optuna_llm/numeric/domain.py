"""The geometry of a search space.

A *point* has one coordinate in [0, 1] for each parameter. Every discrete value owns a cell of
that interval and sits inside it, so a uniform draw, once snapped, is a uniform draw of values.
NaN marks a parameter that a trial did not use.
"""

from dataclasses import dataclass
from dataclasses import fields
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]

# Of a continuous range. On a bound itself, objectives divide by zero or take its logarithm.
MARGIN = 1e-3


@dataclass(frozen=True)
class Domain:
    """One entry a parameter in each array. Choices are numbered from 0 with a step of 1."""

    low: Array
    high: Array
    step: Array  # 0 where continuous
    log: Mask
    unordered: Mask

    def __len__(self) -> int:
        return len(self.low)

    @cached_property
    def n_values(self) -> Array:
        with np.errstate(divide="ignore"):
            return np.round((self.high - self.low) / self.step) + 1

    def select(self, axes: Mask) -> "Domain":
        return Domain(*(getattr(self, field.name)[axes] for field in fields(self)))

    def to_points(self, values: Array) -> Array:
        start, width = self._extent
        return (self._scale(values) - start) / width

    def to_values(self, points: Array) -> Array:
        start, width = self._extent
        values = start + points * width
        np.exp(values, out=values, where=self.log)
        stepped = self.step > 0
        steps = np.rint((values - self.low) / np.where(stepped, self.step, 1))
        values = np.where(stepped, self.low + steps * self.step, values)
        return values.clip(self.low, self.high)

    def snap(self, points: Array) -> Array:
        """Move each point to the nearest one that a trial can take."""
        margin = np.where(self.step > 0, 0, MARGIN)
        return self.to_points(self.to_values(points.clip(margin, 1 - margin)))

    @cached_property
    def _extent(self) -> tuple[Array, Array]:
        start = self._scale(self.low - self.step / 2)
        width = self._scale(self.high + self.step / 2) - start
        return start, np.where(width > 0, width, 1)  # Neighbouring floats can share a logarithm.

    def _scale(self, values: Array) -> Array:
        return np.asarray(np.log(values, out=values.copy(), where=self.log))

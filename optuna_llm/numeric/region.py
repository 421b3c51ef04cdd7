"""Where one step of the search looks: at the whole space, or closely around the best trial."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from optuna_llm.numeric.data import SearchData
from optuna_llm.numeric.domain import Array

MAX_TRIALS = 100  # that a process learns from, since it takes cubic time


@dataclass(frozen=True)
class Region:
    """A box of points, and the finished trials that teach about it, the best of all first."""

    low: Array
    width: Array
    trials: NDArray[np.intp]

    @classmethod
    def whole(cls, data: SearchData) -> Self:
        """Of a long history, keep the best trials and the latest."""
        d, half = len(data.domain), MAX_TRIALS // 2
        best, rest = data.ranking[:half], data.ranking[half:]
        return cls(np.zeros(d), np.ones(d), np.concatenate([best, np.sort(rest)[-half:]]))

    @classmethod
    def around_best(cls, data: SearchData) -> Self:
        """A trust region that needs no state: it shrinks on each axis as the best trials agree."""
        domain, points = data.domain, data.points[data.ranking]
        centre = np.nan_to_num(points[0], nan=0.5).clip(0, 1)
        offsets = np.nan_to_num(np.abs(points - points[0]))
        offsets = np.where(domain.unordered, (offsets > 0) / 2, offsets)

        n_elite = len(domain) + 4
        elite = offsets[:n_elite]
        radius = elite.max(axis=0) + 0.4 * elite.mean()
        radius = np.maximum(radius, 1.5 / domain.n_values + 1e-6)  # reaches the next value
        radius[domain.unordered | np.isnan(points[0])] = 1
        low, high = (centre - radius).clip(0, 1), (centre + radius).clip(0, 1)

        nearest = np.argsort(np.vecdot(offsets, offsets), kind="stable")
        return cls(low, high - low, data.ranking[nearest[: min(3 * n_elite, MAX_TRIALS)]])

    def zoom_in(self, points: Array) -> Array:
        """The points in coordinates where the box is the unit cube."""
        return (points - self.low) / self.width

    def zoom_out(self, points: Array) -> Array:
        return self.low + points * self.width

"""Points that the next trial could take, in the whole space or closely around the best trial."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from optuna_llm.numeric.data import SearchData
from optuna_llm.numeric.domain import Array
from optuna_llm.numeric.domain import Indices
from optuna_llm.numeric.novelty import find_gap
from optuna_llm.numeric.novelty import repeats

MAX_TRIALS = 100  # that a process learns from, since it takes cubic time

_N_MUTATED = 3.5  # parameters in a child, on average


@dataclass(frozen=True)
class Region:
    """A box of points, and the finished trials that teach about it, the best of all first."""

    low: Array
    width: Array
    trials: Indices

    @classmethod
    def whole(cls, data: SearchData) -> Self:
        """Of a long history, keep the best trials and the latest."""
        d, half = len(data.domain), MAX_TRIALS // 2
        best, rest = data.ranking[:half], data.ranking[half:]
        return cls(np.zeros(d), np.ones(d), np.concatenate([best, np.sort(rest)[-half:]]))

    @classmethod
    def around_best(cls, data: SearchData) -> Self:
        """A trust region that needs no state: it shrinks on each axis as the best trials agree."""
        ranking = data.ranking[~data.results.has_failed[data.ranking]]
        domain, points = data.domain, data.points[ranking]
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
        return cls(low, high - low, ranking[nearest[: min(3 * n_elite, MAX_TRIALS)]])

    def zoom_in(self, points: Array) -> Array:
        """The points in coordinates where the box is the unit cube."""
        return (points - self.low) / self.width

    def zoom_out(self, points: Array) -> Array:
        return self.low + points * self.width


def draw(data: SearchData, region: Region, rng: np.random.Generator, n: int) -> Array:
    return _settle(rng.random((n, len(data.domain))), data, region)


def draw_new(data: SearchData, rng: np.random.Generator, n: int) -> Array:
    """Up to `n` new points from the whole space, and none only if all have been tried."""
    points = draw(data, Region.whole(data), rng, n)
    new = keep_new(points, data)
    if len(new) or (gap := find_gap(data)) is None:
        return new
    return keep_new(_pin(points, gap), data)  # Even a continuous range can run out of floats.


def mutate(
    parents: Array,
    data: SearchData,
    region: Region,
    rng: np.random.Generator,
    n: int,
    step: float,
) -> Array:
    """Children that each differ from a parent in a few parameters, by about `step` of the box."""
    points = region.zoom_in(parents)[np.arange(n) % len(parents)]
    fresh = rng.random(points.shape)
    moved = points + step * rng.standard_normal(points.shape)
    chosen = rng.random(points.shape) < _N_MUTATED / len(data.domain)
    redrawn = np.isnan(points) | (chosen & data.domain.unordered)
    return _settle(np.where(redrawn, fresh, np.where(chosen, moved, points)), data, region)


def keep_new(points: Array, data: SearchData) -> Array:
    return points[~repeats(points, data)]


def best_new(points: Array, scores: Array, n: int, data: SearchData) -> Array:
    """The `n` best distinct new points. Few are checked, as a check reads the whole history."""
    best: dict[bytes, Array] = {}
    order, size = np.argsort(-scores, kind="stable"), 4 * n
    for start in range(0, len(order), size):
        batch = keep_new(points[order[start : start + size]], data)
        best |= {point.tobytes(): point for point in batch}
        if len(best) >= n:
            break
    return np.array(list(best.values())[:n]) if best else points[:0]


def _settle(points: Array, data: SearchData, region: Region) -> Array:
    return _pin(data.domain.snap(region.zoom_out(points.clip(0, 1))), data.pinned)


def _pin(points: Array, pinned: Array) -> Array:
    return np.where(np.isnan(pinned), points, pinned)

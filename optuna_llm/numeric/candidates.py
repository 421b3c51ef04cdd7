"""Make points that the next trial could take: snapped, with its pinned coordinates."""

import numpy as np

from optuna_llm.numeric.data import SearchData
from optuna_llm.numeric.domain import Array
from optuna_llm.numeric.novelty import find_gap
from optuna_llm.numeric.novelty import repeats
from optuna_llm.numeric.region import Region

_N_MUTATED = 2.5  # parameters in a child, on average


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

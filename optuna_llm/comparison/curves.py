"""The statistics of a comparison. Lower is better; a row is a seed and a column is a trial."""

from collections.abc import Sequence
from typing import NamedTuple

import moocore
import numpy as np
from numpy.typing import ArrayLike
import scipy

from optuna_llm.numeric.domain import Array

CONFIDENCE = 0.95
MIN_SEEDS = 3  # Two give an interval that is either vast or, by chance, nil.
_MARGIN = 0.1  # beyond the fronts' ends, without which those would add no hypervolume


class Band(NamedTuple):
    """A mean over seeds, between the ends of its confidence interval."""

    low: Array
    mean: Array
    high: Array


def best_so_far(losses: ArrayLike) -> Array:
    """The running minimum along each row. NaN stands for a trial with no result."""
    return np.fmin.accumulate(np.asarray(losses, dtype=float), axis=-1)


def hypervolume_so_far(losses: ArrayLike, reference: ArrayLike) -> Array:
    """The volume that the trials so far dominate, up to a reference point.

    Here a row is a trial and a column an objective. A row with NaN is a trial with no result,
    and the volume is NaN until there is one.
    """
    points = np.asarray(losses, dtype=float)
    volumes = np.full(len(points), np.nan)
    front = points[:0]
    for index, point in enumerate(points):
        if not np.isnan(point).any() and not (front <= point).all(axis=1).any():
            front = moocore.filter_dominated(np.vstack([front, point]))
            volumes[index:] = moocore.hypervolume(front, ref=reference)
    return volumes


def relative_hypervolumes(studies: Sequence[Array]) -> list[Array]:
    """Each study's :func:`hypervolume_so_far`, as a share of the box around all their fronts."""
    scored = [losses[~np.isnan(losses).any(axis=1)] for losses in studies]
    fronts = [moocore.filter_dominated(losses) for losses in scored if len(losses)]
    if not fronts:
        return [np.full(len(losses), np.nan) for losses in studies]
    points = np.concatenate(fronts)
    best, span = points.min(axis=0), np.ptp(points, axis=0)
    size = (1 + _MARGIN) * np.where(span > 0, span, 1)
    return [hypervolume_so_far((losses - best) / size, np.ones_like(size)) for losses in studies]


def confidence_band(curves: Array) -> Band:
    """Student's interval for the mean of the rows. With too few seeds its ends are NaN."""
    mean, n_seeds = curves.mean(axis=0), len(curves)
    if n_seeds < MIN_SEEDS:
        return Band(mean * np.nan, mean, mean * np.nan)
    standard_error = curves.std(axis=0, ddof=1) / np.sqrt(n_seeds)
    margin = scipy.special.stdtrit(n_seeds - 1, (1 + CONFIDENCE) / 2) * standard_error
    return Band(mean - margin, mean, mean + margin)


def is_ahead(curves: Array, rival: Array) -> bool:
    """Whether ``curves`` end below ``rival`` by more than chance, taking them seed by seed."""
    return bool(confidence_band(curves - rival).high[-1] < 0)


def trials_to_match(curves: Array, target: float) -> int | None:
    """How many trials the mean curve takes to reach ``target``, if it ever does."""
    mean = curves.mean(axis=0)
    reached = (mean <= target) | np.isclose(mean, target, rtol=1e-12, atol=0)
    return int(reached.argmax()) + 1 if reached.any() else None

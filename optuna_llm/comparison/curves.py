"""The statistics of a comparison. Lower is better; a row is a seed and a column is a trial."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
import scipy

from optuna_llm.numeric.domain import Array

CONFIDENCE = 0.95
MIN_SEEDS = 3  # Two give an interval that is either vast or, by chance, nil.


class Band(NamedTuple):
    """A mean over seeds, between the ends of its confidence interval."""

    low: Array
    mean: Array
    high: Array


def best_so_far(losses: ArrayLike) -> Array:
    """The running minimum along each row. NaN stands for a trial with no result."""
    return np.fmin.accumulate(np.asarray(losses, dtype=float), axis=-1)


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

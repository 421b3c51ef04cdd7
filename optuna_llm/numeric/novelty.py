"""Which points are new, and whether any are left."""

import numpy as np

from optuna_llm.numeric.blas import matmul
from optuna_llm.numeric.data import SearchData
from optuna_llm.numeric.domain import Array
from optuna_llm.numeric.domain import Mask

_TOLERANCE = 1e-9


def repeats(candidates: Array, data: SearchData) -> Mask:
    """Whether each candidate equals a finished or pending trial on all that the trial used."""
    tried = data.tried
    # Comparing weighted sums first leaves few pairs to compare in full.
    weights, sums, slack = data.checksums
    gaps = np.abs(matmul(np.where(np.isnan(candidates), 0, candidates), weights) - sums)
    candidate, trial = np.nonzero(gaps <= _TOLERANCE * slack)

    repeated = np.zeros(len(candidates), dtype=bool)
    repeated[candidate[_agree(candidates[candidate], tried[trial]).all(axis=1)]] = True
    return repeated


def has_untried_choice(candidates: Array, data: SearchData) -> Mask:
    """Whether each candidate uses a category that no trial has."""
    untried = np.zeros(len(candidates), dtype=bool)
    for axis in np.flatnonzero(data.domain.unordered):
        choices = candidates[:, axis]
        untried |= ~np.isnan(choices) & ~np.isin(choices, data.tried[:, axis])
    return untried


def is_exhausted(data: SearchData) -> bool:
    """Whether every configuration that has the pinned coordinates has been tried."""
    tried, n_values = data.tried, data.domain.n_values[np.isnan(data.pinned)]
    if not np.isnan(tried).any() and np.log(n_values).sum() > np.log(len(tried) + 1):
        return False  # the usual case, which needs no search
    return find_gap(data) is None


def find_gap(data: SearchData) -> Array | None:
    """Coordinates that make a point new whatever fills their NaNs, if there are any."""
    domain, tried, pinned = data.domain, data.tried, data.pinned
    free = np.isnan(pinned)
    # A trial rules out nothing if it is off the pins or the grid, or used a continuous value.
    grid = np.where(domain.step > 0, domain.snap(tried), np.nan)
    tried = tried[_agree(np.where(free, grid, pinned), tried).all(axis=1)]

    offsets = np.where(free, domain.to_values(tried) - domain.low, np.nan)
    steps = np.round(offsets / np.where(domain.step > 0, domain.step, 1))
    gap = _find_uncovered(steps, domain.n_values)
    if gap is None:
        return None
    return np.where(free, domain.to_points(domain.low + gap * domain.step), pinned)


def _find_uncovered(rows: Array, n_values: Array) -> Array | None:
    """Search depth first for a cell of a grid that no row matches. NaN matches anything."""
    unused = np.isnan(rows)
    if len(rows) == 0:
        return np.full(len(n_values), np.nan)
    if unused.all(axis=1).any():
        return None

    axis = unused.sum(axis=0).argmin()  # a conditional parameter comes after its parent
    taken = np.unique(rows[~unused[:, axis], axis])
    untaken = np.setdiff1d(np.arange(min(len(taken) + 1, n_values[axis])), taken)
    for value in untaken[:1] if len(untaken) else taken:
        rest = rows[unused[:, axis] | (rows[:, axis] == value)]
        rest[:, axis] = np.nan
        if (cell := _find_uncovered(rest, n_values)) is not None:
            cell[axis] = value
            return cell
    return None


def _agree(candidates: Array, trials: Array) -> Mask:
    return np.isnan(trials) | (np.abs(candidates - trials) <= _TOLERANCE)

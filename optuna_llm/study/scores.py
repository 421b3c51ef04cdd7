"""One finite number a trial for the numeric search, whatever became of the trial."""

from collections.abc import Sequence
import math

import numpy as np

from optuna_llm.numeric.domain import Array
from optuna_llm.numeric.domain import Mask
from optuna_llm.study.observation import Observation

_FAILED = 1.1  # just past the worst result, on a scale where results span [0, 1]
_UTOPIA = 0.03  # how far beyond the best values a trial aims, where the front spans [0, 1]
_MAX_FRONT = 32  # trials that measure the front, which keeps the time linear


def scalar_losses(trials: Sequence[Observation], rng: np.random.Generator) -> Array:
    """Results span [0, 1], pruned trials fill the worse half of that, and failures come last."""
    losses = np.full(len(trials), _FAILED)
    scored = [i for i, t in enumerate(trials) if t.is_scored]
    if scored:
        feasible = np.array([trials[i].violation == 0 for i in scored])
        losses[scored] = _scalarise(np.array([trials[i].losses for i in scored]), feasible, rng)
    if pruned := [i for i, trial in enumerate(trials) if trial.was_pruned_on_reports]:
        pruned.sort(key=lambda i: _pruning_order(trials[i]))
        median = np.median(losses[scored]) if scored else 0.0
        losses[pruned] = np.linspace(median, 1, len(pruned) + 1)[1:]
    return losses


def largest_constraints(trials: Sequence[Observation]) -> Array | None:
    """Giving no result counts as infeasible too. ``None`` when nothing can be infeasible."""
    largest = np.array([t.largest_constraint for t in trials])
    barren = np.array([not (t.is_scored or t.was_pruned_on_reports) for t in trials], dtype=bool)
    if np.isnan(largest).all() and not barren.any():
        return None
    bound = np.abs(largest[np.isfinite(largest)]).max(initial=0) or 1.0
    return np.where(barren, bound, np.nan_to_num(largest, nan=-bound).clip(-bound, bound))


def _scalarise(losses: Array, feasible: Mask, rng: np.random.Generator) -> Array:
    losses = np.column_stack([_to_unit_range(column) for column in losses.T])
    if losses.shape[1] == 1:
        return losses[:, 0]
    # ParEGO (Knowles, 2006): each trial aims at its own part of the Pareto front, from a utopian
    # point (Steuer and Choo, 1983).
    losses = _to_front_range(losses, losses[feasible] if feasible.any() else losses)
    weighted = (losses + _UTOPIA) * rng.dirichlet(np.ones(losses.shape[1]))
    return _to_unit_range(weighted.max(axis=1) + 0.05 * weighted.sum(axis=1))


def _to_front_range(losses: Array, eligible: Array) -> Array:
    """0 at the front's ideal point and 1 at its nadir point.

    Dominated trials cannot move those, however bad or many. Where the front has no extent,
    the median trial stands in for the nadir.
    """
    ideal = eligible.min(axis=0)
    extent, typical = _nadir(eligible) - ideal, np.median(eligible, axis=0) - ideal
    scale = np.select([extent > 0, typical > 0], [extent, typical], 1)
    return np.asarray((losses - ideal) / scale.clip(1e-300))  # so that no ratio overflows


def _nadir(losses: Array) -> Array:
    """The worst of each objective on the Pareto front, which is read from its ends inwards."""
    rest = losses[np.lexsort(losses.T)].T  # so that the first of a tie is not dominated
    front: list[Array] = []
    while rest.size and len(front) < _MAX_FRONT:
        best = rest[:, rest[len(front) % len(rest)].argmin()]
        front.append(best)
        rest = rest.compress((rest < best[:, None]).any(axis=0), axis=1)
    return np.asarray(np.max(front, axis=0))


def _to_unit_range(losses: Array) -> Array:
    finite = losses[np.isfinite(losses)]
    if not len(finite):
        return np.zeros_like(losses)
    halved = losses.clip(finite.min()) / 2  # so that the span of any two floats is finite
    return np.asarray((halved - halved.min()) / (np.ptp(halved) or 1))


def _pruning_order(trial: Observation) -> tuple[float, float]:
    """The longer a trial survived, the better; then the better its last report."""
    step, value = max(trial.trial.intermediate_values.items())
    return -step, math.inf if math.isnan(value) else trial.signs[0] * value

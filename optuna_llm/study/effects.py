"""What each parameter did to the results, by a Bayesian regression on a parabola for each.

A search soon stays where results are good, with the parameters that matter and with those that
do not. So where the best trials lie says little, and a regression has to tell the two apart.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from itertools import pairwise
import math

import numpy as np
from optuna.distributions import FloatDistribution
from optuna.distributions import IntDistribution

from optuna_llm.numeric.domain import Array
from optuna_llm.study.observation import Observation

Range = FloatDistribution | IntDistribution

MIN_TRIALS = 10

_MAX_CHOICES = 12  # of one parameter; the rarer ones count as one
_WARPS = (0.1, 1.0, 100.0)  # from nearly a logarithm to nearly none
_PENALTIES = np.logspace(-3, 2, 11)
_MIN_EVIDENCE = 2.0  # the log Bayes factor against results that are mere noise
_OUTLIER_GAP = 5
_NEAR_END = 0.9


@dataclass(frozen=True)
class Effect:
    """One parameter's effect.

    Attributes:
        share: The part of the results' variance that it explains, from 0 to 1.
        gain_at_low: How surely results improve toward the lowest value tried, close to that
            value, in standard errors. It is 0 for a categorical parameter.
        gain_at_high: The same for the highest value.
    """

    share: float
    gain_at_low: float = 0.0
    gain_at_high: float = 0.0


@dataclass(frozen=True)
class _Fit:
    evidence: float
    weights: Array
    covariance: Array
    explained: float


def estimate_effects(trials: Sequence[Observation], objective: int = 0) -> dict[str, Effect]:
    """The effects on one objective, largest first. There are none if chance explains as much."""
    scored = [t for t in trials if t.is_complete and math.isfinite(t.losses[objective])]
    if len(scored) < MIN_TRIALS:
        return {}
    scored = _without_outliers(scored, objective)
    losses = np.array([trial.losses[objective] for trial in scored])
    distributions = {name: d for trial in scored for name, d in trial.distributions.items()}
    if losses.min() == losses.max() or not distributions:
        return {}

    blocks = {}
    for name, distribution in distributions.items():
        if isinstance(distribution, Range):
            blocks[name] = _parabola(scored, name, distribution.log)
        else:
            blocks[name] = _indicators(scored, name)
    fit = _regress(np.hstack(list(blocks.values())), losses)
    if fit.evidence < _MIN_EVIDENCE:
        return {}

    variances, gains, start = {}, {}, 0
    for name, block in blocks.items():
        own = slice(start, start + block.shape[1])
        start = own.stop
        variances[name] = float(np.var(block @ fit.weights[own]))
        if isinstance(distributions[name], Range):
            gains[name] = _gains(fit.weights[own], fit.covariance[own, own])
    scale = fit.explained / sum(variances.values())
    return {
        name: Effect(scale * variances[name], *gains.get(name, ()))
        for name in sorted(variances, key=lambda name: -variances[name])
    }


def has_number(trial: Observation, name: str) -> bool:
    """A trial that was added from elsewhere may have a choice under the same name."""
    return isinstance(trial.distributions.get(name), Range)


def _without_outliers(trials: list[Observation], objective: int) -> list[Observation]:
    """A few trials that blew up would be blamed on whatever value only they had."""
    regrets = _above_least(np.array([trial.losses[objective] for trial in trials]))
    worst_tenth = np.sort(regrets)[-(len(regrets) // 10 + 1) :]
    for below, above in pairwise(worst_tenth):
        if 0 < below < above / _OUTLIER_GAP:
            return list(compress(trials, regrets <= below))
    return trials


def _above_least(values: Array) -> Array:
    return np.asarray(values / 2 - values.min() / 2)  # halved, so that any gap is finite


def _parabola(trials: list[Observation], name: str, log: bool) -> Array:
    """The columns x and x², where the values tried span [-1, 1]."""
    present = np.array([has_number(trial, name) for trial in trials])
    values = np.array([trial.params[name] for trial in compress(trials, present)], dtype=float)
    if log:
        values = np.log(values.clip(np.finfo(float).tiny))  # An enqueued value can be anything.
    gaps = _above_least(values)
    x = 2 * (gaps / (gaps.max() or 1)) - 1
    return _centre(np.column_stack([x, x**2]), present)


def _indicators(trials: list[Observation], name: str) -> Array:
    """A column for each choice."""
    present = np.array([name in trial.params for trial in trials])
    values = [repr(trial.params[name]) for trial in trials if name in trial.params]
    choices = [choice for choice, _ in Counter(values).most_common(_MAX_CHOICES)]
    return _centre(np.equal.outer(values, choices).astype(float), present)


def _centre(columns: Array, present: np.ndarray) -> Array:
    """With zeros for the trials that lack it, a parameter takes no credit for its branch."""
    centred = np.zeros((len(present), columns.shape[1]))
    centred[present] = columns - columns.mean(axis=0)
    return centred


def _regress(features: Array, losses: Array) -> _Fit:
    """Ridge regression, with the penalty and the warp of the losses that are most likely."""
    n_free = len(losses) - 1
    regrets = _above_least(losses)
    regrets /= max(np.quantile(regrets, 0.75), 1e-12 * regrets.max())
    eigenvalues, basis = np.linalg.eigh(features.T @ features)
    eigenvalues = eigenvalues.clip(0)

    best_likelihood = -math.inf
    for warp in _WARPS:
        targets = np.log1p(regrets / warp)
        targets -= targets.mean()
        log_jacobian = -np.log(warp + regrets).sum()
        projected = basis.T @ (features.T @ targets)
        for penalty in _PENALTIES:
            precisions = eigenvalues + penalty
            left = 1 - (projected**2 / precisions).sum() / (targets @ targets)
            noise = left * (targets @ targets) / n_free
            complexity = np.log(precisions / penalty).sum() / 2
            likelihood = log_jacobian - n_free / 2 * math.log(noise) - complexity
            if likelihood > best_likelihood:
                best_likelihood = likelihood
                best = projected, precisions, left, noise, complexity

    projected, precisions, left, noise, complexity = best
    return _Fit(
        evidence=-n_free / 2 * math.log(left) - complexity,
        weights=basis @ (projected / precisions),
        covariance=noise * (basis / precisions) @ basis.T,
        explained=float(1 - left),
    )


def _gains(weights: Array, covariance: Array) -> tuple[float, float]:
    """The outward fall of a parabola near its low end and near its high end."""
    outward = np.array([[-1, 2 * _NEAR_END], [1, 2 * _NEAR_END]])  # derivatives of x and x²
    errors = np.sqrt(np.diag(outward @ covariance @ outward.T))
    low, high = -(outward @ weights) / errors
    return float(low), float(high)

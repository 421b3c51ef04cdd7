"""How much a candidate promises, judging by the trials so far."""

from collections.abc import Callable

import numpy as np
from scipy.special import erfcx
from scipy.special import log_ndtr

from optuna_llm.numeric.domain import Array
from optuna_llm.numeric.evidence import Evidence
from optuna_llm.numeric.gaussian_process import GaussianProcess

Acquisition = Callable[[Array], Array]

_MAX_TRAINING_SIZE = 120  # a process takes cubic time


def fit_acquisition(evidence: Evidence) -> Acquisition:
    """The logarithm of expected improvement times the probability of being feasible."""
    kept = _training_rows(evidence)
    domain, points = evidence.domain, evidence.points[kept]
    targets = warp(evidence.losses[kept])
    loss = GaussianProcess.fit(domain, points, targets)
    incumbent = targets[0]
    any_feasible = evidence.violations.min() == 0

    constraint = None
    if evidence.constraints is not None and evidence.violations.max() > 0:
        constraint = GaussianProcess.fit(domain, points, _squash(evidence.constraints[kept]))

    if len(pending := evidence.pending[-_MAX_TRAINING_SIZE:]):
        loss = _assume_disappointing(loss, pending)
        constraint = constraint and _assume_disappointing(constraint, pending)

    def acquisition(candidates: Array) -> Array:
        scores = np.zeros(len(candidates))
        if any_feasible:
            scores += log_expected_improvement(*loss.predict(candidates), incumbent)
        if constraint:
            mean, std = constraint.predict(candidates)
            scores += log_ndtr(-mean / std)
        return scores

    return acquisition


def warp(losses: Array) -> Array:
    """Standardised losses, with the bad ones compressed so that they hide no detail."""
    gaps = losses / 4 - losses.min() / 4  # quartered, so that no sum overflows
    if not gaps.any():
        return gaps
    warped = np.log(gaps + np.median(gaps[gaps > 0]))
    return np.asarray((warped - warped.mean()) / warped.std())


def log_expected_improvement(mean: Array, std: Array, incumbent: float) -> Array:
    """In logarithms, hopeless candidates can still be ranked (Ament et al., 2023)."""
    z = np.clip((incumbent - mean) / std, -1e4, 25)
    mills_ratio = np.sqrt(np.pi / 2) * erfcx(-z / np.sqrt(2))
    return np.asarray(np.log(std) - z**2 / 2 + np.log1p(z * mills_ratio))


def _training_rows(evidence: Evidence) -> list[int]:
    """The best trials, starting with the incumbent, and then the latest."""
    best, rest = np.split(evidence.ranking, [_MAX_TRAINING_SIZE // 2])
    return [*best, *np.sort(rest)[-_MAX_TRAINING_SIZE // 2 :]]


def _squash(constraints: Array) -> Array:
    """Constraints at about unit size, with their signs kept."""
    constraints = np.nan_to_num(constraints) / 4
    sizes = np.abs(constraints)
    if not sizes.any():
        return constraints
    return np.asarray(2 * constraints / (sizes + np.median(sizes[sizes > 0])))


def _assume_disappointing(process: GaussianProcess, pending: Array) -> GaussianProcess:
    """Make up poor results for pending trials, so that parallel workers spread out."""
    mean, std = process.predict(pending)
    return process.assuming(pending, mean + std)

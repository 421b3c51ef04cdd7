"""How much a candidate promises, judging by the trials so far."""

from collections.abc import Callable

import numpy as np
import scipy  # loads its parts on first use, which keeps our own import quick

from optuna_llm.numeric.data import SearchData
from optuna_llm.numeric.domain import Array
from optuna_llm.numeric.gaussian_process import GaussianProcess
from optuna_llm.numeric.region import MAX_TRIALS
from optuna_llm.numeric.region import Region

Acquisition = Callable[[Array], Array]


def fit_acquisition(data: SearchData, region: Region) -> Acquisition:
    """The logarithm of expected improvement times the probability of being feasible."""
    points = region.zoom_in(data.points[region.trials])
    pending = region.zoom_in(data.pending[-MAX_TRIALS:])

    def fit(targets: Array) -> GaussianProcess:
        process = GaussianProcess.fit(data.domain, points, targets)
        if not len(pending):
            return process
        # Assume that pending trials will disappoint, so that parallel workers spread out.
        mean, std = process.predict(pending)
        return process.assuming(pending, mean + std)

    targets = _warp(data.losses[region.trials])
    violations = data.violations[region.trials]
    loss = fit(targets) if violations[0] == 0 else None  # feasibility comes first
    constraint = None
    if data.constraints is not None and violations.any():
        constraint = fit(_squash(data.constraints[region.trials]))

    def acquisition(candidates: Array) -> Array:
        candidates = region.zoom_in(candidates)
        scores = np.zeros(len(candidates))
        if loss:
            scores += _log_expected_improvement(*loss.predict(candidates), targets[0])
        if constraint:
            mean, std = constraint.predict(candidates)
            scores += scipy.special.log_ndtr(-mean / std)
        return scores

    return acquisition


def _warp(losses: Array) -> Array:
    """Standardised losses, with the bad ones compressed so that they hide no detail."""
    gaps: Array = losses / 4 - losses.min() / 4  # quartered, so that no sum overflows
    if not gaps.any():
        return gaps
    typical = np.median(gaps[gaps > 0])
    with np.errstate(over="ignore"):
        ratios = np.minimum(gaps / typical, 100)  # a disaster teaches no more than a bad trial
    warped = np.log(2 + ratios)
    return np.asarray((warped - warped.mean()) / warped.std())


def _squash(constraints: Array) -> Array:
    """Constraints between -2 and 2, with their signs kept."""
    constraints = np.nan_to_num(constraints) / 4
    sizes = np.abs(constraints)
    if not sizes.any():
        return constraints
    return np.asarray(2 * constraints / (sizes + np.median(sizes[sizes > 0])))


def _log_expected_improvement(mean: Array, std: Array, incumbent: float) -> Array:
    """In logarithms, hopeless candidates can still be ranked (Ament et al., 2023)."""
    z = np.clip((incumbent - mean) / std, -1e4, 25)
    mills_ratio = np.sqrt(np.pi / 2) * scipy.special.erfcx(-z / np.sqrt(2))
    return np.asarray(np.log(std) - z**2 / 2 + np.log1p(z * mills_ratio))

"""How much a candidate promises: a sum of logarithms, one for each term in `_TERMS`."""

from collections.abc import Callable

import numpy as np
import scipy  # loads its parts on first use, which keeps our own import quick

from optuna_llm.numeric.candidates import MAX_TRIALS
from optuna_llm.numeric.candidates import Region
from optuna_llm.numeric.data import SearchData
from optuna_llm.numeric.domain import Array
from optuna_llm.numeric.gaussian_process import GaussianProcess
from optuna_llm.numeric.hypervolume import undominated_cells

Term = Callable[[Array], Array]  # from candidates to logarithms

_FAILED = 1.1  # just past the worst result, on a scale where results span [0, 1]


def fit_acquisition(data: SearchData, region: Region) -> Term:
    terms = [term for fit in _TERMS if (term := fit(data, region))]
    return lambda candidates: sum((term(candidates) for term in terms), np.zeros(len(candidates)))


def _improvement(data: SearchData, region: Region) -> Term | None:
    """Expected improvement, once a trial has been feasible."""
    results = data.results
    if results.violations[results.ranking[0]] > 0 and not results.n_reports.any():
        return None
    if results.losses.shape[1] > 1:
        return _hypervolume_improvement(data, region)
    losses = np.where(results.is_scored, results.shortfalls, _FAILED)
    pruned = results.ranking[results.n_reports[results.ranking] > 0]
    median = np.median(losses[results.is_scored]) if results.is_scored.any() else 0.0
    losses[pruned] = np.linspace(median, 1, len(pruned) + 1)[1:]
    targets = _fit_warp(losses[region.trials])(losses[region.trials])
    predict = _regress(data, region, targets)
    return lambda candidates: _log_expected_improvement(*predict(candidates), targets[0])


def _hypervolume_improvement(data: SearchData, region: Region) -> Term:
    centres, volumes = undominated_cells(data.results)
    losses = np.nan_to_num(data.results.scaled_losses[region.trials], nan=_FAILED)
    warps = [_fit_warp(column) for column in losses.T]
    models = [_regress(data, region, warp(y)) for warp, y in zip(warps, losses.T, strict=True)]
    thresholds = [warp(column) for warp, column in zip(warps, centres.T, strict=True)]

    def term(candidates: Array) -> Array:
        chances = np.ones((len(candidates), len(volumes)))
        for predict, threshold in zip(models, thresholds, strict=True):
            mean, std = predict(candidates)
            chances *= scipy.special.ndtr((threshold - mean[:, None]) / std[:, None])
        return np.asarray(np.log(chances @ volumes + 1e-300))

    return term


def _feasibility(data: SearchData, region: Region) -> Term | None:
    """The probability of a result that meets the constraints."""
    results = data.results
    largest = results.constraints[np.isfinite(results.constraints)]
    bound = np.abs(largest).max(initial=0) or 1.0
    constraints = np.nan_to_num(results.constraints, nan=-bound).clip(-bound, bound)
    constraints = np.where(results.has_failed, bound, constraints)[region.trials]
    if (constraints <= 0).all():
        return None
    predict = _regress(data, region, _squash(constraints))
    return lambda candidates: scipy.special.log_ndtr(-np.divide(*predict(candidates)))


_TERMS = _improvement, _feasibility


def _regress(
    data: SearchData, region: Region, targets: Array
) -> Callable[[Array], tuple[Array, Array]]:
    """From candidates to the mean and standard deviation of their targets."""
    process = GaussianProcess.fit(data.domain, region.zoom_in(data.points[region.trials]), targets)
    if len(pending := region.zoom_in(data.pending[-MAX_TRIALS:])):
        # Assume that pending trials will disappoint, so that parallel workers spread out.
        mean, std = process.predict(pending)
        process = process.assuming(pending, mean + std)
    return lambda candidates: process.predict(region.zoom_in(candidates))


def _fit_warp(losses: Array) -> Callable[[Array], Array]:
    """Standardises these losses, with the bad ones compressed so that they hide no detail."""
    gaps = losses - losses.min()
    typical = max(np.median(gaps[gaps > 0]), 1e-300) if gaps.any() else 1.0

    def compress(values: Array) -> Array:
        ratios = (values - losses.min()) / typical
        # A disaster teaches no more than a bad trial.
        return np.asarray(np.log(2 + ratios.clip(-1.99, 100)))

    mean, std = compress(losses).mean(), compress(losses).std() or 1.0
    return lambda values: (compress(values) - mean) / std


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

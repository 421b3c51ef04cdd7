"""How much a candidate promises: a sum of logarithms, one for each term in `_TERMS`."""

from collections.abc import Callable

import numpy as np
import scipy  # loads its parts on first use, which keeps our own import quick

from optuna_llm.numeric.candidates import MAX_TRIALS
from optuna_llm.numeric.data import SearchData
from optuna_llm.numeric.domain import Array
from optuna_llm.numeric.gaussian_process import GaussianProcess
from optuna_llm.numeric.hypervolume import undominated_cells
from optuna_llm.numeric.surrogate import Surrogate
from optuna_llm.numeric.surrogate import fit_warp
from optuna_llm.numeric.surrogate import impute_pruned

Term = Callable[[Array], Array]  # from candidates to logarithms


def fit_acquisition(data: SearchData, surrogate: Surrogate) -> Term:
    terms = [term for fit in _TERMS if (term := fit(data, surrogate))]
    return lambda candidates: sum((term(candidates) for term in terms), np.zeros(len(candidates)))


def _improvement(data: SearchData, surrogate: Surrogate) -> Term | None:
    """Expected improvement on the best feasible trial."""
    results = data.results
    trials = surrogate.trials(~results.has_failed)
    if results.n_objectives > 1 or not len(trials):
        return None
    losses, pruning_level = impute_pruned(results)
    incumbent = losses[trials[0]]
    if 0 < results.violations[trials[0]] < np.inf:
        if not results.n_reports.any():
            return None
        incumbent = pruning_level  # To be found feasible, a trial must first get past the pruner.
    warp = fit_warp(losses[trials])
    predict = surrogate.regress(trials, warp(losses[trials]), surrogate.expected_loss)
    return lambda candidates: _log_expected_improvement(
        *predict(candidates), warp(np.array(incumbent))
    )


def _hypervolume_improvement(data: SearchData, surrogate: Surrogate) -> Term | None:
    """The same for several objectives."""
    results = data.results
    trials = surrogate.trials(results.is_scored)
    if results.n_objectives == 1 or not len(trials) or results.violations[trials[0]] > 0:
        return None
    centres, volumes = undominated_cells(results)
    objectives = []
    for losses, thresholds in zip(results.scaled_losses[trials].T, centres.T, strict=True):
        warp = fit_warp(losses)
        objectives.append((surrogate.regress(trials, warp(losses)), warp(thresholds)))

    def term(candidates: Array) -> Array:
        chances = np.ones((len(candidates), len(volumes)))
        for predict, thresholds in objectives:
            mean, std = predict(candidates)
            chances *= scipy.special.ndtr((thresholds - mean[:, None]) / std[:, None])
        return np.asarray(np.log(chances @ volumes + 1e-300))

    return term


def _feasibility(data: SearchData, surrogate: Surrogate) -> Term | None:
    """The probability of meeting the constraints, by the trials that got as far as to set any."""
    trials = surrogate.trials(~np.isnan(data.results.constraints))
    constraints = data.results.constraints[trials]
    if (constraints <= 0).all():
        return None
    predict = surrogate.regress(trials, _squash(constraints))
    return lambda candidates: scipy.special.log_ndtr(-np.divide(*predict(candidates)))


def _success(data: SearchData, surrogate: Surrogate) -> Term | None:
    """The probability of not failing."""
    return surrogate.failures.log_success if surrogate.failures else None


def _off_the_edges(data: SearchData, surrogate: Surrogate) -> Term | None:
    """People draw ranges wide, so at their ends a training tends to diverge or to learn nothing.

    This prior fades as trials come in, so an edge that proves good is still reached.
    """
    if data.results.n_objectives > 1:
        return None  # The ends of a trade-off do lie at the edges.
    weight = 4 / (data.is_within_reach.sum() + 5)

    def term(candidates: Array) -> Array:
        positions = candidates[:, ~data.domain.unordered].clip(0, 1)
        return np.asarray(weight * np.nansum(np.log(0.05 + 4 * positions * (1 - positions)), 1))

    return term


def _priors(data: SearchData, surrogate: Surrogate) -> Term | None:
    """A pull that fades as trials come in (Hvarfner et al., 2022), or if they disagree with it."""
    if not data.priors:
        return None
    weights = 8 * surrogate.trusts / (len(data.points) + 5) / np.sqrt(len(data.priors))
    return lambda candidates: -weights @ np.array([prior(candidates) for prior in data.priors])


def _cheapness(data: SearchData, surrogate: Surrogate) -> Term | None:
    """Divides by a power of the cost, which falls as the study goes on (Lee et al., 2020)."""
    if data.costs is None:
        return None
    known = np.flatnonzero(data.costs > 0)[-MAX_TRIALS:]
    if len(known) < 2:
        return None
    logs = np.log(data.costs[known])
    process = GaussianProcess.typical(data.domain, data.points[known], logs - logs.mean())
    power = 20 / (len(known) + 20)
    return lambda candidates: -power * process.predict(candidates)[0]


_TERMS = (
    _improvement,
    _hypervolume_improvement,
    _feasibility,
    _success,
    _off_the_edges,
    _priors,
    _cheapness,
)


def _squash(constraints: Array) -> Array:
    """Constraints between -2 and 2, with their signs kept."""
    constraints = np.nan_to_num(constraints) / 4
    sizes = np.abs(constraints)
    if not sizes.any():
        return constraints
    return np.asarray(2 * constraints / (sizes + np.median(sizes[sizes > 0])))


def _log_expected_improvement(mean: Array, std: Array, incumbent: Array) -> Array:
    """In logarithms, hopeless candidates can still be ranked (Ament et al., 2023)."""
    z = np.clip((incumbent - mean) / std, -1e4, 25)
    mills_ratio = np.sqrt(np.pi / 2) * scipy.special.erfcx(-z / np.sqrt(2))
    return np.asarray(np.log(std) - z**2 / 2 + np.log1p(z * mills_ratio))

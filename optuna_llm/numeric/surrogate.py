"""From results to models of them: which number each trial stands for, and its regression."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from optuna_llm.numeric.candidates import MAX_TRIALS
from optuna_llm.numeric.candidates import Region
from optuna_llm.numeric.data import SearchData
from optuna_llm.numeric.domain import Array
from optuna_llm.numeric.domain import Indices
from optuna_llm.numeric.domain import Mask
from optuna_llm.numeric.failures import FailureModel
from optuna_llm.numeric.gaussian_process import GaussianProcess
from optuna_llm.numeric.priors import Prior
from optuna_llm.numeric.priors import trust
from optuna_llm.numeric.results import Results

Predict = Callable[[Array], tuple[Array, Array]]  # from candidates to means and deviations


@dataclass(frozen=True)
class Surrogate:
    """Fits models to the trials that teach about a region."""

    data: SearchData
    region: Region

    @cached_property
    def failures(self) -> FailureModel | None:
        points = self.data.points[-MAX_TRIALS:]
        has_failed = self.data.results.has_failed[-MAX_TRIALS:]
        if np.isnan(points[has_failed]).all():
            return None
        return FailureModel.fit(self.data.domain, points, has_failed)

    @cached_property
    def trusts(self) -> Array:
        """In each of the priors."""
        points = self.data.points[-MAX_TRIALS:]
        ranks = np.argsort(self.data.results.ranking)[-MAX_TRIALS:].astype(float)
        return np.array([trust(prior, points, ranks) for prior in self.data.priors])

    def expected_loss(self, points: Array) -> Array:
        """By the priors, as far as they are trusted."""
        weights = self.trusts / max(1, self.trusts.sum())
        expected = np.array([prior(points) for prior in self.data.priors]).reshape(-1, len(points))
        return np.asarray(weights @ expected)

    def trials(self, is_wanted: Mask) -> Indices:
        """Those of the region's trials that are wanted, the best of all first."""
        return self.region.trials[is_wanted[self.region.trials]]

    def regress(self, trials: Indices, targets: Array, prior_mean: Prior | None = None) -> Predict:
        """Lower targets are better."""
        data, zoom_in = self.data, self.region.zoom_in
        if prior_mean and data.priors:
            known = prior_mean(data.points[trials])
            predict = self.regress(trials, targets - known + known.mean())

            def with_prior(candidates: Array) -> tuple[Array, Array]:
                mean, std = predict(candidates)
                return mean + prior_mean(candidates) - known.mean(), std

            return with_prior
        process = GaussianProcess.fit(data.domain, zoom_in(data.points[trials]), targets)
        if self.failures and self.failures.credence > 0.1:
            # With no result in it, a failing region would look uncertain and so promising.
            failed = data.points[data.results.has_failed][-MAX_TRIALS:]
            whole = failed[data.branches.are_whole(failed)]
            process = process.disappointed(zoom_in(whole), 2 * self.failures.credence)
        # Assume that pending trials will disappoint, so that parallel workers spread out.
        process = process.disappointed(zoom_in(data.pending[-MAX_TRIALS:]), 1)
        return lambda candidates: process.predict(zoom_in(candidates))


def impute_pruned(results: Results) -> tuple[Array, float]:
    """The shortfalls, and the level beyond which pruned trials lie in the order of their ranks.

    That level is the median result, or the best feasible one if it is worse.
    """
    losses, level = results.shortfalls.copy(), 0.0
    if results.is_scored.any():
        level = float(np.median(losses[results.is_scored]))
    if results.is_feasible.any():
        level = max(level, losses[results.is_feasible].min())
    pruned = results.ranking[results.n_reports[results.ranking] > 0]
    losses[pruned] = np.linspace(level, max(1, level + 0.5), len(pruned) + 1)[1:]
    return losses, level


def fit_warp(losses: Array) -> Callable[[Array], Array]:
    """A transform that standardises these losses, and keeps the detail among the good ones.

    The worse half counts by rank alone (Song et al., 2024), so a disaster is just a bad trial.
    """
    gaps, in_order = losses - losses.min(), np.sort(losses)
    typical = max(np.median(gaps[gaps > 0]), 1e-300) if gaps.any() else 1.0

    def compress(values: Array) -> Array:
        ratios = (values - in_order[0]) / typical
        ranks = np.searchsorted(in_order, values) / len(losses)
        ratios = np.where(ratios > 1, np.maximum(1, 2 * ranks), ratios)
        return np.asarray(np.log(2 + ratios.clip(-1.99)))

    mean, std = compress(losses).mean(), compress(losses).std() or 1.0
    return lambda values: (compress(values) - mean) / std

"""The second paper's baselines: EI and UCB on scikit-learn's Gaussian process."""

from collections.abc import Callable
from typing import Any
import warnings

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import RandomSampler
from optuna.search_space import intersection_search_space
from optuna.trial import FrozenTrial
from optuna.trial import TrialState
from scipy.stats import norm
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels

from optuna_llm.comparison.studies import loss
from optuna_llm.numeric.domain import Array
from optuna_llm.space import Space

Acquisition = Callable[[Array, Array], Array]  # of the predicted gain and its standard deviation

_N_CANDIDATES = 1000
_REFINEMENTS = (0.1, 0.03, 0.01)  # step sizes around the best candidate


def expected_improvement(gain: Array, std: Array) -> Array:
    return np.asarray(gain * norm.cdf(gain / std) + std * norm.pdf(gain / std))


def upper_confidence_bound(gain: Array, std: Array) -> Array:
    return gain + 2 * std


class BayesianSampler(RandomSampler):
    """Textbook Bayesian optimisation, which shares no surrogate with the samplers under test."""

    def __init__(self, *, acquisition: Acquisition, seed: int) -> None:
        super().__init__(seed)
        self._acquisition = acquisition
        self._seed = seed

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        return intersection_search_space(study.get_trials(deepcopy=False))

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        if not (space := Space(search_space)):
            return {}
        history = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        losses = np.array([loss(past, study.direction) for past in history])
        process = _fit(space.encode([past.params for past in history]), losses)

        def best_of(candidates: Array) -> Array:
            candidates = space.domain.snap(candidates)
            mean, std = process.predict(candidates, return_std=True)
            return np.asarray(candidates[self._acquisition(losses.min() - mean, std).argmax()])

        rng, shape = np.random.default_rng([self._seed, trial.number]), (_N_CANDIDATES, len(space))
        point = best_of(rng.random(shape))
        for step in _REFINEMENTS:
            point = best_of(rng.normal(point, step, shape))
        return space.decode(point)


def _fit(points: Array, losses: Array) -> Any:
    matern = kernels.Matern(np.full(points.shape[1], 0.5), (0.05, 10), nu=2.5)
    kernel = kernels.ConstantKernel() * matern + kernels.WhiteKernel(1e-3, (1e-8, 1))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return GaussianProcessRegressor(kernel, normalize_y=True).fit(points, losses)

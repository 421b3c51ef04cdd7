"""What was known before the first trial, by the user or an earlier study, and how far it holds."""

from collections.abc import Callable

import numpy as np

from optuna_llm.numeric.domain import Array
from optuna_llm.numeric.domain import Domain
from optuna_llm.numeric.gaussian_process import GaussianProcess

Prior = Callable[[Array], Array]  # from points to expected losses, with a spread of about 1

_WIDTH = 0.15  # of a range: how far from a likely value the best one may well lie
_INITIAL_TRUST, _N_IMAGINED = 0.4, 1  # as if so many trials had agreed so well


def around(domain: Domain, low: Array, high: Array) -> Prior:
    """The best lies between these points. They are NaN on the axes of which nothing is known."""
    axes = ~np.isnan(low)

    def prior(points: Array) -> Array:
        distances = np.maximum(low - points, points - high)[:, axes].clip(0)
        misses = np.where(domain.unordered[axes], distances > 1e-9, distances / _WIDTH)
        penalties = np.where(np.isnan(distances), 0.5, np.log1p(misses**2))
        return np.asarray(penalties.sum(axis=1) / np.sqrt(axes.sum()))

    return prior


def from_results(domain: Domain, points: Array, targets: Array) -> Prior:
    """An earlier study's landscape, on the axes that it shares with this one."""
    axes = np.asarray(~np.isnan(points).all(axis=0))
    process = GaussianProcess.fit(domain.select(axes), points[:, axes], targets, noise=0.02)
    return lambda candidates: process.predict(candidates[:, axes])[0]


def trust(prior: Prior, points: Array, ranks: Array) -> float:
    """From 0 to 1, by how well the prior has predicted the order of the results."""
    expected = prior(points)
    agreement = np.corrcoef(expected, ranks)[0, 1] if np.ptp(expected) > 1e-9 else _INITIAL_TRUST
    mean = (len(ranks) * agreement + _N_IMAGINED * _INITIAL_TRUST) / (len(ranks) + _N_IMAGINED)
    return float(max(mean, 0))

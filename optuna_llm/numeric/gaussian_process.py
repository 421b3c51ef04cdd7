"""A Gaussian process over mixed, conditional points, with priors that suit few trials."""

from dataclasses import dataclass
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

from optuna_llm.numeric.domain import Array
from optuna_llm.numeric.domain import Domain


@dataclass(frozen=True)
class GaussianProcess:
    """Matérn 5/2 with one length scale a parameter. Targets should have about unit variance."""

    domain: Domain
    points: Array
    targets: Array
    relevance: Array  # the inverse squared length scales
    signal: float  # a variance, as is the noise
    noise: float

    @classmethod
    def fit(cls, domain: Domain, points: Array, targets: Array) -> Self:
        """Take the most probable hyperparameters, given log-normal priors."""
        d = len(domain)
        prior_mean = np.append(np.full(d, -2 * np.log(0.25 * np.sqrt(d))), [0, -5])
        prior_std = np.append(np.full(d, 1.6), [1, 2])
        gaps = squared_gaps(domain, points, points)

        def cost(z: Array) -> tuple[float, Array]:
            value, gradient = _surprise(np.exp(prior_mean + prior_std * z), gaps, targets)
            return value + z @ z / 2, gradient * prior_std + z

        z = minimize(cost, np.zeros(d + 2), jac=True, method="L-BFGS-B", options={"maxiter": 6}).x
        found = np.exp(prior_mean + prior_std * np.clip(z, -5, 5))
        return cls(domain, points, targets, found[:d], found[-2], found[-1])

    def predict(self, points: Array) -> tuple[Array, Array]:
        """The mean and standard deviation of the noiseless target at each point."""
        whitener, whitened_targets = self._posterior
        whitened = self._covariance(points) @ whitener.T
        variance = self.signal - (whitened**2).sum(axis=1)
        return whitened @ whitened_targets, np.sqrt(np.maximum(variance, 1e-12))

    def assuming(self, points: Array, targets: Array) -> Self:
        """The same process with more observations."""
        return replace(
            self,
            points=np.concatenate([self.points, points]),
            targets=np.concatenate([self.targets, targets]),
        )

    def _covariance(self, points: Array) -> Array:
        gaps = squared_gaps(self.domain, points, self.points)
        return self.signal * _matern(gaps @ self.relevance)[0]

    @cached_property
    def _posterior(self) -> tuple[Array, Array]:
        whitener = _whitener(self._covariance(self.points), self.noise)
        return whitener, whitener @ self.targets


def squared_gaps(domain: Domain, a: Array, b: Array) -> Array:
    """How far apart each pair of points is on each axis. Categories only differ or do not."""
    a, b = a[:, None], b[None]
    gaps = (np.nan_to_num(a, nan=0.5) - np.nan_to_num(b, nan=0.5)) ** 2
    one_unused = np.isnan(a) != np.isnan(b)
    return np.where(domain.unordered, (gaps > 0) | one_unused, gaps + one_unused / 4)


def _matern(squared_distance: Array) -> tuple[Array, Array]:
    """The correlation, and its derivative by the squared distance."""
    r = np.sqrt(5 * squared_distance)
    decay = np.exp(-r)
    return (1 + r + r * r / 3) * decay, -5 / 6 * (1 + r) * decay


def _whitener(covariance: Array, noise: float) -> Array:
    """The inverse of the noisy covariance's Cholesky factor."""
    noisy = covariance + (noise + 1e-8 * covariance[0, 0]) * np.eye(len(covariance))
    inverse: Array = lapack.dtrtri(np.linalg.cholesky(noisy), lower=True)[0]
    return inverse


def _surprise(hyperparameters: Array, gaps: Array, targets: Array) -> tuple[float, Array]:
    """The negative log likelihood, and its gradient by the hyperparameters' logarithms.

    Rasmussen and Williams (2006), equations 5.8 and 5.9.
    """
    relevance, (signal, noise) = hyperparameters[:-2], hyperparameters[-2:]
    correlation, slope = _matern(gaps @ relevance)
    whitener = _whitener(signal * correlation, noise)
    precision = whitener.T @ whitener
    alpha = precision @ targets
    value = targets @ alpha / 2 - np.log(whitener.diagonal()).sum()
    outer = (precision - np.outer(alpha, alpha)) / 2
    by_relevance = signal * np.tensordot(outer * slope, gaps)
    gradient = np.append(by_relevance, [np.vdot(outer, correlation), outer.trace()])
    return value, gradient * hyperparameters

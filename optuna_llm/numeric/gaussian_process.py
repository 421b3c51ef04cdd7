"""A Gaussian process over mixed, conditional points, with priors that suit few trials."""

from dataclasses import dataclass
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
import scipy  # loads its parts on first use, which keeps our own import quick

from optuna_llm.numeric.blas import matmul
from optuna_llm.numeric.domain import Array
from optuna_llm.numeric.domain import Domain

_NOISE = 0.0025

# Centred coordinates, and labels that only differ or do not: a category, or "unused".
_Parts = tuple[Array, Array]


@dataclass(frozen=True)
class GaussianProcess:
    """A linear trend plus Matérn 5/2 with one length scale a parameter.

    The trend carries what few trials can show, such as "wider is better", to the whole space.
    Targets should have about unit variance.
    """

    domain: Domain
    points: Array
    targets: Array
    relevance: Array  # the inverse squared length scales
    signal: float  # a variance, as is the noise
    noise: float

    @classmethod
    def typical(cls, domain: Domain, points: Array, targets: Array) -> Self:
        """Take the medians of the hyperparameters' priors."""
        length_scale = 0.4 * np.sqrt(len(domain))  # grows as distances do (Hvarfner et al., 2024)
        return cls(domain, points, targets, np.full(len(domain), length_scale**-2), 1.5, _NOISE)

    @classmethod
    def fit(cls, domain: Domain, points: Array, targets: Array, noise: float = _NOISE) -> Self:
        """Take the most probable hyperparameters. ``noise`` is the median of its prior."""
        d, prior = len(domain), cls.typical(domain, points, targets)
        medians = np.append(prior.relevance, [prior.signal, noise])
        spreads = np.append(np.full(d, 1.4), [1, 2])
        gaps = squared_gaps(domain, points, points)
        _, trend = _distance_and_trend(domain, prior._parts, prior._parts, prior.relevance)

        def hyperparameters(z: Array) -> Array:
            return np.asarray(medians * np.exp(spreads * z.clip(-7, 7)))

        def cost(z: Array) -> tuple[float, Array]:
            value, gradient = _negative_log_likelihood(hyperparameters(z), gaps, trend, targets)
            return value + float(z @ z) / 2, gradient * spreads + z

        z = scipy.optimize.minimize(
            cost, np.zeros(d + 2), jac=True, method="L-BFGS-B", options={"maxiter": 5}
        ).x
        found = hyperparameters(z)
        return cls(domain, points, targets, found[:d], found[-2], found[-1])

    def predict(self, points: Array) -> tuple[Array, Array]:
        """The mean and standard deviation of the noiseless target at each point."""
        whitener, whitened_targets = self._posterior
        coordinates, _ = parts = _split(self.domain, points)
        whitened = matmul(self._covariance(parts), whitener.T)
        prior = self.signal + _trend(self.domain, np.vecdot(coordinates, coordinates), 0)
        variance = prior - np.vecdot(whitened, whitened)
        return whitened @ whitened_targets, np.sqrt(np.maximum(variance, 1e-12))

    def leave_one_out(self) -> tuple[Array, Array]:
        """Each target's mean and deviation given the others (Rasmussen and Williams, 5.12)."""
        whitener, whitened_targets = self._posterior
        precisions = (whitener**2).sum(axis=0)
        return self.targets - whitener.T @ whitened_targets / precisions, precisions**-0.5

    def disappointed(self, points: Array, n_deviations: float) -> Self:
        """The process as if these points had turned out so much worse than expected."""
        if not len(points):
            return self
        mean, std = self.predict(points)
        return replace(
            self,
            points=np.concatenate([self.points, points]),
            targets=np.concatenate([self.targets, mean + n_deviations * std]),
        )

    def _covariance(self, parts: _Parts) -> Array:
        distance, trend = _distance_and_trend(self.domain, parts, self._parts, self.relevance)
        return self.signal * _matern(distance)[0] + trend

    @cached_property
    def _parts(self) -> _Parts:
        return _split(self.domain, self.points)

    @cached_property
    def _posterior(self) -> tuple[Array, Array]:
        whitener = _whitener(self._covariance(self._parts), self.noise)
        return whitener, whitener @ self.targets


def squared_gaps(domain: Domain, a: Array, b: Array) -> Array:
    """How far apart each pair of points is on each axis."""
    (a, a_labels), (b, b_labels) = _split(domain, a), _split(domain, b)
    return np.asarray((a[:, None] - b) ** 2 + (a_labels[:, None] != b_labels))


def _split(domain: Domain, points: Array) -> _Parts:
    unused = np.isnan(points)
    coordinates = np.where(unused | domain.unordered, 0, points - 0.5)
    return coordinates, np.where(unused, -1, points * domain.unordered)


def _distance_and_trend(
    domain: Domain, first: _Parts, second: _Parts, relevance: Array
) -> tuple[Array, Array]:
    """Each pair's weighted sum of `squared_gaps`, done faster, and its trend's covariance."""
    (a, a_labels), (b, b_labels) = first, second
    distance = scipy.spatial.distance.cdist(a, b, "sqeuclidean", w=relevance)
    n_differences = np.zeros_like(distance)
    for axis in np.flatnonzero(a_labels.any(axis=0) | b_labels.any(axis=0)):
        differs = a_labels[:, axis, None] != b_labels[:, axis]
        distance += relevance[axis] * differs
        n_differences += differs
    return distance, _trend(domain, matmul(a, b.T), n_differences)


def _trend(domain: Domain, products: Array, n_differences: Array | int) -> Array:
    """The covariance of a constant, a slope on each axis and an offset for each label."""
    return 2 + (8 * products - 1.5 * n_differences) / len(domain)


def _matern(squared_distance: Array) -> tuple[Array, Array]:
    """The correlation, and its derivative by the squared distance."""
    r = np.sqrt(5 * squared_distance)
    decay = np.exp(-r)
    shared = (1 + r) * decay
    return shared + 5 / 3 * squared_distance * decay, -5 / 6 * shared


def _whitener(covariance: Array, noise: float) -> Array:
    """The inverse of the noisy covariance's Cholesky factor."""
    noisy = covariance.copy()
    noisy.flat[:: len(noisy) + 1] += noise + 1e-9 * covariance.diagonal()
    factor = np.linalg.cholesky(noisy)
    return np.asarray(scipy.linalg.lapack.dtrtri(factor.T, overwrite_c=True)[0].T)


def _negative_log_likelihood(
    hyperparameters: Array, gaps: Array, trend: Array, targets: Array
) -> tuple[float, Array]:
    """The negative log likelihood, and its gradient by the hyperparameters' logarithms.

    Rasmussen and Williams (2006), equations 5.8 and 5.9.
    """
    relevance, (signal, noise) = hyperparameters[:-2], hyperparameters[-2:]
    pairs = gaps.reshape(-1, len(relevance))
    correlation, slope = _matern((pairs @ relevance).reshape(trend.shape))
    whitener = _whitener(signal * correlation + trend, noise)
    precision = matmul(whitener.T, whitener)
    alpha = precision @ targets
    value = targets @ alpha / 2 - np.log(whitener.diagonal()).sum()
    outer = precision - alpha[:, None] * alpha
    by_relevance = signal * ((outer * slope).ravel() @ pairs)
    gradient = np.append(by_relevance, [np.vdot(outer, correlation), outer.trace()])
    return value, gradient * hyperparameters / 2

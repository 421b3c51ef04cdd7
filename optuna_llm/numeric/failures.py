"""Whether failures depend on the parameters, or only on bad luck such as a lost machine."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy  # loads its parts on first use, which keeps our own import quick

from optuna_llm.numeric.domain import Array
from optuna_llm.numeric.domain import Domain
from optuna_llm.numeric.domain import Mask
from optuna_llm.numeric.gaussian_process import GaussianProcess

_MAX_CONFIDENCE = 0.95


@dataclass(frozen=True)
class FailureModel:
    process: GaussianProcess  # of 1 for a failure and -1 for any other trial
    axes: Mask  # those that it looks at
    credence: float  # the probability that failures depend on the parameters

    @classmethod
    def fit(cls, domain: Domain, points: Array, has_failed: Mask) -> Self:
        """``points`` are in order of time."""
        # What a trial never drew cannot have made it fail.
        axes = np.asarray(~np.isnan(points[has_failed]).all(axis=0))
        labels = np.where(has_failed, 1.0, -1.0)
        process = GaussianProcess.fit(domain.select(axes), points[:, axes], labels, noise=0.1)
        mean, std = process.leave_one_out()
        chances = scipy.special.ndtr(labels * mean / std)
        by_place = np.log(chances.clip(1 - _MAX_CONFIDENCE, _MAX_CONFIDENCE)).sum()
        log_odds = by_place - _log_likelihood_by_luck(has_failed)
        return cls(process, axes, float(scipy.special.expit(log_odds)))

    def log_success(self, candidates: Array) -> Array:
        mean, std = self.process.predict(candidates[:, self.axes])
        return np.asarray(self.credence * scipy.special.log_ndtr(-mean / std))


def _log_likelihood_by_luck(has_failed: Mask) -> float:
    """Failures come at a steady rate or, as in an outage, after each other."""
    follows_failure = np.append(False, has_failed[:-1])
    in_bursts = _leave_one_out(has_failed[follows_failure])
    in_bursts += _leave_one_out(has_failed[~follows_failure])
    return max(_leave_one_out(has_failed), in_bursts)


def _leave_one_out(outcomes: Mask) -> float:
    """The log likelihood of each outcome at the rate of the others."""
    n_alike = np.where(outcomes, outcomes.sum(), (~outcomes).sum())
    return float(np.log((n_alike - 0.5) / max(len(outcomes), 1)).sum())

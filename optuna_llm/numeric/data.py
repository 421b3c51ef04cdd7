"""All that the numeric search is given."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from optuna_llm.numeric.branches import Branches
from optuna_llm.numeric.domain import Array
from optuna_llm.numeric.domain import Domain
from optuna_llm.numeric.results import Results


@dataclass(frozen=True)
class SearchData:
    domain: Domain
    branches: Branches
    points: Array  # the finished trials, which are learnt from
    results: Results  # theirs
    pending: Array  # trials that are running
    excluded: Array  # other points that would only repeat a trial
    pinned: Array  # one point: the coordinates that the next trial must have, NaN where free

    @classmethod
    def without_results(cls, domain: Domain, pending: Array) -> Self:
        none, free = pending[:0], np.full(len(domain), np.nan)
        results = Results(np.empty((0, 1)), *np.empty((4, 0)))
        return cls(domain, Branches(domain, none), none, results, pending, none, free)

    @cached_property
    def tried(self) -> Array:
        """All that must not be repeated."""
        rows = np.concatenate([self.excluded, self.points, self.pending])
        return np.asarray(rows[~np.isnan(rows).all(axis=1)])

    @cached_property
    def checksums(self) -> tuple[Array, Array, Array]:
        """For each tried point: weights for the axes it used, its weighted sum, their total."""
        weights = np.sqrt(np.arange(len(self.domain)) + np.pi) * ~np.isnan(self.tried)
        return weights.T, np.nansum(self.tried * weights, axis=1), weights.sum(axis=1)

"""All that the numeric search is given."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from optuna_llm.numeric.branches import Branches
from optuna_llm.numeric.domain import Array
from optuna_llm.numeric.domain import Domain
from optuna_llm.numeric.domain import Indices
from optuna_llm.numeric.domain import Mask
from optuna_llm.numeric.priors import Prior
from optuna_llm.numeric.results import Results


@dataclass(frozen=True)
class SearchData:
    domain: Domain
    branches: Branches
    points: Array  # the finished trials, which are learnt from
    results: Results  # theirs
    pending: Array  # trials that are running
    excluded: Array  # what must not be repeated, where NaN matches any value
    pinned: Array  # one point: the coordinates that the next trial must have, NaN where free
    priors: Sequence[Prior] = ()
    costs: Array | None = None  # of the finished trials; NaN where unknown

    @classmethod
    def without_results(cls, domain: Domain, pending: Array) -> Self:
        none, free = pending[:0], np.full(len(domain), np.nan)
        results = Results(np.empty((0, 1)), *np.empty((4, 0)))
        return cls(domain, Branches(domain, none), none, results, pending, none, free)

    @cached_property
    def ranking(self) -> Indices:
        """That of the results, with first the trials that the next one could resemble."""
        ranking = self.results.ranking
        return ranking[np.argsort(~self.is_within_reach[ranking], kind="stable")]

    @cached_property
    def is_within_reach(self) -> Mask:
        """Whether each trial has the pinned choices, and lies in ranges that may have moved."""
        is_outside = np.abs(self.points - 0.5) > 0.5 + 1e-9
        has_other_choice = self.domain.unordered & (np.abs(self.points - self.pinned) > 1e-9)
        return np.asarray(~(is_outside | has_other_choice).any(axis=1))

    @cached_property
    def tried(self) -> Array:
        """The excluded and the pending points."""
        rows = np.concatenate([self.excluded, self.pending])
        return np.asarray(rows[~np.isnan(rows).all(axis=1)])

    @cached_property
    def checksums(self) -> tuple[Array, Array, Array]:
        """For each tried point: weights for the axes it used, its weighted sum, their total."""
        weights = np.sqrt(np.arange(len(self.domain)) + np.pi) * ~np.isnan(self.tried)
        return weights.T, np.nansum(self.tried * weights, axis=1), weights.sum(axis=1)

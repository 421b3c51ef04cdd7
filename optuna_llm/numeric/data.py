"""What the trials so far tell the numeric search."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from optuna_llm.numeric.domain import Array
from optuna_llm.numeric.domain import Domain


@dataclass(frozen=True)
class SearchData:
    domain: Domain
    points: Array  # finished trials, oldest first
    losses: Array  # finite, lower is better, on any scale
    constraints: Array | None  # each finished trial's largest constraint; feasible up to 0
    pending: Array  # trials that have no result to learn from, but must not be repeated
    pinned: Array  # one point: the coordinates that the next trial must have, NaN where free

    @cached_property
    def tried(self) -> Array:
        """The finished and pending trials that used any parameter."""
        rows = np.concatenate([self.points, self.pending])
        return np.asarray(rows[~np.isnan(rows).all(axis=1)])

    @cached_property
    def checksums(self) -> tuple[Array, Array, Array]:
        """For each tried point: weights for the axes it used, its weighted sum, their total."""
        weights = np.sqrt(np.arange(len(self.domain)) + np.pi) * ~np.isnan(self.tried)
        return weights.T, np.nansum(self.tried * weights, axis=1), weights.sum(axis=1)

    @cached_property
    def violations(self) -> Array:
        """How far each finished trial is from feasible."""
        if self.constraints is None:
            return np.zeros(len(self.losses))
        return np.maximum(self.constraints, 0)

    @cached_property
    def ranking(self) -> NDArray[np.intp]:
        """The finished trials' indices, best first. Any feasible trial beats the others."""
        return np.lexsort((self.losses, self.violations))

"""What became of the finished trials, and the one ranking of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from optuna_llm.numeric.domain import Array
from optuna_llm.numeric.domain import Indices
from optuna_llm.numeric.domain import Mask

_MAX_FRONT = 32  # trials that stand for the Pareto front, which keeps the time linear


@dataclass(frozen=True)
class Results:
    """One row a trial, oldest first."""

    losses: Array  # trials by objectives; lower is better, and infinite without a result
    violations: Array  # 0 if feasible, and infinite without a result
    constraints: Array  # the largest; NaN if the trial set none
    n_reports: Array  # of a trial that was pruned, and else 0
    last_reports: Array  # likewise, as a loss

    def __len__(self) -> int:
        return len(self.losses)

    @property
    def n_objectives(self) -> int:
        return int(self.losses.shape[1])

    @cached_property
    def is_scored(self) -> Mask:
        return np.asarray((self.losses < np.inf).all(axis=1))

    @cached_property
    def is_feasible(self) -> Mask:
        return np.asarray(self.is_scored & (self.violations == 0))

    @cached_property
    def has_failed(self) -> Mask:
        """Pruning before any report is how objectives reject a configuration, so it counts."""
        return np.asarray(~self.is_scored & (self.n_reports == 0))

    @cached_property
    def ranking(self) -> Indices:
        """Indices, best first: feasible trials, infeasible ones, pruned ones, and failures."""
        keys = [self.last_reports, -self.n_reports, self.shortfalls, self.violations]
        if self.n_objectives > 1:
            # On a Pareto front all tie, so each takes its turn to lead, by weights that change.
            weights = np.random.default_rng(len(self)).dirichlet(np.ones(self.n_objectives))
            keys.insert(0, self.losses.argsort(axis=0).argsort(axis=0) @ weights)
        return np.lexsort((*keys, ~self.is_scored))

    @cached_property
    def shortfalls(self) -> Array:
        """How far each trial is behind the best one, or behind the Pareto front."""
        shortfalls = np.full(len(self), np.inf)
        losses = self.scaled_losses[self.is_scored]
        if self.n_objectives == 1 or not len(losses):
            shortfalls[self.is_scored] = losses[:, 0]
        else:  # Maximin fitness (Balling, 2003), which is 0 on the front.
            shortfalls[self.is_scored] = (losses[:, None] - self.front).min(axis=2).max(axis=1)
        return shortfalls

    @cached_property
    def scaled_losses(self) -> Array:
        """The losses from 0 to 1 on each objective, and NaN without a result."""
        scaled = np.full(self.losses.shape, np.nan)
        for objective, losses in enumerate(self.losses[self.is_scored].T):
            scaled[self.is_scored, objective] = _to_unit_range(losses)
        return scaled

    @cached_property
    def eligible_losses(self) -> Array:
        """The scaled losses of the feasible trials or, with none, of those closest to it."""
        least = self.violations[self.is_scored].min(initial=np.inf)
        return np.asarray(self.scaled_losses[self.is_scored & (self.violations == least)])

    @cached_property
    def front(self) -> Array:
        """The scaled losses of the Pareto front, read from its ends inwards."""
        losses = self.eligible_losses
        rest = losses[np.lexsort(losses.T)]  # so that the first of a tie is not dominated
        front: list[Array] = []
        while len(rest) and len(front) < _MAX_FRONT:
            best = rest[rest[:, len(front) % rest.shape[1]].argmin()]
            front.append(best)
            rest = rest[(rest < best).any(axis=1)]
        return np.array(front).reshape(-1, self.n_objectives)


def _to_unit_range(losses: Array) -> Array:
    finite = losses[np.isfinite(losses)]
    if not len(finite):
        return np.zeros_like(losses)
    halved = losses.clip(finite.min()) / 2  # so that the span of any two floats is finite
    return np.asarray((halved - halved.min()) / (np.ptp(halved) or 1))

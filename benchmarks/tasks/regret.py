"""Scores as regrets: 0 at the best known, 1 at the median configuration, NaN before any result."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from typing import Protocol

import moocore
import numpy as np

from optuna_llm.comparison.curves import best_so_far
from optuna_llm.numeric.domain import Array


class Reference(Protocol):
    """The best known score, and the median score of uniformly random configurations."""

    @property
    def optimum(self) -> float: ...

    @property
    def median(self) -> float: ...


def scalar_regret(reference: Reference, scores: Sequence[Any]) -> Array:
    gaps = np.array(scores, dtype=float) - reference.optimum
    return best_so_far(gaps / (reference.median - reference.optimum))


@dataclass(frozen=True)
class Front:
    """The reference for two objectives. Regret is the share of its hypervolume still missing."""

    points: Sequence[Sequence[float]]  # the best known Pareto front
    corner: Sequence[float]  # hypervolume is measured from here
    signs: Sequence[int]  # 1 for an objective to minimise, -1 for one to maximise

    def regret(self, scores: Sequence[Any]) -> Array:
        regrets = np.full(len(scores), np.nan)
        found, whole = [], self._hypervolume(self.points)
        for index, score in enumerate(scores):
            if score is not None:
                found.append(score)
                regrets[index:] = 1 - self._hypervolume(found) / whole
        return regrets

    def _hypervolume(self, points: Sequence[Sequence[float]]) -> float:
        losses, corner = np.multiply(points, self.signs), np.multiply(self.corner, self.signs)
        return float(moocore.hypervolume(losses, ref=corner))

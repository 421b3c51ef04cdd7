"""Published results of configurations, with extra trees to fill the gaps between them."""

from collections.abc import Callable
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.tasks.measured import Problem
from optuna_llm.numeric.domain import Array
from optuna_llm.space import Configuration
from optuna_llm.space import Space

Row = dict[str, Any]  # parameters and measurements, by name

_N_TREES = 50


@dataclass(frozen=True)
class Records:
    """A source that is exact for a recorded configuration, and never better than the best one."""

    problem: Problem
    read: Callable[..., Iterable[Row]]
    arguments: tuple[Path | str, ...]  # what `read` takes

    def __call__(self, configuration: Configuration) -> dict[str, float]:
        measurements = self._recorded.get(frozenset(configuration.items()))
        if measurements is None:
            point = self._encode([configuration])
            # The forest's own `predict` takes ten times as long for one point.
            predictions = [tree.tree_.predict(point).ravel() for tree in self._trees]
            measurements = np.mean(predictions, axis=0).tolist()
        return dict(zip(self._metrics, measurements, strict=True))

    @property
    def configurations(self) -> list[Configuration]:
        return [dict(items) for items in self._recorded]

    @cached_property
    def _metrics(self) -> list[str]:
        return [m.name for m in (self.problem.metric, self.problem.second_metric) if m]

    @cached_property
    def _recorded(self) -> dict[frozenset[tuple[str, Any]], list[float]]:
        recorded = {}
        for row in self.read(*self.arguments):
            configuration = self.problem.active(row.__getitem__)
            recorded[frozenset(configuration.items())] = [row[name] for name in self._metrics]
        return recorded

    @cached_property
    def _trees(self) -> list[Any]:
        from sklearn.ensemble import ExtraTreesRegressor

        measurements = np.array(list(self._recorded.values())).squeeze()
        forest = ExtraTreesRegressor(_N_TREES, random_state=0)
        return list(forest.fit(self._encode(self.configurations), measurements).estimators_)

    @cached_property
    def _space(self) -> Space:
        return Space(self.problem.space)

    def _encode(self, configurations: list[Configuration]) -> Array:
        points = self._space.encode(configurations)
        return np.nan_to_num(points, nan=-1).astype(np.float32)

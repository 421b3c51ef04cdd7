"""Tasks cut down to a part of their space, which has a best value of its own."""

from dataclasses import dataclass
from dataclasses import replace
from functools import cached_property
from itertools import product
from statistics import median
from typing import Any
from typing import cast

from optuna import Trial
from optuna.distributions import CategoricalDistribution

from benchmarks.tasks.regret import Front
from benchmarks.tasks.task import Task
from optuna_llm.space import Space


def on_grid(task: Task, axes: dict[str, list[Any]]) -> Task:
    """The task on a few values of a few parameters. The others keep a default, or the centre."""
    grid = _Grid(task, axes)
    space = {name: CategoricalDistribution(values) for name, values in axes.items()}
    return replace(task, space={**space}, objective=grid, reference=grid, grids_by_index=True)


def within_limit(task: Task, limit: float) -> Task:
    """A task of two objectives, with the second turned into a constraint."""
    limited = _Limited(task, limit)
    return replace(
        task,
        name=task.name.removesuffix("-pareto"),
        description=" limited by ".join(task.description.rsplit(" and ", 1)),
        directions=task.directions[:1],
        objective=limited,
        reference=limited,
    )


@dataclass(frozen=True)
class _Grid:
    task: Task
    axes: dict[str, list[Any]]

    def __call__(self, trial: Trial) -> float:
        return self._cells[tuple(trial.suggest_categorical(*axis) for axis in self.axes.items())]

    @property
    def optimum(self) -> float:
        return (min if self.task.directions[0] == "minimize" else max)(self._cells.values())

    @property
    def median(self) -> float:
        return median(self._cells.values())

    @cached_property
    def _cells(self) -> dict[tuple[Any, ...], float]:
        rest = Space(self.task.space).centre | (self.task.defaults or {})
        return {
            cell: self.task.evaluate(rest | dict(zip(self.axes, cell, strict=True)))
            for cell in product(*self.axes.values())
        }


@dataclass(frozen=True)
class _Limited:
    task: Task
    limit: float

    def __call__(self, trial: Trial) -> float:
        value, spent = self.task.objective(trial)
        trial.set_constraint("limit", spent - self.limit)
        return float(value)

    @property
    def optimum(self) -> float:
        values = [value for value, spent in self._front.points if spent <= self.limit]
        return min(values) if self.task.directions[0] == "minimize" else max(values)

    @property
    def median(self) -> float:
        return self._front.corner[0]

    @property
    def _front(self) -> Front:
        return cast(Front, self.task.reference)

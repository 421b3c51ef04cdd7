"""Tasks on results that others measured, kept as a table or learnt by a surrogate."""

from collections.abc import Callable
from collections.abc import Mapping
from dataclasses import KW_ONLY
from dataclasses import dataclass
from dataclasses import field
from functools import cache
import json
import math
from pathlib import Path
from typing import Any

from optuna.distributions import BaseDistribution
from optuna.trial import BaseTrial

from benchmarks.tasks.regret import Front
from benchmarks.tasks.task import Direction
from benchmarks.tasks.task import Task
from benchmarks.tasks.task import suggest
from optuna_llm.space import Configuration

# From the active parameters to everything that was measured, by name.
Source = Callable[[Configuration], Mapping[str, float]]

REFERENCES = Path(__file__).with_name("measured_references.json")


@dataclass(frozen=True)
class Metric:
    name: str  # as the source calls it
    description: str
    direction: Direction
    log: bool = False  # for times, which span decades

    def read(self, measurements: Mapping[str, float]) -> float:
        value = measurements[self.name]
        return math.log10(value) if self.log else value


@dataclass(frozen=True)
class Problem:
    """One search space, measured on one or more data sets."""

    name: str
    subject: str  # what is tuned; with the metric, it is the task's description
    _: KW_ONLY
    space: dict[str, BaseDistribution]  # a parent comes before its children
    # A child is active only while its parent has one of these values.
    conditions: dict[str, tuple[str, tuple[Any, ...]]] = field(default_factory=dict)
    source: Callable[["Problem", str, Path | None], Source]  # for a data set and a data folder
    metric: Metric
    second_metric: Metric | None = None  # what the first is traded against
    cost: str | None = None  # the measurement that says how long a trial took
    datasets: tuple[str, ...]  # those in the suite
    related: tuple[str, ...] = ()  # more of them, to serve as earlier studies
    held_out: bool = False

    def task(self, dataset: str, data_dir: Path | None) -> Task:
        name = f"{self.name}/{dataset}"
        objective = Measure(self, self.source(self, dataset, data_dir), (self.metric,))
        return self._task(name, objective, _Calibrated(name))

    def pareto_task(self, dataset: str, data_dir: Path | None) -> Task:
        if self.second_metric is None:
            raise ValueError(f"{self.name} has a single objective.")
        name, metrics = f"{self.name}/{dataset}-pareto", (self.metric, self.second_metric)
        objective = Measure(self, self.source(self, dataset, data_dir), metrics)
        # A new task has no front until it is calibrated.
        known = _read_references().get(name, {"front": [], "corner": []})
        return self._task(name, objective, Front(known["front"], known["corner"], objective.signs))

    def active(self, choose: Callable[[str], Any]) -> Configuration:
        """A configuration, with a value chosen for each parameter whose condition holds."""
        configuration: Configuration = {}
        for name in self.space:
            if name in self.conditions:
                parent, values = self.conditions[name]
                if configuration.get(parent) not in values:
                    continue
            configuration[name] = choose(name)
        return configuration

    def _task(self, name: str, objective: "Measure", reference: "_Calibrated | Front") -> Task:
        metrics = objective.metrics
        return Task(
            name,
            f"{self.subject}; {' and '.join(metric.description for metric in metrics)}",
            tuple(metric.direction for metric in metrics),
            self.space,
            objective,
            reference,
            held_out=self.held_out,
            grids_by_index=True,
        )


@dataclass(frozen=True)
class Measure:
    """The objective: ask for the active parameters, and look their results up."""

    problem: Problem
    source: Source
    metrics: tuple[Metric, ...]

    @property
    def signs(self) -> list[int]:
        return [1 if metric.direction == "minimize" else -1 for metric in self.metrics]

    def __call__(self, trial: BaseTrial) -> float | list[float]:
        space = self.problem.space
        configuration = self.problem.active(lambda name: suggest(trial, name, space[name]))
        measurements = self.source(configuration)
        if self.problem.cost:
            trial.set_user_attr("cost", measurements[self.problem.cost])
        values = [metric.read(measurements) for metric in self.metrics]
        return values if len(values) > 1 else values[0]


@dataclass(frozen=True)
class _Calibrated:
    """Read on demand, so that a related data set can be run with no reference."""

    task_name: str

    @property
    def optimum(self) -> float:
        return float(_read_references()[self.task_name]["optimum"])

    @property
    def median(self) -> float:
        return float(_read_references()[self.task_name]["median"])


@cache
def _read_references() -> dict[str, dict[str, Any]]:
    return dict(json.loads(REFERENCES.read_text()))

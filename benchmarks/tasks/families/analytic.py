"""Standard test functions, unnamed and shifted, so that neither recall nor the centre helps."""

from collections.abc import Callable
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
import zlib

import numpy as np
from optuna.distributions import BaseDistribution
from optuna.distributions import FloatDistribution

from benchmarks.tasks.task import Task
from benchmarks.tasks.task import landscape_task
from benchmarks.tasks.task import split_by_instance
from optuna_llm.numeric.domain import Array

SUITES = ("analytic",)

# Each function takes one point a row, and has its minimum of 0 at the origin.


def sphere(x: Array) -> Any:
    return (x**2).sum(axis=1)


def ellipsoid(x: Array) -> Any:
    """Schwefel's problem 1.2, whose axes are not the coordinates'."""
    return sphere(x.cumsum(axis=1))


def rosenbrock(x: Array) -> Any:
    head, tail = x[:, :-1] + 1, x[:, 1:] + 1
    return 100 * sphere(tail - head**2) + sphere(head - 1)


def rastrigin(x: Array) -> Any:
    return (x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum(axis=1)


def ackley(x: Array) -> Any:
    funnel = 20 - 20 * np.exp(-0.2 * np.sqrt((x**2).mean(axis=1)))
    return funnel + np.e - np.exp(np.cos(2 * np.pi * x).mean(axis=1))


def levy(x: Array) -> Any:
    w = 1 + x / 4
    first, head, last = w[:, 0], w[:, :-1], w[:, -1]
    return (
        np.sin(np.pi * first) ** 2
        + ((head - 1) ** 2 * (1 + 10 * np.sin(np.pi * head + 1) ** 2)).sum(axis=1)
        + (last - 1) ** 2 * (1 + np.sin(2 * np.pi * last) ** 2)
    )


def styblinski_tang(x: Array) -> Any:
    z = x - 2.903534
    return ((z**4 - 16 * z**2 + 5 * z) / 2 + 39.16616570377142).sum(axis=1)


@dataclass(frozen=True)
class Shifted:
    function: Callable[[Array], Array]
    n_dimensions: int
    radius: float  # every parameter runs from -radius to radius
    optimum: float = 0

    def __call__(self, configuration: Mapping[str, Any]) -> float:
        x = np.array([[configuration[name] for name in self.space]])
        return float(self.function(x - self.minimizer)[0])

    @cached_property
    def name(self) -> str:
        return f"{self.function.__name__}_{self.n_dimensions}d"

    @cached_property
    def space(self) -> dict[str, BaseDistribution]:
        bounds = FloatDistribution(-self.radius, self.radius)
        return {f"x{i}": bounds for i in range(self.n_dimensions)}

    @cached_property
    def minimizer(self) -> Array:
        """Between 30% and 70% of the way from the centre to a bound, on every axis."""
        rng = np.random.default_rng(zlib.crc32(self.name.encode()))
        sides: Array = rng.choice([-self.radius, self.radius], self.n_dimensions)
        return sides * rng.uniform(0.3, 0.7, self.n_dimensions)

    @cached_property
    def median(self) -> float:
        x = np.random.default_rng(0).uniform(-1, 1, (20_000, self.n_dimensions)) * self.radius
        return float(np.median(self.function(x - self.minimizer)))


def load(data_dir: Path | None) -> list[Task]:
    functions = [
        Shifted(rosenbrock, 2, 2.048),
        Shifted(rastrigin, 3, 5.12),
        Shifted(ackley, 5, 32.768),
        Shifted(styblinski_tang, 4, 5),
        Shifted(ellipsoid, 8, 5),
        Shifted(rosenbrock, 6, 2.048),
        Shifted(levy, 10, 10),
        Shifted(sphere, 20, 5),
    ]
    return split_by_instance(
        [landscape_task(f"analytic/{f.name}", "", "minimize", f.space, f) for f in functions]
    )

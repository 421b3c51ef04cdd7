"""A search space and a data set, made into a task."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from functools import partial
import json
from pathlib import Path
import time
from types import ModuleType
from typing import Any
import warnings

from optuna import Trial
from optuna.distributions import BaseDistribution
from optuna.distributions import CategoricalDistribution
from optuna.distributions import FloatDistribution
from optuna.distributions import IntDistribution
from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

from benchmarks.tasks.real.datasets import Data
from benchmarks.tasks.task import Direction
from benchmarks.tasks.task import Task

REFERENCES = Path(__file__).with_name("references.json")

_MAX_CHOICES = 4


@dataclass(frozen=True)
class Training:
    name: str
    objective: Callable[[Any, Any], float]
    load: Callable[[], Data]

    def __call__(self, trial: Trial) -> float:
        data = _load_once(self.load)
        with (
            warnings.catch_warnings(action="ignore"),
            _thread_pools(self.objective).limit(limits=1),
        ):
            timed = _Timed(trial)
            try:
                return self.objective(timed, data)
            finally:
                trial.set_user_attr("seconds", round(time.process_time() - timed.started, 3))

    @property
    def optimum(self) -> float:
        return float(_read_references()[self.name]["optimum"])

    @property
    def median(self) -> float:
        return float(_read_references()[self.name]["median"])


class _Timed:
    """A trial whose clock starts after the last suggestion, to leave out the sampler's time."""

    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self.started = time.process_time()

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._trial, name)
        return partial(self._suggest, member) if name.startswith("suggest_") else member

    def _suggest(self, suggest: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        value = suggest(*args, **kwargs)
        self.started = time.process_time()
        return value


def training_tasks(
    module: ModuleType,
    *loaders: Callable[[], Data],
    direction: Direction = "minimize",
    held_out: bool = False,
) -> list[Task]:
    """One task for each data set, on the search space that the module defines."""
    family, space = module.__name__.rpartition(".")[2], _find_space(module.objective)
    trainings = [Training(f"{family}/{load.__name__}", module.objective, load) for load in loaders]
    return [
        Task(
            training.name,
            module.DESCRIPTION,
            (direction,),
            space,
            objective=training,
            reference=training,
            held_out=held_out,
            catch=(ValueError,),  # as scikit-learn raises when weights overflow
            defaults=module.DEFAULTS,
            code=module.objective,
        )
        for training in trainings
    ]


def _find_space(objective: Callable[[Any, Any], float]) -> dict[str, BaseDistribution]:
    """Follow each branch of the objective up to where it finds that it has no data."""
    space: dict[str, BaseDistribution] = {}
    for branch in range(_MAX_CHOICES):
        with suppress(AttributeError, TypeError):
            objective(_Probe(space, branch), None)
    return space


@dataclass
class _Probe:
    """A trial that notes what it is asked for. It takes one choice, and the most layers."""

    space: dict[str, BaseDistribution]
    branch: int

    def suggest_categorical(self, name: str, choices: list[Any]) -> Any:
        self.space[name] = CategoricalDistribution(choices)
        return choices[self.branch % len(choices)]

    def suggest_int(self, name: str, low: int, high: int, log: bool = False) -> int:
        self.space[name] = IntDistribution(low, high, log)
        return high

    def suggest_float(self, name: str, low: float, high: float, log: bool = False) -> float:
        self.space[name] = FloatDistribution(low, high, log)
        return high


@cache
def _load_once(load: Callable[[], Data]) -> Data:
    return load()


@cache
def _thread_pools(objective: Callable[..., float]) -> ThreadpoolController:
    """Found anew for each objective, whose library may have brought its own."""
    return ThreadpoolController()


@cache
def _read_references() -> dict[str, Any]:
    return dict(json.loads(REFERENCES.read_text()))

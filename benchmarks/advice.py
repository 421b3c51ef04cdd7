"""Three first guesses for a task, from sources of known quality."""

from collections.abc import Callable
import json
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from optuna.distributions import CategoricalDistribution
from optuna.samplers import BaseSampler

from benchmarks.tasks import Task
from optuna_llm.space import Configuration
from optuna_llm.space import Distribution
from optuna_llm.space import Space
from optuna_llm.space import is_ordered
from optuna_llm.space import nearest
from optuna_llm.study.records import read_record

N_GUESSES = 3
_N_DRAWS_FOR_BAD_ADVICE = 100


def random_advice(task: Task, seed: int) -> list[Configuration]:
    return _draw(task, seed, N_GUESSES)


def bad_advice(task: Task, seed: int) -> list[Configuration]:
    """The worst of many random configurations, worst first."""
    draws = _draw(task, seed, _N_DRAWS_FOR_BAD_ADVICE)
    return sorted(draws, key=task.evaluate, reverse=task.direction == "minimize")[:N_GUESSES]


def recorded_advice(task: Task, seed: int) -> list[Configuration]:
    """What a frontier model once wrote for the task's family, moved into range."""
    recorded = json.loads(Path(__file__).with_name("advice.json").read_text())
    if task.family not in recorded:
        raise ValueError(f"advice.json holds nothing for {task.name}; leave out +recorded rows.")
    return [
        {name: _closest(d, guess[name]) for name, d in Space(task.space).items()}
        for guess in recorded[task.family]
    ]


def model_advice(task: Task, sampler: BaseSampler) -> list[Configuration]:
    """What a guided sampler's model first says, read from the record of a throwaway study."""
    study = optuna.create_study(direction=task.direction, sampler=sampler)
    study.optimize(task.objective, n_trials=2)  # the centre may come before the advice
    record = next(r for r in map(read_record, study.trials) if r and r.source == "model")
    return [record.params, *record.reserve]


def scripted_model(advice: list[Configuration]) -> Callable[[str, dict[str, Any]], str]:
    """A stand-in for the guided sampler's model that gives the same advice whenever asked."""
    reply = json.dumps({"rationale": "Scripted advice.", "configurations": advice})
    return lambda prompt, schema: reply


def _draw(task: Task, seed: int, count: int) -> list[Configuration]:
    space = Space(task.space)
    rng = np.random.default_rng([seed, *task.name.encode()])
    return [space.decode(point) for point in rng.random((count, len(space)))]


def _closest(distribution: Distribution, value: Any) -> Any:
    if not isinstance(distribution, CategoricalDistribution):
        return nearest(distribution, value)
    if is_ordered(distribution):
        return min(distribution.choices, key=lambda choice: abs(choice - value))
    return value

"""Three first guesses for a task, from sources of known quality."""

from collections.abc import Callable
import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
import optuna
from optuna.distributions import CategoricalDistribution
from optuna.samplers import BaseSampler

from benchmarks.tasks import Task
from optuna_llm import LLMGuidedSampler
from optuna_llm.llm.function import ModelFunction
from optuna_llm.prompts import values
from optuna_llm.prompts.parsing import BadReply
from optuna_llm.prompts.parsing import find_object
from optuna_llm.space import Configuration
from optuna_llm.space import Distribution
from optuna_llm.space import Space
from optuna_llm.space import is_ordered
from optuna_llm.space import nearest
from optuna_llm.study.records import read_record

Adviser = Callable[[Task, Generator], list[Configuration]]

RECORDED = Path(__file__).with_name("advice.json")

_N_GUESSES = 3
_N_DRAWS_FOR_BAD_ADVICE = 100
_N_TRAININGS_FOR_BAD_ADVICE = 20  # where a draw is a true training, and not a look-up


def random_advice(task: Task, rng: Generator) -> list[Configuration]:
    return _draw(task, rng, _N_GUESSES)


def bad_advice(task: Task, rng: Generator) -> list[Configuration]:
    """The worst of many random configurations, worst first."""
    draws = _draw(task, rng, _N_TRAININGS_FOR_BAD_ADVICE if task.code else _N_DRAWS_FOR_BAD_ADVICE)
    return sorted(draws, key=lambda draw: -task.loss(task.try_out(draw)))[:_N_GUESSES]


def default_advice(task: Task, rng: Generator) -> list[Configuration]:
    if task.defaults is None:
        raise ValueError(f"{task.name} has no defaults; leave out +defaults rows.")
    return [task.defaults]


def recorded_advice(task: Task, rng: Generator) -> list[Configuration]:
    """What a frontier model once wrote for the task's family, moved into range."""
    recorded = read_advice()
    if task.family not in recorded:
        raise ValueError(f"advice.json holds nothing for {task.name}; leave out +recorded rows.")
    space = Space(task.space)
    return [
        # A guess leaves out the parameters of other branches.
        space.centre | {name: _closest(space[name], value) for name, value in guess.items()}
        for guess in recorded[task.family]
    ]


def read_advice() -> dict[str, Any]:
    return dict(json.loads(RECORDED.read_text(encoding="utf-8")))


def record_advice(task: Task, model: ModelFunction) -> None:
    """Put the guided sampler's first question about a whole space, and keep the guesses."""
    sampler = LLMGuidedSampler(model=model, task=task.description, search_space=task.space)
    prompt = sampler.preview(optuna.create_study(directions=task.directions))
    complaint = ""
    while True:
        try:
            guesses = _read_guesses(model(prompt + complaint, {}), Space(task.space))
            break
        except BadReply as error:
            complaint = f"\n\nYour last reply was rejected: {error}. Try again."
    entries = []
    for family, entry in (read_advice() | {task.family: guesses}).items():
        one_guess_a_line = json.dumps(entry).replace("[{", "[\n    {").replace("}]", "}\n  ]")
        entries.append(f'  "{family}": ' + one_guess_a_line.replace("}, {", "},\n    {"))
    RECORDED.write_text("{\n" + ",\n".join(entries) + "\n}\n", encoding="utf-8")


def _read_guesses(reply: str, space: Space) -> list[Configuration]:
    """A guess may leave out the parameters of other branches, or give them as null."""
    guesses = find_object(reply, "configurations").get("configurations")
    if not isinstance(guesses, list) or [type(guess) for guess in guesses] != [dict] * _N_GUESSES:
        raise BadReply(f'"configurations" must be a list of {_N_GUESSES} objects')
    return [
        {
            name: values.read(name, space[name], guess[name])
            for name in space
            if name in guess
            and (guess[name] is not None or None in getattr(space[name], "choices", ()))
        }
        for guess in guesses
    ]


def model_advice(task: Task, sampler: BaseSampler) -> list[Configuration]:
    """What a guided sampler's model first says, read from the record of a throwaway study."""
    study = optuna.create_study(directions=task.directions, sampler=sampler)
    study.optimize(task.objective, n_trials=2)  # the centre may come before the advice
    for record in map(read_record, study.trials):
        if record and record.source == "model":
            return [record.params, *record.details["reserve"]]
    raise ValueError(f"The model gave no advice for {task.name}.")


def advice_rng(task: Task, seed: int) -> Generator:
    return np.random.default_rng([seed, *task.name.encode()])


def scripted_model(adviser: Adviser, task: Task, seed: int) -> Callable[[str, Any], str]:
    """A stand-in for any sampler's model, which ignores the prompt. Its weights are random."""
    rng = advice_rng(task, seed)

    def model(prompt: str, schema: Any) -> str:
        key, form = list(schema["properties"].items())[-1]
        if key == "weights":
            return json.dumps({key: {name: rng.random() for name in form["properties"]}})
        guesses = adviser(task, rng)
        reply = {key: guesses if form["type"] == "array" else guesses[0]}
        return json.dumps({"rationale": "Scripted advice.", **reply})

    return model


def _draw(task: Task, rng: Generator, count: int) -> list[Configuration]:
    space = Space(task.space)
    return [space.decode(point) for point in rng.random((count, len(space)))]


def _closest(distribution: Distribution, value: Any) -> Any:
    if not isinstance(distribution, CategoricalDistribution):
        return nearest(distribution, value)
    if is_ordered(distribution):
        return min(distribution.choices, key=lambda choice: abs(choice - value))
    return value

"""The true regret of the embedded model's three guesses, beside its controls."""

import argparse
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.tasks import Task
from benchmarks.tasks import load_suite
from benchmarks.teaching import retrieved_advice
from benchmarks.teaching import untaught_model
from optuna_llm.llm.local import DEFAULT_MODEL
from optuna_llm.llm.local import LocalModel
from optuna_llm.llm.local.examples import N_GUESSES
from optuna_llm.llm.local.examples import Examples
from optuna_llm.llm.question import Question
from optuna_llm.llm.question import ValueRequest
from optuna_llm.space import Configuration
from optuna_llm.space import Space

_SUITES = ("real", "wide", "fast")


def ask(model: LocalModel, task: Task, description: str) -> list[Configuration]:
    request = ValueRequest("guesses", description, Space(task.space), N_GUESSES)
    values = model.answer(Question("", {}, (request,))).values or {}
    return list(values.get("guesses", [{}]))


def advisers(name: str) -> dict[str, Callable[[Task], list[Configuration]]]:
    return {
        "centre": lambda task: [{}],
        "retrieved": lambda task: retrieved_advice(task, np.random.default_rng(0)),
        "model": lambda task: ask(LocalModel(name), task, task.description),
        "untaught": lambda task: ask(untaught_model(task, name), task, task.description),
        "no-examples": lambda task: ask(
            LocalModel(name, examples=Examples([])), task, task.description
        ),
        "no-task": lambda task: ask(LocalModel(name), task, ""),
    }


def summarize(tasks: list[Task], adviser: Callable[[Task], list[Configuration]]) -> str:
    """The first guess and the best, with what a guess leaves out at the centre."""
    families = defaultdict(list)
    for task in tasks:
        centre = Space(task.space).centre
        regrets = task.regret([task.try_out(centre | guess) for guess in adviser(task)])
        families[task.family].append([regrets[0], regrets[-1]])
    first, best = np.mean([np.mean(rows, axis=0) for rows in families.values()], axis=0)
    return f"{first:.2f} / {best:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"of {', '.join(advisers(''))} (default: all)")
    parser.add_argument("--model", default=DEFAULT_MODEL, help="(default: %(default)s)")
    parser.add_argument("--held-out", action="store_true", help="in place of the tuning tasks")
    parser.add_argument("--data-dir", type=Path, help="read the tasks' data from here")
    args = parser.parse_args()

    suites = [
        [task for task in load_suite(suite, args.data_dir) if task.held_out == args.held_out]
        for suite in _SUITES
    ]
    known = advisers(args.model)
    print(f"| First guess / best of three | {' | '.join(_SUITES)} |\n|---|--:|--:|--:|")
    for row in args.rows or known:
        cells = [summarize(tasks, known[row]) for tasks in suites]
        print(f"| {row} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

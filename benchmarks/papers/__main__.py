"""Run one of the papers' tasks, or what is missing of it, and print its table."""

import argparse
from collections import defaultdict
from importlib import import_module
import os
from pathlib import Path
from typing import get_args

from optuna import Study
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend

from benchmarks.papers.experiment import Experiment
from benchmarks.papers.experiment import Size
from benchmarks.papers.runs import Run
from benchmarks.papers.table import render_table
from benchmarks.tasks import MissingDataError
from optuna_llm import ModelSetupError
from optuna_llm.cli import comma_separated
from optuna_llm.cli import count
from optuna_llm.comparison.running import quiet_optuna

TASKS = ("rules", "adult", "stl10", "sst2", "rosenbrock", "bayesmark", "pushing")


def main(argv: list[str] | None = None) -> None:
    args = _parser().parse_args(argv)
    try:
        task = import_module(f"benchmarks.papers.tasks.{args.task}")
        with quiet_optuna():
            _run(task.load(args.size, args.data_dir), args)
    except ModuleNotFoundError as error:
        raise SystemExit(f'error: {error}. Run: pip install ".[papers]"') from error
    except (ValueError, ImportError, MissingDataError, ModelSetupError) as error:
        raise SystemExit(f"error: {error}") from error


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.papers", description=__doc__)
    add = parser.add_argument
    add("task", choices=TASKS)
    add("--size", choices=get_args(Size), default="paper", help="(default: %(default)s)")
    add(
        "--model",
        default=os.environ.get("OPTUNA_LLM_MODEL"),
        help="as the samplers take it (default: the embedded one); or replay, for the stored "
        "model-written replies; or record, to store new ones",
    )
    add("--samplers", type=comma_separated, help="the table's rows (default: all)")
    add("--seeds", type=count, default=3, help="runs a row (default: %(default)s)")
    add("--data-dir", type=Path, help="read the task's data from here instead of downloading it")
    add("--out", type=Path, default="results/papers", help="(default: %(default)s)")
    return parser


def _run(experiment: Experiment, args: argparse.Namespace) -> None:
    from benchmarks.papers import exhibits  # Here, so that --help needs no extra.

    names = args.samplers or list(experiment.rows)
    if unknown := [name for name in names if name not in experiment.rows]:
        raise ValueError(f"There is no row {unknown[0]!r}. Choose from {list(experiment.rows)}.")
    args.out.mkdir(parents=True, exist_ok=True)
    storage = JournalStorage(JournalFileBackend(str(args.out / f"{args.task}.log")))

    over_problems: dict[str, list[Study]] = defaultdict(list)
    for problem in experiment.problems:
        studies: dict[str, list[Study]] = defaultdict(list)
        for seed in range(args.seeds):  # Seed by seed, so that a table cut short is still fair.
            for name in names:
                run = Run(problem, name, experiment.rows[name], seed, args.model)
                if run.is_possible:
                    studies[run.label].append(study := run.finish(storage, args.out))
                    over_problems[run.label].append(study)
        if not studies:
            raise ValueError(f"No replies are stored for these rows of {problem.name}.")
        print(f"{problem.name} ({problem.direction})\n\n{render_table(experiment, studies)}\n")

    everything = [study for studies in over_problems.values() for study in studies]
    exhibits.write_best_artifact(everything, args.out / f"{args.task}.yaml")
    exhibits.draw_weights(over_problems, args.out / f"{args.task}-weights.png")
    print(f"The studies, and any rules or weights, are in {args.out / args.task}*")


if __name__ == "__main__":
    main()

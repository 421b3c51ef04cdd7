"""Run samplers on a suite of tasks, and write the table and the curves; or time the package."""

import argparse
from fnmatch import fnmatch
from functools import partial
import os
from pathlib import Path

from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from benchmarks.advice import read_advice
from benchmarks.advice import record_advice
from benchmarks.exchange import run_in_rounds
from benchmarks.figure import draw_curves
from benchmarks.overhead import command as overhead
from benchmarks.rows import Row
from benchmarks.runner import Job
from benchmarks.runner import discard
from benchmarks.runner import run_jobs
from benchmarks.scores import load_scores
from benchmarks.tables import render_tables
from benchmarks.tasks import SUITES
from benchmarks.tasks import MissingDataError
from benchmarks.tasks import Task
from benchmarks.tasks import load_suite
from optuna_llm.cli import comma_separated
from optuna_llm.cli import count
from optuna_llm.comparison.catalog import NAMES
from optuna_llm.comparison.running import quiet_optuna
from optuna_llm.errors import ModelSetupError


def main(argv: list[str] | None = None) -> None:
    args = _parser().parse_args(argv)
    try:
        args.execute(args)
    except (ValueError, ImportError, MissingDataError, ModelSetupError) as error:
        raise SystemExit(f"error: {error}") from error


def _parser() -> argparse.ArgumentParser:
    shared = argparse.ArgumentParser(add_help=False)
    shared.set_defaults(execute=_run_and_report)
    add = shared.add_argument
    add("--suite", choices=SUITES, default="fast", help="(default: %(default)s)")
    add("--tasks", type=comma_separated, default="*", help="tuning, held-out, families, patterns")
    add("--data-dir", type=Path, help="read the tasks' data from here instead of downloading it")
    add("--out", type=Path, default="results", help="where runs are kept (default: %(default)s)")

    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    add = commands.add_parser("run", parents=[shared], help="run what is missing").add_argument
    add(
        "--samplers",
        type=comma_separated,
        default="guided,tpe,random",
        help=f"of {', '.join(NAMES)}, nsga. Ours take a variant: +scores (no diagnostics), +code, "
        "+untaught (no example of the task's library), "
        "acquisition+paper or +single; and then advice: +none, +random, +bad, +recorded, "
        "+retrieved or +written. A baseline takes +recorded, +defaults or +model "
        "(default: %(default)s)",
    )
    add("--model", default=os.environ.get("OPTUNA_LLM_MODEL"), help="(default: the embedded one)")
    add("--base-url", help="the model's server")
    add("--declare-space", action="store_true", help="give our samplers search_space")
    add("--seeds", type=count, default=10, help="(default: %(default)s)")
    add("--trials", type=count, default=50, help="(default: %(default)s)")
    add("--storage", help="also keep the studies in this Optuna storage, which is far slower")
    add("--jobs", type=count, default=os.cpu_count() or 1, help="(default: one a core)")
    add("--redo", action="store_true", help="first discard these samplers' runs on these tasks")
    add = commands.add_parser("report", parents=[shared], help="run nothing").add_argument
    add("--samplers", type=comma_separated, help="the rows to show (default: all)")

    asking = argparse.ArgumentParser(add_help=False, parents=[shared])
    add = asking.add_argument
    add("--exchange", type=Path, required=True, help="the folder for prompts.txt and replies.txt")
    record = commands.add_parser("record", parents=[asking], help="get replies for +written rows")
    record.set_defaults(execute=_record)
    add = record.add_argument
    add("--samplers", type=comma_separated, required=True, help="such as guided or guided+code")
    add("--declare-space", action="store_true", help="give the samplers search_space")
    add("--seed", type=int, default=0, help="(default: %(default)s)")
    add("--trials", type=count, default=15, help="(default: %(default)s)")
    advise = commands.add_parser("advise", parents=[asking], help="get guesses for +recorded rows")
    advise.set_defaults(execute=_advise)
    overhead.define(commands.add_parser("overhead", help="time the package itself"))
    return parser


def _run_and_report(args: argparse.Namespace) -> None:
    tasks = _select(load_suite(args.suite, args.data_dir), args.tasks)
    if args.command == "run":
        _run(args, tasks)
    _report(args, tasks)


def _record(args: argparse.Namespace) -> None:
    tasks = _select(load_suite(args.suite, args.data_dir), args.tasks)
    rows = [Row(f"{name}+written", declares_space=args.declare_space) for name in args.samplers]
    jobs = [Job(row, task, args.seed, args.trials, args.out) for row in rows for task in tasks]
    # Set for all, as a study that waits for a reply may see another undo its own settings.
    with quiet_optuna(), threadpool_limits(1):
        run_in_rounds([job.record for job in jobs], args.exchange)


def _advise(args: argparse.Namespace) -> None:
    """Ask about each space that advice.json lacks."""
    tasks = _select(load_suite(args.suite, args.data_dir), args.tasks)
    spaces = {task.family: task for task in tasks if task.family not in read_advice()}
    with quiet_optuna():
        run_in_rounds([partial(record_advice, task) for task in spaces.values()], args.exchange)


def _select(tasks: list[Task], patterns: list[str]) -> list[Task]:
    def matches(task: Task, pattern: str) -> bool:
        part = "held-out" if task.held_out else "tuning"
        return pattern in (part, task.family) or fnmatch(task.name, pattern)

    for pattern in patterns:
        if not any(matches(task, pattern) for task in tasks):
            names = ", ".join(task.name for task in tasks)
            raise ValueError(f"No task matches {pattern!r}. This suite has {names}.")
    return [task for task in tasks if any(matches(task, pattern) for pattern in patterns)]


def _run(args: argparse.Namespace, tasks: list[Task]) -> None:
    rows = [Row(name, args.model, args.base_url, args.declare_space) for name in args.samplers]
    for row in rows if args.redo else []:
        discard(row, tasks, args.out, args.storage)
    jobs = [
        Job(row, task, seed, args.trials, args.out, args.storage)
        for row in rows
        for seed in range(args.seeds)
        for task in tasks
    ]
    run_jobs(jobs, args.jobs)


def _report(args: argparse.Namespace, tasks: list[Task]) -> None:
    scores = load_scores(args.out, tasks)
    if args.command == "report" and args.samplers:
        scores = {label: row for label, row in scores.items() if label in args.samplers}
    if not scores:
        raise ValueError(f"{args.out} holds no such runs yet. Type: python -m benchmarks run")
    tables = render_tables(args.suite, scores, tasks)
    # A look at some tasks must not replace the whole suite's results.
    stem = args.suite if args.tasks == ["*"] else f"{args.suite}-part"
    (args.out / f"{stem}.md").write_text(tables, encoding="utf-8")
    curves = {label: row.curves(tasks) for label, row in scores.items()}
    title = f"{len(tasks)} tasks of the {args.suite} suite, with 95% bands over seeds"
    draw_curves(curves, title, args.out / f"{stem}.png")
    print(tables, f"Written to {args.out / stem}.md and .png", sep="\n")


if __name__ == "__main__":
    main()

"""The wide suite's spaces that have a second objective, each on its first data set."""

from pathlib import Path

from benchmarks.tasks.task import Task
from benchmarks.tasks.wide import PROBLEMS

SUITES = ("pareto",)


def load(data_dir: Path | None) -> list[Task]:
    return [p.pareto_task(p.datasets[0], data_dir) for p in PROBLEMS if p.second_metric]

"""Ten more search spaces, from reinforcement learning to chemistry."""

from pathlib import Path

from benchmarks.tasks.task import Task
from benchmarks.tasks.wide import PROBLEMS

SUITES = ("wide",)


def load(data_dir: Path | None) -> list[Task]:
    return [p.task(dataset, data_dir) for p in PROBLEMS for dataset in p.datasets]

"""The search spaces of the wide suite, half of them held out."""

from pathlib import Path

from benchmarks.tasks.task import Task
from benchmarks.tasks.wide import learners
from benchmarks.tasks.wide import reinforcement
from benchmarks.tasks.wide import tables

PROBLEMS = (*learners.PROBLEMS, *reinforcement.PROBLEMS, *tables.PROBLEMS)


def related_tasks(task: Task, data_dir: Path | None) -> list[Task]:
    """The task's search space on its other data sets, to run earlier studies on."""
    return [
        problem.task(dataset, data_dir)
        for problem in PROBLEMS
        for dataset in (*problem.related, *problem.datasets)
        if problem.name == task.family and f"{problem.name}/{dataset}" != task.name
    ]

"""The true trainings that need only scikit-learn."""

from pathlib import Path

from benchmarks.tasks.task import Task

SUITES = ("real", "sklearn")


def load(data_dir: Path | None) -> list[Task]:
    from benchmarks.tasks.real import datasets as data
    from benchmarks.tasks.real import learners
    from benchmarks.tasks.real import random_forest
    from benchmarks.tasks.real import sklearn_mlp
    from benchmarks.tasks.real import svc_pipeline
    from benchmarks.tasks.real.training import training_tasks

    return [
        *training_tasks(svc_pipeline, data.high_digits, data.mixed_units, direction="maximize"),
        *training_tasks(random_forest, data.diabetes, data.idle_columns),
        *training_tasks(sklearn_mlp, data.raw_digits, data.four_classes, held_out=True),
        *training_tasks(learners, data.phase_shifts, data.prices, held_out=True),
    ]

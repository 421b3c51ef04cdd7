"""HPOBench's multi-layer perceptrons (Eggensperger et al., 2021)."""

from pathlib import Path

from benchmarks.tasks.table import table_tasks
from benchmarks.tasks.task import Task

SUITES = ("fast", "tables")
DESCRIPTION = "scikit-learn MLPClassifier with Adam on small tabular data; validation accuracy"


def load(data_dir: Path | None) -> list[Task]:
    return table_tasks("HPOBench", DESCRIPTION, "maximize")

"""NAS-Bench-201's convolutional cells (Dong and Yang, 2020)."""

from pathlib import Path

from benchmarks.tasks.table import table_tasks
from benchmarks.tasks.task import Task

SUITES = ("fast", "tables")
DESCRIPTION = "Operations on the six edges of a CNN cell for images; validation accuracy"


def load(data_dir: Path | None) -> list[Task]:
    return table_tasks("NASBench201", DESCRIPTION, "maximize")

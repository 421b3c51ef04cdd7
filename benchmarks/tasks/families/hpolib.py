"""HPOLib's fully connected networks (Klein and Hutter, 2019)."""

from pathlib import Path

from benchmarks.tasks.table import table_tasks
from benchmarks.tasks.task import Task

SUITES = ("fast", "tables")
DESCRIPTION = "Two-layer MLP, 100 epochs of Adam on tabular regression; validation MSE"


def load(data_dir: Path | None) -> list[Task]:
    return table_tasks("HPOLib", DESCRIPTION, "minimize")

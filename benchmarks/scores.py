"""The kept runs of a row, as regrets."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.results import Run
from benchmarks.results import load_row
from benchmarks.tasks import Task
from optuna_llm.comparison.catalog import NAMES
from optuna_llm.numeric.domain import Array


@dataclass(frozen=True)
class Scores:
    tasks: list[Task]
    runs: list[list[Run]]  # by seed and task
    regrets: Array  # by seed, task and trial

    def curves(self, tasks: list[Task]) -> Array:
        """Each seed's mean regret over some of the tasks, after each trial."""
        names = {task.name for task in tasks}
        chosen = [task.name in names for task in self.tasks]
        return np.asarray(self.regrets[:, chosen].mean(axis=1))


def load_scores(folder: Path, tasks: list[Task]) -> dict[str, Scores]:
    """Every row in the folder that has finished a seed on all the tasks, ours first."""
    labels = [path.name for path in folder.glob("*") if path.is_dir()]
    return {
        label: _score(tasks, runs)
        for label in sorted(labels, key=_order)
        if (runs := load_row(folder, label, tasks))
    }


def _score(tasks: list[Task], runs: list[list[Run]]) -> Scores:
    n_trials = min(len(run.values) for seed in runs for run in seed)
    regrets = [
        [task.regret(run.values[:n_trials]) for task, run in zip(tasks, seed, strict=True)]
        for seed in runs
    ]
    return Scores(tasks, runs, np.array(regrets))


def _order(label: str) -> tuple[int, str]:
    return next((i for i, name in enumerate(NAMES) if label.startswith(name)), len(NAMES)), label

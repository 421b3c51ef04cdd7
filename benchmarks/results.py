"""Finished runs, kept as one small file each: `<folder>/<row>/<family>/<instance>/<seed>.json`."""

from dataclasses import asdict
from dataclasses import dataclass
from dataclasses import field
import json
from pathlib import Path
from typing import Self

from benchmarks.tasks import Task
from benchmarks.tasks.task import Score
from optuna_llm.space import Configuration


@dataclass(frozen=True)
class Run:
    """One study, with an entry for each trial in every list."""

    values: list[Score]
    sampler_ms: list[float | None]  # None where a model or a database took part of the time
    sources: list[str | None]
    tokens: list[int]
    params: list[Configuration] = field(default_factory=list)
    objective_seconds: list[float | None] = field(default_factory=list)  # of CPU time

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".part")  # a kill must not leave half a file
        draft.write_text(json.dumps(asdict(self), separators=(",", ":")))
        draft.replace(path)

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**json.loads(path.read_text()))


def run_path(folder: Path, row: str, task: Task, seed: int) -> Path:
    return folder / row / task.name / f"{seed}.json"


def n_trials_kept(path: Path) -> int:
    return len(Run.load(path).values) if path.exists() else 0


def load_row(folder: Path, row: str, tasks: list[Task]) -> list[list[Run]]:
    """The row's runs by seed and task, for as many seeds as are finished on every task."""
    runs: list[list[Run]] = []
    while True:
        paths = [run_path(folder, row, task, seed=len(runs)) for task in tasks]
        if not all(path.exists() for path in paths):
            return runs
        runs.append([Run.load(path) for path in paths])

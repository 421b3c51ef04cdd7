"""Running a row on a task, and many of those side by side."""

from collections.abc import Iterator
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from dataclasses import replace
from multiprocessing import get_context
import os
from pathlib import Path
import shutil
import time
from typing import Any

import optuna
from optuna.trial import FrozenTrial
from tqdm import tqdm

from benchmarks.results import Run
from benchmarks.results import n_trials_kept
from benchmarks.results import run_path
from benchmarks.rows import Row
from benchmarks.tasks import Task
from benchmarks.tasks.task import Landscape
from optuna_llm.comparison.losses import finished_trials
from optuna_llm.comparison.running import quiet_optuna
from optuna_llm.comparison.running import run_study
from optuna_llm.study.records import count_tokens
from optuna_llm.study.records import get_calls
from optuna_llm.study.records import spend


@dataclass(frozen=True)
class Job:
    row: Row
    task: Task
    seed: int
    n_trials: int
    folder: Path
    storage: str | None = None

    @property
    def path(self) -> Path:
        return run_path(self.folder, self.row.label, self.task, self.seed)

    @property
    def study_name(self) -> str:
        return f"{self.task.name}/{self.row.label}/seed {self.seed}"

    def is_kept(self) -> bool:
        return n_trials_kept(self.path) >= self.n_trials

    def run(self) -> None:
        stopwatch = _Stopwatch(self.task.landscape)
        task = replace(self.task, landscape=stopwatch)
        objective = task.ordinal_objective if self.row.is_baseline else task.objective
        with quiet_optuna():
            storage = optuna.storages.get_storage(self.storage)
            study = optuna.create_study(
                storage=storage,
                study_name=self.study_name,
                direction=task.direction,
                sampler=self.row.make_sampler(self.task, self.seed),
                load_if_exists=True,
            )
            self.row.enqueue_advice(study, self.task, self.seed)
            stopwatch.start()
            errors = run_study(study, storage, objective, self.n_trials, stopwatch.lap)
        if errors:  # no task fails by design, so this is a bug that a table must not hide
            raise errors[0]
        if not self.is_kept():
            laps = [] if self.storage else stopwatch.laps
            _summarize(finished_trials(study), laps).save(self.path)


def run_jobs(jobs: list[Job], n_processes: int) -> None:
    """Run what is not kept yet, and with a storage also what the storage lacks."""
    pending = [job for job in jobs if job.storage or not job.is_kept()]
    for storage in {job.storage for job in jobs}:
        optuna.storages.get_storage(storage)  # or the processes would race to make its tables
    n_kept = len(jobs) - len(pending)
    with ExitStack() as stack:
        finished: Iterator[None] = map(Job.run, pending)
        if n_processes > 1:
            os.environ.setdefault("OMP_NUM_THREADS", "1")  # each process has a single core
            pool = stack.enter_context(get_context("spawn").Pool(n_processes))
            finished = pool.imap_unordered(Job.run, pending)
        for _ in tqdm(finished, total=len(jobs), initial=n_kept, unit="study"):
            pass


def discard(row: Row, tasks: list[Task], folder: Path, storage: str | None) -> None:
    """Forget every seed of a row on these tasks, so that it runs afresh."""
    stored = optuna.get_all_study_names(storage) if storage else []
    for task in tasks:
        shutil.rmtree(run_path(folder, row.label, task, 0).parent, ignore_errors=True)
        for name in stored:
            if storage and name.startswith(f"{task.name}/{row.label}/"):
                optuna.delete_study(study_name=name, storage=storage)


class _Stopwatch:
    """A landscape that times all but itself: the CPU milliseconds left to each trial."""

    def __init__(self, landscape: Landscape) -> None:
        self._landscape = landscape
        self.optimum, self.median = landscape.optimum, landscape.median
        self.laps: list[float] = []
        self.start()

    def __call__(self, configuration: Mapping[str, Any]) -> float:
        paused = time.process_time()
        value = self._landscape(configuration)
        self._started += time.process_time() - paused
        return value

    def start(self) -> None:
        self._started = time.process_time()

    def lap(self) -> None:
        self.laps.append(round(1000 * (time.process_time() - self._started), 2))
        self.start()


def _summarize(trials: list[FrozenTrial], laps: list[float]) -> Run:
    return Run(
        values=[trial.value for trial in trials],
        sampler_ms=[laps[t.number] if laps and not get_calls(t) else None for t in trials],
        sources=[trial.user_attrs.get("llm:source") for trial in trials],
        tokens=[count_tokens(spend([trial])) for trial in trials],
    )

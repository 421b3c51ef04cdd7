"""Running a row on a task, and many of those side by side."""

from collections.abc import Callable
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context
import os
from pathlib import Path
import shutil
import time
from typing import Any

import optuna
from optuna import Study
from optuna import Trial
from optuna.trial import FrozenTrial
from tqdm import tqdm

from benchmarks.replay import Recording
from benchmarks.replay import Replay
from benchmarks.results import Run
from benchmarks.results import n_trials_kept
from benchmarks.results import run_path
from benchmarks.rows import Row
from benchmarks.tasks import Task
from benchmarks.tasks.task import Objective
from optuna_llm.comparison.running import quiet_optuna
from optuna_llm.llm.function import ModelFunction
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
        is_written = self.row.advice == "written"
        self.optimize(self._recording.replay(self.task.name) if is_written else None)

    def record(self, writer: ModelFunction) -> None:
        """Run a `written` row afresh on a live model, and keep its replies."""
        self.path.unlink(missing_ok=True)
        study = self.optimize(writer)
        self._recording.add(self.task.name, study)

    @property
    def _recording(self) -> Recording:
        return Recording(self.row.label.replace("+written", ""), self.seed)

    def optimize(self, writer: ModelFunction | None) -> Study:
        task = self.task.seeded(self.seed)
        by_index = self.row.is_baseline and task.grids_by_index
        stopwatch = _Stopwatch(task.ordinal_objective if by_index else task.objective)
        objective = partial(writer.follow, stopwatch) if isinstance(writer, Replay) else stopwatch
        with quiet_optuna():
            study = optuna.create_study(
                storage=self.storage,
                study_name=self.study_name,
                directions=task.directions,
                sampler=self.row.make_sampler(task, self.seed, writer),
                pruner=task.pruner(),
                load_if_exists=True,
            )
            self.row.enqueue_advice(study, task, self.seed)
            if n_finished := len(_finished_trials(study)):
                study.sampler.reseed_rng()  # or a seeded sampler would repeat its first draws
            stopwatch.start()
            n_left = self.n_trials - n_finished
            if task.batch_size > 1:
                _optimize_in_batches(study, objective, stopwatch, n_left, task.batch_size)
            else:
                study.optimize(objective, n_left, catch=task.catch, callbacks=[stopwatch.lap])
        if not self.is_kept():
            self._summarize(task, _finished_trials(study), stopwatch).save(self.path)
        return study

    def _summarize(self, task: Task, trials: list[FrozenTrial], stopwatch: "_Stopwatch") -> Run:
        return Run(
            values=[task.score(trial) for trial in trials],
            sampler_ms=[
                None if self.storage or get_calls(trial) else stopwatch.sampler_ms[trial.number]
                for trial in trials
            ],
            sources=[trial.user_attrs.get("llm:source") for trial in trials],
            tokens=[count_tokens(spend([trial])) for trial in trials],
            params=[trial.params for trial in trials],
            objective_seconds=[stopwatch.objective_seconds.get(trial.number) for trial in trials],
        )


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
        for _ in tqdm(
            finished, total=len(jobs), initial=n_kept, unit="study", disable=not pending
        ):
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
    """An objective that parts each trial's CPU time into its own and the sampler's.

    The sampler works inside the `suggest_` calls and between trials.
    """

    def __init__(self, objective: Objective) -> None:
        self._objective = objective
        self._fault: Exception | None = None
        self.sampler_ms: dict[int, float] = {}  # by trial number
        self.objective_seconds: dict[int, float] = {}
        self.start()

    def __call__(self, trial: Trial) -> Any:
        for name in ("suggest_float", "suggest_int", "suggest_categorical"):
            setattr(trial, name, partial(self._suggest, getattr(trial, name)))
        return self._count(1, self._objective, trial)

    def start(self) -> None:
        self._started, self._in_objective = time.process_time(), 0.0

    def lap(self, study: Study, trial: FrozenTrial | Trial) -> None:
        if self._fault:  # the sampler's, which must not pass for one of the task's own failures
            raise self._fault
        in_sampler = time.process_time() - self._started - self._in_objective
        self.sampler_ms[trial.number] = round(1000 * in_sampler, 2)
        self.objective_seconds[trial.number] = round(self._in_objective, 4)
        self.start()

    def _suggest(self, suggest: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        try:
            return self._count(-1, suggest, *args, **kwargs)
        except Exception as error:
            self._fault = error
            raise

    def _count(self, sign: int, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Call a function, and add its time to the objective's or take it off."""
        started = time.process_time()
        try:
            return function(*args, **kwargs)
        finally:
            self._in_objective += sign * (time.process_time() - started)


def _optimize_in_batches(
    study: Study, objective: Objective, stopwatch: _Stopwatch, n_trials: int, size: int
) -> None:
    for first in range(0, n_trials, size):
        results = []
        for _ in range(min(size, n_trials - first)):
            trial = study.ask()
            results.append((trial, objective(trial)))
            stopwatch.lap(study, trial)
        for trial, values in results:
            study.tell(trial, values)


def _finished_trials(study: Study) -> list[FrozenTrial]:
    return [trial for trial in study.get_trials(deepcopy=False) if trial.state.is_finished()]

"""One study: a row of the table on one problem, with one seed."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
import re

import optuna
from optuna import Study
from optuna.samplers import BaseSampler
from optuna.samplers import RandomSampler
from optuna.storages import BaseStorage
from optuna.trial import TrialState
from tqdm import tqdm

from benchmarks.papers import recording
from benchmarks.papers.experiment import Problem
from benchmarks.papers.experiment import Row
from optuna_llm.comparison.catalog import sampler_factory
from optuna_llm.comparison.running import Objective
from optuna_llm.comparison.running import run_study
from optuna_llm.llm.models import ModelLike
from optuna_llm.space import Configuration

TEST_SCORE = "test_score"  # an attr of the study, where no prompt can reach it


@dataclass(frozen=True)
class Run:
    problem: Problem
    row_name: str
    row: Row
    seed: int
    model: str | None  # as the samplers take it, or "record" or "replay"

    @property
    def label(self) -> str:
        if not self.row.asks_model:
            return self.row_name
        is_written = self.model in ("record", "replay")
        return f"{self.row_name}, {'model-written' if is_written else self.model or 'embedded'}"

    @property
    def stem(self) -> str:
        """A name for the run's study and files."""
        return re.sub(r"[^\w.]+", "-", f"{self.problem.name} {self.label} {self.seed}")

    @property
    def replies(self) -> Path:
        return recording.FOLDER / f"{self.problem.name}-{self.row_name}-{self.seed}.jsonl"

    @property
    def is_possible(self) -> bool:
        return self.model != "replay" or not self.row.asks_model or self.replies.exists()

    def finish(self, storage: BaseStorage, out: Path) -> Study:
        """Run the trials that the storage lacks, and then score the best on the test set."""
        objective = self.problem.objective
        if self.row.asks_model and self.model == "record":
            study = self._optimize(storage, objective, recording.Exchange(out / self.stem))
            recording.save(study, self.replies)
        elif self.row.asks_model and self.model == "replay":
            replay = recording.load(self.replies)
            study = self._optimize(storage, partial(replay.follow, objective), replay)
            replay.check_end(study)
        else:
            study = self._optimize(storage, objective, self.model)
        if self.problem.test and TEST_SCORE not in study.user_attrs:
            study.set_user_attr(TEST_SCORE, self.problem.test(study.best_trial))
        return study

    def _optimize(
        self, storage: BaseStorage, objective: Objective, model: "ModelLike | None"
    ) -> Study:
        study = optuna.create_study(
            study_name=self.stem,
            storage=storage,
            sampler=self._sampler(model),
            direction=self.problem.direction,
            load_if_exists=True,
        )
        for start in [] if study.trials else self._starts():
            study.enqueue_trial(start)
        with tqdm(desc=self.stem, unit=" trials", leave=False, disable=None) as progress:
            errors = run_study(study, storage, objective, self.row.n_trials, progress.update)
        if errors and not study.get_trials(states=[TrialState.COMPLETE]):
            optuna.delete_study(study_name=self.stem, storage=storage)  # so that a rerun retries
            raise errors[-1]
        return study

    def _sampler(self, model: "ModelLike | None") -> BaseSampler:
        if callable(self.row.sampler):
            return self.row.sampler(seed=self.seed, **self.row.options)
        options = {"model": model, "task": self.problem.description, **self.row.options}
        return sampler_factory(self.row.sampler, **options)(seed=self.seed)

    def _starts(self) -> list[Configuration]:
        if self.problem.start:
            return [self.problem.start]
        # Not the run's own seed, or random search would draw the same points again.
        draws = optuna.create_study(sampler=RandomSampler(seed=2**31 + self.seed))
        draws.optimize(self.problem.objective, self.problem.n_random_starts)
        return [trial.params for trial in draws.trials]

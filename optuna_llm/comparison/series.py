"""A comparison's studies, read once and lined up by sampler, seed and trial."""

from collections import Counter
from collections import defaultdict
from collections.abc import Iterable
from collections.abc import Iterator
from dataclasses import dataclass
import math

import numpy as np
from optuna import Study
from optuna.trial import FrozenTrial

from optuna_llm.comparison.curves import best_so_far
from optuna_llm.comparison.running import STOPPED_ATTR
from optuna_llm.comparison.studies import StudyKey
from optuna_llm.comparison.studies import finished_trials
from optuna_llm.comparison.studies import loss
from optuna_llm.numeric.domain import Array


@dataclass(frozen=True)
class Run:
    """One study, as it stood when it was read."""

    study: Study
    key: StudyKey
    trials: list[FrozenTrial]  # the finished ones
    has_stopped: bool

    @property
    def reach(self) -> float:
        """Up to which trial the best is known: for ever, if the study stopped itself."""
        return math.inf if self.has_stopped else len(self.trials)


@dataclass(frozen=True)
class SamplerResults:
    """One sampler's results. Each array has a row for each seed and a column for each trial."""

    studies: dict[int, Study]  # by seed
    trials: list[FrozenTrial]  # of all seeds
    losses: Array  # NaN where a trial gave no result
    curves: Array  # the best loss so far

    @property
    def final_loss(self) -> float:
        return float(self.curves[:, -1].mean())

    @property
    def is_baseline(self) -> bool:
        return not any("llm:source" in trial.user_attrs for trial in self.trials)

    def curves_paired_with(self, rival: "SamplerResults") -> Array:
        return self.curves[[seed in rival.studies for seed in self.studies]]


def read_runs(studies: Iterable[Study]) -> Iterator[Run]:
    """The studies that belong to a comparison and have finished a trial."""
    for study in studies:
        attrs = study.user_attrs
        if (key := StudyKey.from_attrs(attrs)) and (trials := finished_trials(study)):
            yield Run(study, key, trials, has_stopped=STOPPED_ATTR in attrs)


def n_common_trials(runs: list[Run]) -> int:
    """How far every sampler has got with at least one seed."""
    reaches = [max(run.reach for run in seeds) for seeds in _by_label(runs).values()]
    longest = max(len(run.trials) for run in runs)
    return int(min(longest, *reaches))


def line_up(runs: list[Run], n_trials: int) -> dict[str, SamplerResults]:
    """Each sampler's first ``n_trials``, from the studies that have got that far."""
    counted = {
        label: complete
        for label, seeds in _by_label(runs).items()
        if (complete := [run for run in seeds if run.reach >= n_trials])
    }
    losses = {label: _losses(seeds, n_trials) for label, seeds in counted.items()}
    # A mean over seeds needs a value from each, so a study with none yet stands at the worst.
    worst = np.fmax.reduce(np.concatenate(list(losses.values())), axis=None)
    return {
        label: SamplerResults(
            studies={run.key.seed: run.study for run in seeds},
            trials=[trial for run in seeds for trial in run.trials[:n_trials]],
            losses=losses[label],
            curves=np.fmin(best_so_far(losses[label]), worst),
        )
        for label, seeds in counted.items()
    }


def _by_label(runs: list[Run]) -> dict[str, list[Run]]:
    """A label that was used with several settings becomes a label for each."""
    by_key = {run.key: run for run in runs}
    n_settings = Counter(label for label, _ in {(e.label, e.settings) for e in by_key})
    grouped = defaultdict(list)
    for key in sorted(by_key, key=lambda key: key.seed):
        suffix = f" ({key.settings})" if n_settings[key.label] > 1 else ""
        grouped[key.label + suffix].append(by_key[key])
    return grouped


def _losses(runs: list[Run], n_trials: int) -> Array:
    losses = np.full((len(runs), n_trials), np.nan)
    for row, run in zip(losses, runs, strict=True):
        trials = run.trials[:n_trials]
        row[: len(trials)] = [loss(trial, run.study.direction) for trial in trials]
    return losses

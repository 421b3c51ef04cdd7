"""A comparison's studies, read once and lined up by sampler, seed and trial."""

from collections import defaultdict
from collections.abc import Iterable
from collections.abc import Iterator
from dataclasses import dataclass
from dataclasses import replace
import statistics

import numpy as np
from optuna import Study
from optuna.trial import FrozenTrial

from optuna_llm.comparison.curves import best_so_far
from optuna_llm.comparison.curves import relative_hypervolumes
from optuna_llm.comparison.studies import STOPPED_ATTR
from optuna_llm.comparison.studies import Limit
from optuna_llm.comparison.studies import StudyKey
from optuna_llm.comparison.studies import end_times
from optuna_llm.comparison.studies import finished_trials
from optuna_llm.comparison.studies import losses
from optuna_llm.comparison.studies import unused_name
from optuna_llm.numeric.domain import Array

_N_TIMES = 100  # at which a timed comparison's curves are read


@dataclass(frozen=True)
class Run:
    """One study, as it stood when it was read."""

    study: Study
    key: StudyKey
    trials: list[FrozenTrial]  # the finished ones
    limit: Limit | None
    has_stopped: bool

    def has_reached(self, limit: Limit) -> bool:
        return self.has_stopped or limit.is_reached(self.trials)

    def losses(self) -> Array:
        """A row for each trial and a column for each objective."""
        directions = self.study.directions
        rows = [losses(trial, directions) for trial in self.trials]
        return np.reshape(rows, (len(rows), len(directions)))


@dataclass(frozen=True)
class SamplerResults:
    """One sampler's studies. With several objectives, a loss is the negative hypervolume."""

    studies: dict[int, Study]  # by seed
    model: str | None
    trials: list[FrozenTrial]  # of all seeds
    best: Array  # each seed's best loss, or NaN if it has none
    curves: Array  # the best loss so far, with a row for each seed and a column for each step

    @property
    def final_loss(self) -> float:
        return float(self.curves[:, -1].mean())

    @property
    def is_baseline(self) -> bool:
        return not self.model and not any("llm:source" in t.user_attrs for t in self.trials)

    def curves_paired_with(self, rival: "SamplerResults") -> Array:
        return self.curves[[seed in rival.studies for seed in self.studies]]


def read_runs(studies: Iterable[Study]) -> Iterator[Run]:
    """The studies that belong to a comparison and have finished a trial."""
    for study in studies:
        attrs = study.user_attrs
        key, trials = StudyKey.read(attrs), finished_trials(study)
        if key and trials:
            yield Run(study, key, trials, Limit.read(attrs), has_stopped=STOPPED_ATTR in attrs)


def group_by_sampler(runs: list[Run]) -> dict[str, list[Run]]:
    """A label that was used with several models or tasks becomes a label for each."""
    groups: dict[tuple[str, str], dict[int, Run]] = defaultdict(dict)
    for run in runs:
        groups[run.key.label, run.key.settings][run.key.seed] = run
    labelled: dict[str, list[Run]] = {}
    for (label, _), by_seed in groups.items():
        seeds = [by_seed[seed] for seed in sorted(by_seed)]
        model = model_of(seeds)
        models = {run.key.model for run in runs if run.key.label == label} - {None}
        name = f"{label} ({model})" if model and len(models) > 1 else label
        labelled[unused_name(name, labelled)] = seeds
    return labelled


def model_of(runs: list[Run]) -> str | None:
    return next((run.key.model for run in runs if run.key.model), None)


def common_limit(samplers: dict[str, list[Run]]) -> Limit:
    """The furthest that two samplers have run, so that one shorter run does not cut the rest."""
    limits = []
    for runs in samplers.values():
        completed = [run.limit for run in runs if run.limit]
        lengths = [len(run.trials) for run in runs if not run.has_stopped]
        if completed:
            limits.append(max(completed))
        elif lengths:  # Its first run was cut short, or is from version 0.1.0.
            limits.append(Limit(max(statistics.multimode(lengths))))
    if not limits:
        return Limit(max(len(run.trials) for runs in samplers.values() for run in runs))
    return min(sorted(limits)[-2:])


def line_up(
    samplers: dict[str, list[Run]], limit: Limit
) -> tuple[Array, dict[str, SamplerResults]]:
    """The steps, in trials or seconds, and the results of the studies that reached the limit."""
    counted = {
        (label, run.key.seed): replace(run, trials=limit.within(run.trials))
        for label, runs in samplers.items()
        for run in runs
        if run.has_reached(limit)
    }
    if not counted:
        raise ValueError(f"No study has run {limit}.")
    steps, curves, worst = _curves(list(counted.values()), limit)

    results = {}
    for label in dict.fromkeys(label for label, _ in counted):
        runs = [run for (owner, _), run in counted.items() if owner == label]
        rows = curves[[owner == label for owner, _ in counted]]
        results[label] = SamplerResults(
            studies={run.key.seed: run.study for run in runs},
            model=model_of(runs),
            trials=[trial for run in runs for trial in run.trials],
            best=rows[:, -1],
            # A mean over seeds needs a value from each, so a study with none yet is at the worst.
            curves=np.fmin(rows, worst),
        )
    return steps, results


def _curves(runs: list[Run], limit: Limit) -> tuple[Array, Array, float]:
    """The steps, each study's best loss at each step, and the worst loss of any trial."""
    points = [run.losses() for run in runs]
    if points[0].shape[1] == 1:
        by_trial = [best_so_far(rows[:, 0]) for rows in points]
        worst = np.fmax.reduce(np.concatenate(points), axis=None, initial=np.nan)
    else:
        by_trial = [-volumes for volumes in relative_hypervolumes(points)]
        worst = np.nan if np.isnan(np.concatenate(by_trial)).all() else 0.0

    if limit.timeout is None:
        steps = np.arange(1.0, (limit.n_trials or 0) + 1)
        ends = [np.arange(1.0, len(run.trials) + 1) for run in runs]
    else:
        ends = [end_times(run.trials) for run in runs]
        last = max(times.max(initial=0) for times in ends) or limit.timeout
        steps = np.linspace(0, last, _N_TIMES + 1)[1:]
    curves = [
        np.r_[np.nan, curve][np.searchsorted(times, steps, side="right")]
        for curve, times in zip(by_trial, ends, strict=True)
    ]
    return steps, np.array(curves), float(worst)

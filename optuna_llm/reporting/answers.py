"""What the reader of a report wants to know of a study. The template puts it in words."""

from collections import Counter
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
import math
import re
from typing import NamedTuple

from optuna import Study
from optuna.trial import TrialState

from optuna_llm.dashboard import charts
from optuna_llm.study.effects import estimate_effects
from optuna_llm.study.history import observe
from optuna_llm.study.narrow_ranges import find_narrow_ranges
from optuna_llm.study.observation import Observation
from optuna_llm.study.observation import sign
from optuna_llm.study.records import ERROR_KEY
from optuna_llm.study.records import Call

_MIN_SHARE = 0.01  # of the variance, for a parameter to be named


class Credit(NamedTuple):
    """The trials of one source, and its share of the gain or of the Pareto front."""

    source: str | None
    n_trials: int
    share: float


class Mishap(NamedTuple):
    """Trials that went wrong in the same way, and the first one's cause."""

    kind: str
    cause: str
    trials: list[Observation]


class Answers:
    """A study as of now.

    Attributes:
        anchor: What sets the links to its trials apart from those of other studies.
        trials: Those that have started, by number.
        objectives: Each objective's name and sign.
        best: The best feasible trial, or the Pareto front.
        gains: The first finite result and each that set a new best, for a single objective.
    """

    def __init__(self, study: Study, anchor: str) -> None:
        self.name = study.study_name
        self.anchor = anchor
        self.trials = {trial.number: trial for trial in observe(study) if trial.has_started}
        started = list(self.trials.values())
        signs = [sign(direction) for direction in study.directions]
        self.objectives = list(zip(charts.objective_names(study), signs, strict=True))
        self.complete = [trial for trial in started if trial.is_complete]
        self.best = charts.best_trials(started)
        self.gains = list(_gains(self.complete)) if len(signs) == 1 else []
        self.calls = [call for trial in started for call in trial.calls]
        self.has_sources = any(trial.source for trial in started)
        self.narrow_ranges = find_narrow_ranges(started)

    def credits(self) -> list[Credit]:
        """Each step from one best to the next counts for the source of the trial that made it."""
        earned: dict[str | None, float] = defaultdict(float)
        if len(self.objectives) > 1:
            for trial in self.best:
                earned[trial.source] += 1
        for before, after in pairwise(self.gains):
            earned[after.source] += before.losses[0] / 2 - after.losses[0] / 2  # stays finite
        total = sum(earned.values()) or 1
        counts = Counter(trial.source for trial in self.trials.values())
        credits = [Credit(source, n, earned[source] / total) for source, n in counts.items()]
        return sorted(credits, key=lambda credit: -credit.share)

    def calls_by_model(self) -> dict[str | None, list[Call]]:
        grouped = defaultdict(list)
        for call in self.calls:
            grouped[call.model].append(call)
        return grouped

    def importances(self, objective: int) -> dict[str, float]:
        """The share of an objective's variance that each parameter explains, largest first."""
        effects = estimate_effects(self.complete, objective)
        return {name: e.share for name, e in effects.items() if e.share >= _MIN_SHARE}

    def n_since_gain(self) -> int:
        """The finished trials after the one that last joined the best."""
        latest = max(trial.number for trial in self.best)
        return sum(trial.is_finished and trial.number > latest for trial in self.trials.values())

    def mishaps(self) -> list[Mishap]:
        """The most frequent first. Causes that differ only in their numbers are one."""
        groups: dict[tuple[str, str], Mishap] = {}
        for trial in self.trials.values():
            for kind, cause in _mishaps(trial):
                key = kind, re.sub(r"-?\d[\d.e+-]*", "", cause)
                groups.setdefault(key, Mishap(kind, cause, [])).trials.append(trial)
        return sorted(groups.values(), key=lambda mishap: -len(mishap.trials))

    def figures(self) -> list[charts.Chart]:
        trials = list(self.trials.values())
        names = [name for name, _ in self.objectives]
        drawn = [charts.pareto_front(trials, names, index) for index in range(1, len(names))]
        drawn += [charts.proposals(trials, name, index) for index, name in enumerate(names)]
        drawn.append(charts.weights(trials))
        return [chart for chart in drawn if chart["data"]]


def cause(trial: Observation) -> str:
    """Why a trial gave no usable result. It is empty for a trial that gave one."""
    error = str(trial.trial.user_attrs.get(ERROR_KEY, ""))
    if trial.has_failed:
        return error or "No cause was stored. Optuna's log has it."
    if trial.state == TrialState.PRUNED:
        by_pruner = "Stopped early on its intermediate values."
        return error or (by_pruner if trial.was_pruned_on_reports else "Pruned by the objective.")
    if trial.is_complete and trial.violation:
        broken = [repr(name) for name, value in trial.constraints.items() if not value <= 0]
        return f"Broke the constraint {' and '.join(broken)}."
    return ""


def _mishaps(trial: Observation) -> Iterator[tuple[str, str]]:
    if trial.record and trial.source == "fallback":
        yield "fell back", trial.record.rationale
    if reason := cause(trial):
        kinds = {TrialState.FAIL: "failed", TrialState.PRUNED: "pruned"}
        yield kinds.get(trial.state, "infeasible"), reason


def _gains(complete: list[Observation]) -> Iterator[Observation]:
    best = math.inf
    for trial in complete:
        if not trial.violation and -math.inf < trial.losses[0] < best:
            best = trial.losses[0]
            yield trial

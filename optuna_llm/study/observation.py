"""A trial as the samplers see it."""

from collections.abc import Iterable
from collections.abc import Sequence
from functools import cached_property
import math
import operator
import sys
from typing import Any
from typing import Self

from optuna import Study
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial
from optuna.trial import TrialState

from optuna_llm.space import Configuration
from optuna_llm.study import records


def sign(direction: StudyDirection) -> int:
    """The factor that turns a value into a loss, and back."""
    return -1 if direction == StudyDirection.MAXIMIZE else 1


class Observation:
    """A stored trial, its records, and its result turned into losses: lower is always better."""

    def __init__(
        self, trial: FrozenTrial, signs: Sequence[int], is_inherited: bool = False
    ) -> None:
        self.trial = trial
        self.number = trial.number
        self.params = trial.params
        self.distributions = trial.distributions
        self.state = trial.state
        self.signs = signs
        self.is_inherited = is_inherited  # from another study, whose decisions and calls they were
        self.has_started = trial.state != TrialState.WAITING
        self.is_complete = trial.state == TrialState.COMPLETE
        self.has_failed = trial.state == TrialState.FAIL
        self.is_finished = trial.state.is_finished()

    @classmethod
    def of(cls, study: Study, trial: FrozenTrial, is_inherited: bool = False) -> Self:
        return cls(trial, [sign(direction) for direction in study.directions], is_inherited)

    @cached_property
    def record(self) -> records.Record | None:
        return None if self.is_inherited else records.read_record(self.trial)

    @cached_property
    def calls(self) -> list[records.Call]:
        return [] if self.is_inherited else records.get_calls(self.trial)

    @cached_property
    def was_answered(self) -> bool:
        """Whether the model replied, well or badly, as opposed to being down or not asked."""
        return bool(self.calls) and self.calls[-1].reply is not None

    @cached_property
    def source(self) -> records.Source | None:
        return self.record.source if self.record else None

    @cached_property
    def is_accepted(self) -> bool:
        """The verdict of a sampler's acceptance rule as the trial ended."""
        return bool(self.trial.user_attrs.get(f"{records.PREFIX}accepted"))

    @cached_property
    def artifacts(self) -> dict[str, Any]:
        return {
            key.removeprefix(records.ARTIFACT_PREFIX): value
            for key, value in self.trial.user_attrs.items()
            if str(key).startswith(records.ARTIFACT_PREFIX)
        }

    @cached_property
    def branch(self) -> str:
        """Equal for trials that used the same parameters, and quick to compare."""
        return sys.intern(repr(list(self.params)))

    @property
    def fixed(self) -> Configuration:
        """What the user enqueued, and whatever the objective has drawn so far."""
        return {**self.trial.system_attrs.get("fixed_params", {}), **self.params}

    @cached_property
    def planned(self) -> Configuration:
        """The whole configuration, even if the objective has not yet asked for all of it."""
        return (self.record.params | self.record.late if self.record else {}) | self.fixed

    @property
    def late(self) -> Configuration:
        """The values that were chosen one by one, as the proposal lacked them or did not fit."""
        return self.record.late if self.record else {}

    @cached_property
    def clipped(self) -> Configuration:
        """The proposed values that did not fit the ranges which the objective then gave."""
        if not self.record:
            return {}
        return {name: v for name, v in self.record.params.items() if name in self.record.late}

    @cached_property
    def losses(self) -> list[float]:
        values = self.trial.values if self.is_complete else [math.inf * s for s in self.signs]
        return [sign * value for sign, value in zip(self.signs, values, strict=True)]

    @cached_property
    def constraints(self) -> dict[str, float]:
        if hasattr(self.trial, "constraints"):
            return self.trial.constraints
        listed = self.trial.system_attrs.get("constraints") or ()  # Optuna 4
        return {str(index): value for index, value in enumerate(listed)}

    @cached_property
    def violation(self) -> float:
        """How far the trial is from feasible. One that did not complete is the farthest."""
        if not self.is_complete:
            return math.inf
        return sum(max(value, 0.0) for value in self.constraints.values())

    @cached_property
    def last_step(self) -> int:
        return max(self.trial.intermediate_values, default=0)

    @cached_property
    def row(self) -> tuple[float, ...]:
        """The trial's part of a :class:`Results`."""
        reports = self.trial.intermediate_values if self.was_pruned_on_reports else {}
        last_report = self.signs[0] * reports[self.last_step] if reports else 0.0
        constraint = max(self.constraints.values(), default=math.nan)
        return *self.losses, self.violation, constraint, len(reports), last_report

    @cached_property
    def was_pruned_on_reports(self) -> bool:
        """Pruned on its reports. Pruning before any is how objectives reject a configuration."""
        return self.state == TrialState.PRUNED and bool(self.trial.intermediate_values)

    def result(self, digits: int = 6) -> str:
        """How the trial ended, in words."""
        if self.is_complete:
            scores = ", ".join(f"{value:.{digits}g}" for value in self.trial.values)
            return scores + (" infeasible" if self.violation else "")
        if self.was_pruned_on_reports:
            step, value = max(self.trial.intermediate_values.items())
            return f"pruned at step {step} with {value:.4g}"
        return {TrialState.PRUNED: "pruned", TrialState.FAIL: "failed"}.get(self.state, "running")

    def ended_before(self, other: "Observation") -> bool:
        end, start = self.trial.datetime_complete, other.trial.datetime_start
        return bool(end and start and end <= start)

    def overlaps(self, other: "Observation") -> bool:
        """Whether the two ran side by side. An added trial never ran here at all."""
        return bool(self.record and other.record) and not (
            self.ended_before(other) or other.ended_before(self)
        )

    @property
    def seconds(self) -> float:
        return self.trial.duration.total_seconds() if self.trial.duration else 0.0

    def weakly_dominates(self, other: "Observation") -> bool:
        """Whether this trial is at least as good: feasibility first, then every objective."""
        if self.violation != other.violation:
            return self.violation < other.violation
        return all(map(operator.le, self.losses, other.losses))


class Front:
    """The trials that no other has matched. With one objective, that is the best alone."""

    def __init__(self, trials: Iterable[Observation] = ()) -> None:
        self._members: list[Observation] = []
        for trial in trials:
            self.offer(trial)

    @property
    def incumbent(self) -> Observation | None:
        """The member that joined last."""
        return self._members[-1] if self._members else None

    def is_gain(self, trial: Observation) -> bool:
        for member in self._members:
            if member.weakly_dominates(trial):
                return False
        return trial.is_complete

    def offer(self, trial: Observation) -> bool:
        if gain := self.is_gain(trial):
            self._members = [*(m for m in self._members if not trial.weakly_dominates(m)), trial]
        return gain

"""The parts of a prompt that describe a study. Each has a bounded size, whatever the history."""

from collections.abc import Iterable
from collections.abc import Mapping
from collections.abc import Sequence
from dataclasses import dataclass

from optuna.trial import TrialState

from optuna_llm.llm import fields
from optuna_llm.llm import values
from optuna_llm.llm.form import Field
from optuna_llm.study import storage
from optuna_llm.study.diagnostics import Diagnostics
from optuna_llm.study.diagnostics import abridge
from optuna_llm.study.diagnostics import fit
from optuna_llm.study.observation import Observation
from optuna_llm.study.snapshot import Snapshot

_MIN_ROWS = 5


def join(*sections: str) -> str:
    return "\n\n".join(filter(None, sections))


def section(title: str, body: str) -> str:
    return f"## {title}\n{body}" if body else ""


@dataclass(frozen=True)
class Briefing:
    """Describes a search for a configuration."""

    snapshot: Snapshot
    task: str
    diagnostics: Diagnostics
    name: str = ""  # of the artifact, in a search for one

    noun = "configuration"
    table_limit = 2400  # characters; numbers take a token for every two or so
    findings_limit = 2200

    def goal(self) -> str:
        study = self.snapshot.study
        names = storage.read_metric_names(study) or (
            ["the score"]
            if len(study.directions) == 1
            else [f"score {i + 1}" for i in range(len(study.directions))]
        )
        aims = (f"{d.name.lower()} {n}" for d, n in zip(study.directions, names, strict=True))
        lines = [
            "You are an expert running an optimization study. Each trial is expensive.",
            f"Task: {self.task}" if self.task else "",
            f"Goal: {' and '.join(aims)}.",
        ]
        if any(trial.constraints for trial in self.snapshot.finished):
            lines.append("A trial counts only if it is feasible: every constraint at most 0.")
        return "\n".join(filter(None, lines))

    def subject(self) -> str:
        lines = []
        for name, distribution in self.snapshot.space.items():
            line = f"- {values.quote(name)}: {values.describe(distribution)}"
            if name in self.snapshot.pinned:
                line += f"; fixed at {values.show(distribution, self.snapshot.pinned[name])} now"
            elif name in self.snapshot.conditional:
                line += "; used by some configurations only"
            lines.append(line)
        return section("Parameters", "\n".join(lines))

    def history(self, verdicts: Mapping[int, str] | None = None) -> str:
        """The best and the latest trials in equal measure, as many as fit, and those running."""
        snapshot = self.snapshot
        pairs = zip(snapshot.ranked, reversed(snapshot.finished), strict=True)
        wanted = [*snapshot.running[-3:], *(trial for pair in pairs for trial in pair)]
        chosen: dict[int, Observation] = {}
        size = 0
        for trial in wanted:
            if trial.number not in chosen:
                size += len(self._cells(trial)) + 25
                if size > self._share(self.table_limit) and len(chosen) >= _MIN_ROWS:
                    break
                chosen[trial.number] = trial
        total = len(snapshot.finished) + len(snapshot.running)
        title = "Trials so far" + (f" (best and latest of {total})" if len(chosen) < total else "")
        return section(title, self.table([chosen[number] for number in sorted(chosen)], verdicts))

    def table(
        self, trials: Sequence[Observation], verdicts: Mapping[int, str] | None = None
    ) -> str:
        if not trials:
            return ""
        digits = _digits_to_tell_apart(v for t in trials if t.is_complete for v in t.trial.values)
        rows = ["|".join(["trial", "result", *self._columns()])]
        for trial in trials:
            verdict = (
                f" ({verdicts[trial.number]})" if verdicts and trial.number in verdicts else ""
            )
            rows.append(f"{trial.number}|{result(trial, digits)}{verdict}|{self._cells(trial)}")
        return "\n".join(rows)

    def show(self, trial: Observation) -> str:
        space = self.snapshot.space
        pairs = (
            f"{values.quote(name)}: {values.show(space[name], value)}"
            for name, value in trial.params.items()
            if name in space
        )
        return "{" + ", ".join(pairs) + "}"

    def findings(self, main: Observation | None) -> str:
        """The ``main`` trial's diagnostics, and what differs in the latest trial and failure."""
        finished, limit = self.snapshot.finished, self._share(self.findings_limit)
        failures = [t for t in finished[-10:] if t.state == TrialState.FAIL]
        known = self.diagnostics.lines(main) if main else []
        texts = {
            trial: fit(
                [line for line in self.diagnostics.lines(trial) if line not in known], limit // 4
            )
            for trial in dict.fromkeys([*failures[-1:], *finished[-1:]])
            if trial is not main
        }
        if main:
            texts = {main: fit(known, limit - sum(map(len, texts.values()))), **texts}
        return join(
            *(section(f"Diagnostics of trial {t.number}", text) for t, text in texts.items())
        )

    def revision(self, incumbent: Observation | None) -> Field:
        return fields.configuration(
            self.snapshot, self.task, incumbent.params if incumbent else None
        )

    def _share(self, limit: int) -> int:
        """Each parameter is named several times, which leaves less room for the rest."""
        return round(limit * max(1 - len(self.snapshot.space) / 70, 0.5))

    def _columns(self) -> list[str]:
        return list(map(values.quote, self.snapshot.space))

    def _cells(self, trial: Observation) -> str:
        params = trial.params if trial.is_finished else trial.planned
        return "|".join(
            abridge(values.show(distribution, params[name]), 80) if name in params else "-"
            for name, distribution in self.snapshot.space.items()
        )


def result(trial: Observation, digits: int = 6) -> str:
    if trial.is_complete:
        scores = ", ".join(f"{value:.{digits}g}" for value in trial.trial.values)
        return scores + (" infeasible" if trial.violation else "")
    if trial.state == TrialState.PRUNED and (step := trial.trial.last_step) is not None:
        return f"pruned at step {step} with {trial.trial.intermediate_values[step]:.4g}"
    return {TrialState.PRUNED: "pruned", TrialState.FAIL: "failed"}.get(trial.state, "running")


def _digits_to_tell_apart(scores: Iterable[float]) -> int:
    distinct = set(scores)
    enough = (
        n for n in range(6, 15) if len({f"{s:.{n}g}" for s in distinct}) > len(distinct) * 0.8
    )
    return next(enough, 6)

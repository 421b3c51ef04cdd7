"""The parts of a prompt that describe a study. Each has a bounded size, whatever the history."""

from collections.abc import Callable
from collections.abc import Iterable
from collections.abc import Mapping
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
import math
from typing import Any

from optuna_llm.prompts import values
from optuna_llm.prompts.diagnostics import Diagnostics
from optuna_llm.prompts.diagnostics import abridge
from optuna_llm.prompts.diagnostics import fit
from optuna_llm.space import Configuration
from optuna_llm.study import source_studies
from optuna_llm.study import user_priors
from optuna_llm.study.knowledge import DURATION
from optuna_llm.study.knowledge import Knowledge
from optuna_llm.study.observation import Observation
from optuna_llm.study.snapshot import Snapshot

_MIN_ROWS = 5
_N_SOURCE_TRIALS = 4
_N_LATEST = 3  # trials whose diagnostics, and whose reasons, are shown beside the best


def join(*sections: str) -> str:
    return "\n\n".join(filter(None, sections))


def section(title: str, body: str) -> str:
    return f"## {title}\n{body}" if body else ""


@dataclass(frozen=True)
class PromptBuilder:
    """Describes a search for a configuration."""

    snapshot: Snapshot
    task: str
    diagnostics: Diagnostics
    metric_names: Sequence[str] | None
    would_repeat: Callable[[Configuration | None, dict[str, Any] | None], bool]
    knowledge: Knowledge
    name: str = ""  # of the artifact, in a search for one
    code: str = ""
    n_trials_left: int | None = None  # with the current one, where that is known

    noun = "configuration"
    table_limit = 2400  # characters; numbers take a token for every two or so
    findings_limit = 2200

    def goal(self) -> str:
        signs = self.snapshot.current.signs
        numbered = [f"score {i + 1}" for i in range(len(signs))]
        names = self.metric_names or (numbered if len(signs) > 1 else ["the score"])
        verbs = ["minimize" if sign > 0 else "maximize" for sign in signs]
        aims = (f"{verb} {name}" for verb, name in zip(verbs, names, strict=True))
        lines = [
            "You are an expert running an optimization study. Each trial is expensive.",
            f"Task: {self.task}" if self.task else "",
            f"Goal: {' and '.join(aims)}.",
        ]
        if any(trial.constraints for trial in self.snapshot.finished):
            lines.append("A trial counts only if it is feasible: every constraint at most 0.")
        if cost := self.knowledge.cost:
            unit = "seconds" if cost == DURATION else values.quote(cost)
            lines.append(f"The budget is in {unit}, so prefer cheap trials while learning.")
        code = section("Code", self.code and f"```python\n{self.code}\n```")
        return join("\n".join(filter(None, lines)), code)

    def subject(self) -> str:
        lines = []
        lows, highs = user_priors.ends(self.knowledge.priors, self.snapshot.space)
        for name, distribution in self.snapshot.space.items():
            line = f"- {values.quote(name)}: {values.describe(name, distribution)}"
            if name in self.snapshot.pinned:
                line += f"; fixed at {self._formatters[name](self.snapshot.pinned[name])} now"
            elif name in self.snapshot.conditional:
                line += "; used by some configurations only"
            if name in lows:
                likely = dict.fromkeys(map(self._formatters[name], (lows[name], highs[name])))
                line += f"; the user expects {' to '.join(likely)}"
            lines.append(line)
        return join(section("Parameters", "\n".join(lines)), self._earlier_studies())

    def history(self, verdicts: Mapping[int, str] | None = None, limit: int = 0) -> str:
        """The best and the latest trials in equal measure, as many as fit, and those running."""
        snapshot = self.snapshot
        pairs = zip(snapshot.ranked, reversed(snapshot.finished), strict=True)
        rows: dict[Observation, str] = {}
        room = self._share(limit or self.table_limit)
        for trial in chain(snapshot.alive[-3:], chain.from_iterable(pairs)):
            if trial not in rows:
                room -= len(cells := self._cells(trial)) + 25
                if room < 0 and len(rows) >= _MIN_ROWS:
                    break
                rows[trial] = cells
        total = len(snapshot.finished) + len(snapshot.alive)
        title = "Trials so far" + (f" (best and latest of {total})" if len(rows) < total else "")
        in_order = dict(sorted(rows.items(), key=lambda row: row[0].number))
        return section(title, self._tabulate(in_order, verdicts or {}))

    def table(self, trials: Sequence[Observation]) -> str:
        return self._tabulate({trial: self._cells(trial) for trial in trials}, {})

    def show(self, trial: Observation) -> str:
        return self._show_params(trial.params)

    def _show_params(self, params: Configuration) -> str:
        pairs = (
            f"{values.quote(name)}: {self._formatters[name](value)}"
            for name, value in params.items()
            if name in self._formatters
        )
        return "{" + ", ".join(pairs) + "}"

    def findings(self, main: Observation | None) -> str:
        """The ``main`` trial's diagnostics, and what differs in the latest trial and failure."""
        finished, limit = self.snapshot.finished, self._share(self.findings_limit)
        failures = [t for t in finished[-10:] if t.has_failed]
        known = self.diagnostics.lines(main) if main else []
        texts = {}
        for trial in dict.fromkeys([*failures[-1:], *finished[-1:]]):
            if trial is not main:
                news = [line for line in self.diagnostics.lines(trial) if line not in known]
                texts[trial] = fit(news, limit // 4)
        if main:
            texts = {main: fit(known, limit - sum(map(len, texts.values()))), **texts}
        return join(*(section(f"Diagnostics of trial {t.number}", texts[t]) for t in texts))

    def latest_findings(self) -> str:
        """The best trial's diagnostics, and a line on each of the latest trials."""
        best, finished = self.snapshot.best, self.snapshot.finished
        if best is None:
            return ""
        latest = [trial for trial in finished[-_N_LATEST - 1 :] if trial is not best][-_N_LATEST:]
        briefs = {trial.number: self.diagnostics.brief(trial) for trial in latest}
        lines = (f"- Trial {number}: {brief}" for number, brief in briefs.items() if brief)
        in_full = fit(self.diagnostics.lines(best), self._share(self.findings_limit) // 2)
        return join(
            section(f"Diagnostics of the best trial, {best.number}", in_full),
            section("Diagnostics of the latest trials", "\n".join(lines)),
        )

    def earlier_reasons(self) -> str:
        """A model remembers nothing from one call to the next."""
        lines = [
            f"- Trial {trial.number}: {abridge(trial.record.rationale, 240)}"
            for trial in self.snapshot.consultations[-_N_LATEST:]
            if trial.record and trial.source == "model" and trial.record.rationale
        ]
        return section("Your earlier reasons", "\n".join(lines))

    def trials_left(self) -> str:
        return f"Trials left, with this one: {self.n_trials_left}." if self.n_trials_left else ""

    def _earlier_studies(self) -> str:
        """Their best parameters only: no score, name or attr of theirs is shown."""
        sources = self.knowledge.sources[:_N_SOURCE_TRIALS]
        lines = []
        for number, source in enumerate(sources, 1):
            for configuration in source[: _N_SOURCE_TRIALS // len(sources)]:
                if shared := source_studies.within(configuration, self.snapshot.space):
                    lines.append(f"- Study {number}: {self._show_params(shared)}")
        return section("The best trials of earlier studies on related data", "\n".join(lines))

    def _tabulate(self, rows: dict[Observation, str], verdicts: Mapping[int, str]) -> str:
        if not rows:
            return ""
        digits = _digits_to_tell_apart(v for t in rows if t.is_complete for v in t.trial.values)
        lines = ["|".join(["trial", "result", *self._columns()])]
        for trial, cells in rows.items():
            verdict = f" ({verdicts[trial.number]})" if trial.number in verdicts else ""
            cost = self.knowledge.cost_of(trial)
            verdict += "" if math.isnan(cost) else f" at a cost of {cost:.2g}"
            lines.append(f"{trial.number}|{trial.result(digits)}{verdict}|{cells}")
        return "\n".join(lines)

    def _share(self, limit: int) -> int:
        """Each parameter is named several times, which leaves less room for the rest."""
        return round(limit * max(1 - len(self.snapshot.space) / 70, 0.5))

    def _columns(self) -> list[str]:
        return list(map(values.quote, self.snapshot.space))

    def _cells(self, trial: Observation) -> str:
        params = trial.params if trial.is_finished else trial.planned
        return "|".join(
            abridge(show(params[name]), 80) if name in params else "-"
            for name, show in self._formatters.items()
        )

    @cached_property
    def _formatters(self) -> dict[str, Callable[[Any], str]]:
        return {name: values.formatter(name, d) for name, d in self.snapshot.space.items()}


def _digits_to_tell_apart(scores: Iterable[float]) -> int:
    distinct = set(scores)
    for digits in range(6, 15):
        if len({f"{score:.{digits}g}" for score in distinct}) > len(distinct) * 0.8:
            return digits
    return 6

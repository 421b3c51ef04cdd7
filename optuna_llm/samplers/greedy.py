"""Hill climbing and its variants: Greedy Is a Strong Default, sections 2.2, 2.4 and 3.4."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from optuna_llm.credentials import redact
from optuna_llm.llm.models import ModelLike
from optuna_llm.prompts import fields
from optuna_llm.prompts.builder import PromptBuilder
from optuna_llm.prompts.builder import section
from optuna_llm.prompts.parsing import BadReply
from optuna_llm.prompts.request import Field
from optuna_llm.prompts.request import Request
from optuna_llm.prompts.values import quote
from optuna_llm.prompts.values import show
from optuna_llm.samplers.arguments import check_text
from optuna_llm.samplers.arguments import sampler_dataclass
from optuna_llm.samplers.climbing import ClimbingSampler
from optuna_llm.samplers.climbing import investigation
from optuna_llm.samplers.context import TrialContext
from optuna_llm.samplers.context import proposal
from optuna_llm.samplers.rounds import Climb
from optuna_llm.samplers.rounds import Rules
from optuna_llm.space import Configuration
from optuna_llm.study.observation import Front
from optuna_llm.study.observation import Observation
from optuna_llm.study.records import Record
from optuna_llm.study.snapshot import Snapshot


@sampler_dataclass
class LLMGreedySampler(ClimbingSampler):
    """The model revises the best trial from its diagnostics; only a strict gain is accepted.

    One trial is one attempt. A round ends with a gain or is skipped after three attempts, and two
    skipped rounds in a row are the plateau. From `Greedy Is a Strong Default
    <https://arxiv.org/abs/2603.27415>`_.

    Args:
        directives: Parallel investigators. A round has one trial for each directive, all from
            the same incumbent, and the best is accepted. They run side by side under ``n_jobs``.
        advisor: A second model, in any form that ``model`` takes. It is consulted once a round,
            and the proposer must adopt at least one of its changes. ``base_url`` and ``api_key``
            hold for it too, unless its name has another provider.
        on_plateau: ``"continue"`` gives the remaining trials to the numeric search, with no more
            model calls. ``"stop"`` stops the study.

    See :class:`LLMSampler` for the other arguments.
    """

    directives: Sequence[str] | None = None
    advisor: "ModelLike | None" = None

    def __post_init__(self) -> None:
        if isinstance(self.directives, str):
            raise TypeError("directives takes a list, with one text for each investigator.")
        self.directives = [redact(check_text("A directive", d)) for d in self.directives or ()]
        super().__post_init__()
        self._advisor = None if self.advisor is None else self._connect("advisor")

    @property
    def _rules(self) -> Rules:
        if self.directives:
            return Rules(n_attempts=len(self.directives), side_by_side=True, n_skips=2)
        return Rules(n_attempts=3, n_skips=2)

    def _revise(
        self, context: TrialContext, prompts: PromptBuilder, climb: Climb
    ) -> tuple[Any, Record]:
        incumbent, advice = self._incumbent(context.snapshot, climb), None
        if self._advisor and incumbent:
            advice = self._consult_advisor(context, prompts, climb, incumbent)
        answer = self._ask(context, self._revision_request(prompts, climb, advice))
        record = proposal(answer["rationale"], incumbent)
        if advice:
            kept = _advice(context.snapshot.current) | {prompts.name: advice}
            record = record.with_details(advice=kept)
        return answer[prompts.noun], record

    def _revision_request(
        self, prompts: PromptBuilder, climb: Climb, advice: dict[str, Any] | None = None
    ) -> Request:
        incumbent = self._incumbent(prompts.snapshot, climb)
        field, notes = fields.revision(prompts, incumbent), []
        if self.directives and prompts.snapshot.current.number > 0:
            notes.append(section("Your directive", self.directives[len(climb.open_round)]))
        if advice and incumbent:
            suggested = advice[prompts.noun]
            shown = quote(suggested)
            if prompts.noun == "configuration":
                suggested = {k: v for k, v in suggested.items() if incumbent.params.get(k) != v}
                shown = show(suggested, prompts.snapshot.space)
                field = _must_adopt(field, suggested, shown)
            body = f"{advice['rationale']}\n{shown}\nAdopt at least one of its changes."
            notes.append(section("An advisor's suggestions", body))
        return Request(investigation(prompts, climb, incumbent, *notes), field)

    def _incumbent(self, snapshot: Snapshot, climb: Climb) -> Observation | None:
        """Parallel investigators all start from the best trial as it was when the round began."""
        if not (self.directives and climb.open_round):
            return climb.front.incumbent
        first = climb.open_round[0]
        return Front(t for t in snapshot.finished if t.ended_before(first)).incumbent

    def _consult_advisor(
        self, context: TrialContext, prompts: PromptBuilder, climb: Climb, incumbent: Observation
    ) -> dict[str, Any]:
        for attempt in climb.open_round:
            if prompts.name in _advice(attempt):
                return dict(_advice(attempt)[prompts.name])
        text = investigation(prompts, climb, incumbent)
        return self._ask(
            context, Request(text, fields.revision(prompts, incumbent)), self._advisor
        )


def _advice(trial: Observation) -> dict[str, Any]:
    """The advisor's replies that a trial has on record, by artifact; "" is the parameters."""
    return trial.record.details.get("advice", {}) if trial.record else {}


def _must_adopt(field: Field, changes: Configuration, shown: str) -> Field:
    def adopts(configuration: Configuration) -> bool:
        return not changes or any(configuration.get(k) == v for k, v in changes.items())

    def read(value: Any) -> Any:
        if not adopts(configuration := field.read(value)):
            raise BadReply(f"it adopts none of the advisor's changes, {shown}")
        return configuration

    if not (wanted := field.value_request):
        return replace(field, read=read)
    start = {**(wanted.incumbent or {}), **changes}
    adopting = replace(wanted, incumbent=start, is_new=lambda c: adopts(c) and wanted.is_new(c))
    return replace(field, read=read, value_request=adopting)

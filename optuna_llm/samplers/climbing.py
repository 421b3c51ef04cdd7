"""Propose, evaluate, accept: the loop of Greedy Is a Strong Default (arXiv:2603.27415), 2.1."""

from abc import abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING
from typing import Any

from optuna import Study
from optuna import TrialPruned

from optuna_llm.numeric.novelty import is_exhausted
from optuna_llm.prompts import fields
from optuna_llm.prompts.artifacts import ArtifactPromptBuilder
from optuna_llm.prompts.artifacts import dump
from optuna_llm.prompts.builder import PromptBuilder
from optuna_llm.prompts.builder import join
from optuna_llm.prompts.builder import section
from optuna_llm.prompts.request import Request
from optuna_llm.samplers.arguments import OnPlateau
from optuna_llm.samplers.arguments import check_choice
from optuna_llm.samplers.arguments import sampler_dataclass
from optuna_llm.samplers.asking import NO_ANSWER
from optuna_llm.samplers.base import LLMSampler
from optuna_llm.samplers.context import TrialContext
from optuna_llm.samplers.context import proposal
from optuna_llm.samplers.rounds import Climb
from optuna_llm.samplers.rounds import Rules
from optuna_llm.samplers.rounds import is_attempt
from optuna_llm.space import Space
from optuna_llm.study import storage
from optuna_llm.study.history import find
from optuna_llm.study.observation import Observation
from optuna_llm.study.records import Record
from optuna_llm.study.search_space import learn_space
from optuna_llm.study.snapshot import Snapshot

if TYPE_CHECKING:
    from pydantic import BaseModel


@sampler_dataclass
class ClimbingSampler(LLMSampler):
    """The model revises an incumbent, and a rule accepts or rejects the revision."""

    on_plateau: OnPlateau = "continue"

    def __post_init__(self) -> None:
        check_choice("on_plateau", self.on_plateau, OnPlateau)
        super().__post_init__()

    @property
    @abstractmethod
    def _rules(self) -> Rules:
        """How this sampler's trials group into rounds."""

    def sample_artifact(
        self, study: Study, number: int, name: str, kind: type["BaseModel"], initial: Any
    ) -> Any:
        """The JSON data behind :func:`suggest_artifact`, which is how to call it."""
        trials = self._history.read(study)
        context = self._context(study, learn_space({}, trials), find(trials, number), trials)
        snapshot, climb = context.snapshot, self._replay(context.snapshot)
        if initial is not None and _is_first(snapshot, name):
            data, record = dump(kind.model_validate(initial)), Record("user")
        elif climb.is_over:
            data, record = None, Record("numeric", "The model's rounds are over.")
        else:
            prompts = ArtifactPromptBuilder.of(self._prompts(context), name, kind)
            try:
                data, record = self._revise(context, prompts, climb)
            except NO_ANSWER as error:
                data, record = None, self._excuse(error, context)
        record = record.following(snapshot.current.record)
        context.write(record)
        context.announce(record)
        return _keep_incumbent(context, climb, name, record) if data is None else data

    def _propose(self, context: TrialContext) -> Record:
        climb = self._replay(context.snapshot, past_the_end=False)
        if climb.is_over:
            record = context.search()
            return replace(record, rationale=f"The model's rounds are over. {record.rationale}")
        params, record = self._revise(context, self._prompts(context), climb)
        return replace(record, params=context.complete(params))

    def _revise(
        self, context: TrialContext, prompts: PromptBuilder, climb: Climb
    ) -> tuple[Any, Record]:
        """A new configuration or artifact, whichever the prompts describe."""
        answer = self._ask(context, self._revision_request(prompts, climb))
        return answer[prompts.noun], proposal(answer["rationale"], climb.front.incumbent)

    def _request(self, prompts: PromptBuilder) -> Request:
        return self._revision_request(prompts, self._replay(prompts.snapshot))

    def _revision_request(self, prompts: PromptBuilder, climb: Climb) -> Request:
        incumbent = climb.front.incumbent
        return Request(
            investigation(prompts, climb, incumbent), fields.revision(prompts, incumbent)
        )

    def _tolerates(self, context: TrialContext, climb: Climb, trial: Observation) -> bool:
        """Whether to accept an attempt even if it is no gain."""
        return False

    def _conclude(self, study: Study, trial: Observation) -> None:
        others = self._history.read_others(study, trial.number)
        context = self._context(study, Space({}), trial, others)
        climb = self._replay(context.snapshot)
        trial.is_accepted = climb.front.is_gain(trial)
        tolerated = is_attempt(trial, context.sampler) and self._tolerates(context, climb, trial)
        if trial.record and tolerated and not trial.is_accepted:
            trial.is_accepted, trial.record = True, trial.record.with_details(tolerated=True)
            context.write(trial.record)
        context.writer.show(accepted=int(trial.is_accepted))

        # With only artifacts, there is no numeric search to continue with.
        if self.on_plateau == "stop" or (context.snapshot.artifact_names and not trial.params):
            trials = sorted([*context.snapshot.trials, trial], key=lambda t: t.number)
            climb = Climb(self._rules, context.sampler, len(trials))
            if climb.replay(trials, past_the_end=False).is_over:
                storage.stop(study)

    def _replay(self, snapshot: Snapshot, *, past_the_end: bool = True) -> Climb:
        climb = Climb(self._rules, type(self).__name__, snapshot.current.number)
        return climb.replay(snapshot.trials, past_the_end=past_the_end)


def investigation(
    prompts: PromptBuilder, climb: Climb, incumbent: Observation | None, *notes: str
) -> str:
    """The Investigator's prompt (section 2.5)."""
    noun = prompts.noun
    if incumbent:
        title = f"Incumbent: trial {incumbent.number}, {incumbent.result()}"
        best = section(title, prompts.show(incumbent))
        request = (
            f"Diagnose what holds the incumbent back, and propose a whole new {noun} to beat it. "
            "Change as much as the evidence supports, and do not retry what was rejected."
        )
    else:
        best, request = "", f"Propose the {noun} that you expect to do best."
    history, findings = prompts.history(climb.verdicts), prompts.findings(incumbent)
    return join(prompts.goal(), prompts.subject(), history, best, findings, *notes, request)


def _is_first(snapshot: Snapshot, name: str) -> bool:
    """Whether no other trial has the artifact, nor started earlier and may be about to."""
    number = snapshot.current.number
    return not any(
        name in t.artifacts or (t.number < number and not t.is_finished) for t in snapshot.trials
    )


def _keep_incumbent(context: TrialContext, climb: Climb, name: str, record: Record) -> Any:
    """Without a new artifact, the trial is worth running only if its parameters are new."""
    snapshot, incumbent = context.snapshot, climb.front.incumbent
    kept = incumbent.artifacts.get(name) if incumbent else None
    is_undecided = snapshot.space and not snapshot.current.planned
    is_stuck = is_undecided and is_exhausted(context.data)
    if kept is not None and not (is_stuck or context.would_repeat(artifacts={name: kept})):
        return kept
    if record.source != "fallback":
        storage.stop(context.study)
    raise TrialPruned(f"There is no new {name!r} to try. {record.rationale}")

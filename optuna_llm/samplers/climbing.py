"""Propose, evaluate, accept: the loop of Greedy Is a Strong Default (arXiv:2603.27415), 2.1."""

from abc import abstractmethod
from dataclasses import dataclass
from dataclasses import replace
from typing import Any

from optuna import Study

from optuna_llm.prompts.builder import PromptBuilder
from optuna_llm.prompts.builder import join
from optuna_llm.prompts.builder import section
from optuna_llm.prompts.request import Request
from optuna_llm.samplers.arguments import OnPlateau
from optuna_llm.samplers.arguments import check_choice
from optuna_llm.samplers.base import LLMSampler
from optuna_llm.samplers.climb import Climb
from optuna_llm.samplers.climb import Rules
from optuna_llm.samplers.climb import is_attempt
from optuna_llm.samplers.context import TrialContext
from optuna_llm.samplers.context import proposal
from optuna_llm.space import Space
from optuna_llm.study import storage
from optuna_llm.study.observation import Observation
from optuna_llm.study.records import Record
from optuna_llm.study.snapshot import Snapshot


@dataclass(kw_only=True, eq=False, repr=False)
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

    def _propose(self, turn: TrialContext) -> Record:
        climb = self._replay(turn.snapshot, past_the_end=False)
        if climb.is_over:
            record = turn.search()
            return replace(record, rationale=f"The model's rounds are over. {record.rationale}")
        params, record = self._revise(turn, climb)
        return replace(record, params=params)

    def _revise(self, turn: TrialContext, climb: Climb) -> tuple[Any, Record]:
        """A new configuration or artifact, whichever the turn's briefing describes."""
        answer = turn.ask(self._request(turn.briefing, climb))
        return answer[turn.briefing.noun], proposal(answer["rationale"], climb.front.incumbent)

    def _form(self, briefing: PromptBuilder) -> Request:
        return self._request(briefing, self._replay(briefing.snapshot))

    def _request(self, briefing: PromptBuilder, climb: Climb) -> Request:
        incumbent = climb.front.incumbent
        return Request(investigation(briefing, climb, incumbent), briefing.revision(incumbent))

    def _tolerates(self, turn: TrialContext, climb: Climb, trial: Observation) -> bool:
        """Whether to accept an attempt even if it is no gain."""
        return False

    def _conclude(self, study: Study, trial: Observation) -> None:
        others = self._history.read_others(study, trial.number)
        turn = self._open_turn(study, others, trial, Space({}))
        climb = self._replay(turn.snapshot)
        trial.is_accepted = climb.front.is_gain(trial)
        tolerated = is_attempt(trial, turn.sampler) and self._tolerates(turn, climb, trial)
        if trial.record and tolerated and not trial.is_accepted:
            trial.is_accepted, trial.record = True, replace(trial.record, tolerated=True)
            turn.write(trial.record)
        turn.writer.show(accepted=int(trial.is_accepted))

        # With only artifacts, there is no numeric search to continue with.
        if self.on_plateau == "stop" or (turn.snapshot.has_artifacts and not trial.params):
            trials = sorted([*turn.snapshot.trials, trial], key=lambda t: t.number)
            climb = Climb(self._rules, turn.sampler, len(trials))
            if climb.replay(trials, past_the_end=False).is_over:
                storage.stop(study)

    def _replay(self, snapshot: Snapshot, *, past_the_end: bool = True) -> Climb:
        climb = Climb(self._rules, type(self).__name__, snapshot.current.number)
        return climb.replay(snapshot.trials, past_the_end=past_the_end)


def investigation(
    briefing: PromptBuilder, climb: Climb, incumbent: Observation | None, *notes: str
) -> str:
    """The Investigator's prompt (section 2.5)."""
    noun = briefing.noun
    if incumbent:
        title = f"Incumbent: trial {incumbent.number}, {incumbent.result()}"
        best = section(title, briefing.show(incumbent))
        request = (
            f"Diagnose what holds the incumbent back, and propose a whole new {noun} to beat it. "
            "Change as much as the evidence supports, and do not retry what was rejected."
        )
    else:
        best, request = "", f"Propose the {noun} that you expect to do best."
    history, findings = briefing.history(climb.verdicts), briefing.findings(incumbent)
    return join(briefing.goal(), briefing.subject(), history, best, findings, *notes, request)

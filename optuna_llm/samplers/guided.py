"""The recommended sampler: the model advises, and a numeric search checks and refines."""

from dataclasses import replace
import math

from optuna_llm.prompts import fields
from optuna_llm.prompts.builder import PromptBuilder
from optuna_llm.prompts.builder import join
from optuna_llm.prompts.request import Request
from optuna_llm.samplers.base import LLMSampler
from optuna_llm.samplers.context import TrialContext
from optuna_llm.samplers.context import proposal
from optuna_llm.study.observation import Observation
from optuna_llm.study.records import Record
from optuna_llm.study.snapshot import Snapshot

_N_CONFIGURATIONS = 3
_PATIENCE = 7  # trials without a gain, for a model whose every trial was the best
_SHELF_LIFE = 6  # trials for which advice is kept in reserve

_FIRST_REQUEST = (
    "Give three configurations, the most promising first. Draw on what is known to work for "
    "such tasks, and make the second and third real alternatives to the first."
)
_LATER_REQUEST = (
    "A numeric search is refining the best trials, so small changes are of no use. Work out from "
    "the results and diagnostics what it is missing, and give three new configurations that could "
    "beat the best trial, the most promising first."
)


class LLMGuidedSampler(LLMSampler):
    """The model gives advice, which must earn trust; a Gaussian process refines the results.

    One call gives three ranked configurations. The first is run against the centre of the space,
    and the others only while it ranks in the better half, so bad advice costs about one trial.
    When the search stalls, the model is asked again with the history and diagnostics: the worse
    its trials rank, the longer it has to wait.

    Example:
        .. code-block:: python

            sampler = LLMGuidedSampler(task="XGBoost on census data, 3:1 imbalance")
            study = optuna.create_study(sampler=sampler)

    See :class:`LLMSampler` for the arguments.
    """

    def _propose(self, context: TrialContext) -> Record:
        snapshot = context.snapshot
        # After an outage, or a worker's death in mid-call, the question is still open.
        consultations = [
            t
            for t in snapshot.consultations
            if (t.was_answered if t.record else not snapshot.is_lost(t))
        ]
        if not consultations or _is_due(snapshot, consultations):
            answer = self._ask(context, self._request(self._prompts(context)))
            first, *reserve = answer["configurations"]
            record = proposal(answer["rationale"], snapshot.best)
            details = {"reserve": reserve}
            if "rationales" in answer:
                details["reserve_rationales"] = answer["rationales"][1:]
            return replace(record, params=context.complete(first), details=details)
        return _from_reserve(context, consultations[-1]) or context.search()

    def _request(self, prompts: PromptBuilder) -> Request:
        snapshot = prompts.snapshot
        verdicts = {t.number: "your advice" for t in snapshot.trials if t.source == "model"}
        text = join(
            prompts.goal(),
            prompts.subject(),
            prompts.history(verdicts),
            prompts.findings(snapshot.best),
            _LATER_REQUEST if len(snapshot.finished) > _PATIENCE else _FIRST_REQUEST,
        )
        return Request(text, fields.configurations(prompts, _N_CONFIGURATIONS))


def _is_due(snapshot: Snapshot, consultations: list[Observation]) -> bool:
    last = consultations[-1]
    if last.record and not snapshot.space.keys() <= last.record.params.keys():
        return True  # A branch has come to light that the model has not seen.
    if not snapshot.ranked:
        return False
    rank = {trial.number: i / len(snapshot.ranked) for i, trial in enumerate(snapshot.ranked)}
    standings = (rank.get(t.number, 0) if t.source == "model" else 1 for t in consultations)
    patience = _PATIENCE * math.prod(1 + 3 * standing for standing in standings)
    return snapshot.current.number - max(last.number, snapshot.ranked[0].number) > patience


def _from_reserve(context: TrialContext, advice: Observation) -> Record | None:
    """The next configuration of the last advice, while its first is in the better half."""
    snapshot = context.snapshot
    later = [t for t in snapshot.trials if t.number > advice.number]
    is_stale = sum(t.is_finished for t in later) >= _SHELF_LIFE
    if is_stale or not (advice.record and advice.is_complete):
        return None
    rivals = [t for t in snapshot.finished if t is not advice and t.source != "model"]
    n_wins = sum(not t.weakly_dominates(advice) for t in rivals)
    n_losses = sum(not advice.weakly_dominates(t) for t in rivals)
    if not rivals or n_wins < n_losses:
        return None
    details, reason = advice.record.details, advice.record.rationale
    reserve = details.get("reserve", [])
    shared = f"An alternative to trial {advice.number}, whose reason was: {reason}"
    rationales = details.get("reserve_rationales", [shared] * len(reserve))
    for index in range(sum(t.source == "model" for t in later), len(reserve)):
        params = context.complete(reserve[index])
        if context.is_new(params):
            record = proposal(rationales[index], snapshot.best)
            return replace(record, params=params, advised_by=advice.number)
    return None

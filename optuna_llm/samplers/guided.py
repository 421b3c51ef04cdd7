"""The recommended sampler: the model leads while it is winning, and else the numeric search."""

from dataclasses import replace
from functools import partial
from itertools import chain
from itertools import repeat
import time

from optuna_llm.prompts import fields
from optuna_llm.prompts.builder import PromptBuilder
from optuna_llm.prompts.builder import join
from optuna_llm.prompts.request import REPLY_FORMAT
from optuna_llm.prompts.request import Request
from optuna_llm.samplers.asking import NoAdvice
from optuna_llm.samplers.base import LLMSampler
from optuna_llm.samplers.contest import Contest
from optuna_llm.samplers.context import TrialContext
from optuna_llm.samplers.context import proposal
from optuna_llm.study.observation import Observation
from optuna_llm.study.records import Record
from optuna_llm.study.snapshot import Snapshot

_N_FIRST_GUESSES = 3
_MAX_CONFIGURATIONS = 8  # in one reply, for parallel workers
_SHELF_LIFE = 6  # trials for which advice is kept in reserve
_SMALL_MODELS_PATIENCE = 7  # trials without a gain, at least, before it is asked again
_MAX_WAIT = 60.0  # seconds for another worker's call, and at most a tenth of a trial's time

_FIRST_REQUEST = (
    "Give three configurations, the most promising first. Draw on what is known to work for "
    "such tasks, and make the second and third real alternatives to the first."
)
_LATER_REQUEST = (
    "Diagnose what holds the best trial back, and give {} most likely to beat it. Change several "
    "parameters at once where the evidence supports it. If the latest trials gained little, try "
    "another regime or an untried choice."
)


class LLMGuidedSampler(LLMSampler):
    """The model chooses trials for as long as it is winning, and a Gaussian process the rest.

    The model sees each result with its diagnostics, and proposes the next trial. When it stops
    gaining, the numeric search takes over, and hands back when it stalls itself: the worse the
    model's trials rank, the longer it has to wait. So a useless model costs a handful of trials.
    A model that is too small to read results, as the embedded one is, gives three first guesses.

    Example:
        .. code-block:: python

            sampler = LLMGuidedSampler(task="XGBoost on census data, 3:1 imbalance")
            study = optuna.create_study(sampler=sampler)

    See :class:`LLMSampler` for the arguments.
    """

    def _propose(self, context: TrialContext) -> Record:
        context = _wait_for_open_call(context)
        snapshot = context.snapshot
        if not (advice := _latest_advice(snapshot)):
            return self._consult(context)
        if not advice.record:  # Another worker is still asking.
            return context.search()

        contest, reserve = Contest(snapshot), partial(_from_reserve, context, advice)
        has_new_branch = not snapshot.space.keys() <= advice.record.params.keys()
        if _is_too_small(advice):
            if contest.is_model_winning and not has_new_branch and (record := reserve()):
                return record
            is_due = has_new_branch or contest.has_search_stalled(_SMALL_MODELS_PATIENCE)
        else:
            is_due = contest.is_model_winning or contest.has_search_stalled()
            if is_due and _count_workers(snapshot) > 1 and (record := reserve()):
                return record
        if not is_due:
            return context.search()
        try:
            return self._consult(context)
        except NoAdvice:  # The budget is spent, but what it paid for is still there.
            if record := reserve():
                return record
            raise

    def _consult(self, context: TrialContext) -> Record:
        answer = self._ask(context, self._request(self._prompts(context)))
        first, *reserve = answer["configurations"]
        rationale, *rationales = answer.get("rationales") or [answer["rationale"]]
        record = replace(
            proposal(rationale, context.snapshot.best), params=context.complete(first)
        )
        return record.with_details(reserve=reserve, reserve_rationales=rationales)

    def _request(self, prompts: PromptBuilder) -> Request:
        snapshot, advice = prompts.snapshot, _latest_advice(prompts.snapshot)
        count, request = _N_FIRST_GUESSES, _FIRST_REQUEST
        if advice and not _is_too_small(advice):
            count = min(_count_workers(snapshot), _MAX_CONFIGURATIONS)
            wanted = f"the {count} different configurations" if count > 1 else "the configuration"
            request = _LATER_REQUEST.format(wanted)
        verdicts = {t.number: "yours" for t in snapshot.trials if t.source == "model"}
        text = join(
            prompts.goal(),
            prompts.subject(),
            prompts.history(verdicts, limit=1100),
            prompts.latest_findings(),
            prompts.earlier_reasons(),
            " ".join(filter(None, [prompts.trials_left(), request])),
        )
        return Request(text, fields.configurations(prompts, count))


def _latest_advice(snapshot: Snapshot) -> Observation | None:
    """After an outage, or a worker's death in mid-call, the question is still open."""
    for trial in reversed(snapshot.consultations):
        if trial.was_answered if trial.record else not snapshot.is_lost(trial):
            return trial
    return None


def _is_too_small(advice: Observation) -> bool:
    """Such a model is not shown our prompt at all, but asked to recall values."""
    return REPLY_FORMAT not in advice.calls[-1].prompt


def _count_workers(snapshot: Snapshot) -> int:
    """By the trials that run now, or that ran beside the latest one, as in a batch."""
    finished = snapshot.finished[-_MAX_CONFIGURATIONS:]
    n_beside = sum(trial.overlaps(finished[-1]) for trial in finished[:-1])
    return 1 + max(len(snapshot.alive), n_beside)


def _wait_for_open_call(context: TrialContext) -> TrialContext:
    """Its reply will hold a configuration for this worker too, which a long trial is worth."""
    finished = context.snapshot.finished
    deadline = time.monotonic() + min(_MAX_WAIT, finished[-1].seconds / 10 if finished else 0)
    while (advice := _latest_advice(context.snapshot)) and not advice.record:
        if time.monotonic() >= deadline:
            break
        time.sleep(0.1)
        context = context.refreshed()
    return context


def _from_reserve(context: TrialContext, advice: Observation) -> Record | None:
    """The next of the configurations that came with the last advice."""
    snapshot, details = context.snapshot, advice.record.details if advice.record else {}
    if sum(t.number > advice.number for t in snapshot.finished) >= _SHELF_LIFE:
        return None
    # Workers that decide at the same moment take them in the order of their trials' numbers.
    n_ahead = sum(
        t.record.advised_by == advice.number if t.record else not (t.is_finished or t.calls)
        for t in snapshot.trials
        if t.number < snapshot.current.number
    )
    reasons = chain(details.get("reserve_rationales", ()), repeat(""))
    for params, reason in list(zip(details.get("reserve", ()), reasons, strict=False))[n_ahead:]:
        known = {name: value for name, value in params.items() if name in snapshot.space}
        if context.is_new(whole := context.complete(known)):
            reason = reason or f"An alternative that the model gave with trial {advice.number}."
            return replace(proposal(reason, snapshot.best), params=whole, advised_by=advice.number)
    return None

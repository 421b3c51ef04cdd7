"""Asking a model for one trial: within the budget, with a second try, and all on record."""

from typing import Any
import warnings

from optuna_llm.credentials import redact
from optuna_llm.errors import ModelError
from optuna_llm.errors import ModelSetupError
from optuna_llm.errors import OptunaLLMWarning
from optuna_llm.llm.budget import Budget
from optuna_llm.llm.question import Model
from optuna_llm.llm.question import Question
from optuna_llm.llm.question import Reply
from optuna_llm.prompts.parsing import BadReply
from optuna_llm.prompts.request import MAX_REPLY
from optuna_llm.prompts.request import Request
from optuna_llm.prompts.request import one_line
from optuna_llm.samplers.context import TrialContext
from optuna_llm.samplers.context import logger
from optuna_llm.study import records
from optuna_llm.study import storage
from optuna_llm.study.records import Call
from optuna_llm.study.snapshot import Snapshot

_N_TRIES = 2
_MAX_PAUSE = 8  # trials
_BUDGET_SPENT = "The budget leaves no room for a call to the model."


class NoAdvice(Exception):
    """The trial goes to the numeric search, although nothing is wrong."""


class BackingOff(Exception):
    """The model is not asked now, because it failed on the last trials that did ask."""


NO_ANSWER = (ModelError, BackingOff, NoAdvice)


def ask(
    context: TrialContext, request: Request, model: Model, budget: Budget | None
) -> dict[str, Any]:
    """The request's validated fields. A bad reply gets a second try that says what was wrong."""
    _back_off(context.snapshot)
    complaint = None
    for _ in range(_N_TRIES):
        question = request.question(int(context.rng.integers(2**31)), complaint)
        _reserve(context, Call(question.prompt, model=model.name), budget)
        reply = _send(context, question, model)
        try:
            answer, complaint = request.read(reply), None
        except BadReply as error:
            complaint = redact(one_line(str(error)))
        _store(context, _to_call(question, reply, complaint, model))
        if complaint is None:
            if not request.is_answered(answer):
                raise NoAdvice("The model has no opinion on these parameters.")
            return answer
    raise ModelError(f"The model's reply was rejected twice, last because {complaint}.")


def _back_off(snapshot: Snapshot) -> None:
    """After two failed trials in a row, leave the model alone for 1, 2, 4, then 8 trials."""
    failures = []
    for trial in reversed(snapshot.consultations):
        if trial.source == "fallback":
            failures.append(trial.number)
        elif trial.source:
            break
    # Without parameters there is nothing else for a trial to do.
    if len(failures) > 1 and snapshot.space:
        resume = failures[0] + min(2 ** (len(failures) - 2), _MAX_PAUSE) + 1
        if snapshot.current.number < resume:
            raise BackingOff(f"The model keeps failing; trial {resume} will ask it again.")


def _reserve(context: TrialContext, call: Call, budget: Budget | None) -> None:
    """Write first and count afterwards, so that of two workers at least one sees the other."""
    if budget:
        others = [call for trial in context.snapshot.consultations for call in trial.calls]
        if not budget.covers([*others, *context.calls, call]):
            _warn_if_unanswered(context.snapshot)
            raise NoAdvice(_BUDGET_SPENT)
    context.writer.write_call(len(context.calls), call)
    if budget:
        trials = context.history.read(context.study)
        if not budget.covers([call for trial in trials for call in trial.calls]):
            context.writer.write_call(len(context.calls), None)
            raise NoAdvice(_BUDGET_SPENT)


def _warn_if_unanswered(snapshot: Snapshot) -> None:
    asked = snapshot.consultations
    if asked and all(snapshot.is_lost(trial) for trial in asked):
        warnings.warn(
            f"The budget was spent on a call that never came back, in trial {asked[0].number}. "
            "The study goes on without the model unless you raise the budget.",
            OptunaLLMWarning,
            stacklevel=2,
        )


def _send(context: TrialContext, question: Question, model: Model) -> Reply:
    if not context.calls:
        logger.info("Trial %d is asking the model.", context.snapshot.current.number)
    try:
        return model.answer(question)
    except ModelError as error:
        _store(context, Call(question.prompt, error=str(error), model=model.name))
        raise
    except ModelSetupError:
        context.writer.write_call(len(context.calls), None)
        storage.stop(context.study)  # or `catch=` would let every other trial fail too
        raise


def _store(context: TrialContext, call: Call) -> None:
    context.writer.write_call(len(context.calls), call)
    context.calls.append(call)
    context.writer.show(**records.usage(context.calls))


def _to_call(question: Question, reply: Reply, error: str | None, model: Model) -> Call:
    return Call(
        prompt=reply.prompt or question.prompt,
        reply=reply.text[:MAX_REPLY],
        error=error,
        input_tokens=reply.input_tokens,
        output_tokens=reply.output_tokens,
        cost_usd=reply.cost_usd,
        model=model.name,
    )

"""What a policy can do to decide one trial: ask the model, or search numerically."""

from dataclasses import dataclass
from dataclasses import replace
from typing import Any

from optuna.logging import get_logger

from optuna_llm.credentials import redact
from optuna_llm.errors import ModelError
from optuna_llm.errors import ModelSetupError
from optuna_llm.llm.budget import Budget
from optuna_llm.llm.question import Model
from optuna_llm.llm.question import Question
from optuna_llm.llm.question import Reply
from optuna_llm.numeric import search
from optuna_llm.prompts.builder import PromptBuilder
from optuna_llm.prompts.parsing import BadReply
from optuna_llm.prompts.request import MAX_REPLY
from optuna_llm.prompts.request import Request
from optuna_llm.prompts.request import one_line
from optuna_llm.study import records
from optuna_llm.study import storage
from optuna_llm.study.observation import Observation
from optuna_llm.study.records import Call
from optuna_llm.study.records import Record
from optuna_llm.study.snapshot import Snapshot
from optuna_llm.study.storage import TrialWriter

CENTRE = "The centre of the space."
N_CLAIMS = 100

_N_TRIES = 2
_MAX_PAUSE = 8  # trials
_N_OPENING_TRIALS = 3

_logger = get_logger(f"optuna.{__name__}")  # under Optuna's, so that its verbosity holds


class BudgetSpent(Exception):
    def __str__(self) -> str:
        return "The budget leaves no room for a call to the model."


class BackingOff(Exception):
    """The model is not asked now, because it failed on the last trials that did ask."""


NO_ANSWER = (ModelError, BackingOff, BudgetSpent)


@dataclass
class TrialContext:
    briefing: PromptBuilder
    model: Model
    budget: Budget | None
    sampler: str

    def __post_init__(self) -> None:
        self.snapshot: Snapshot = self.briefing.snapshot
        self.writer = TrialWriter(self.snapshot.study, self.snapshot.current.trial)
        self._calls = list(self.snapshot.current.calls)

    def ask(self, form: Request, model: Model | None = None) -> dict[str, Any]:
        """The form's validated fields. A bad reply gets a second try that says what was wrong."""
        self._back_off()
        complaint = None
        for _ in range(_N_TRIES):
            question = form.question(int(self.snapshot.rng.integers(2**31)), complaint)
            reply = self._call(model or self.model, question)
            try:
                if reply.flaw:
                    raise BadReply(reply.flaw)
                answer = form.read(reply.text)
            except BadReply as error:
                complaint = redact(one_line(str(error)))
                self._log(_to_call(question, reply, complaint))
            else:
                self._log(_to_call(question, reply, None))
                return answer
        raise ModelError(f"The model's reply was rejected twice, last because {complaint}.")

    def search(self) -> Record:
        """The numeric search's choice, which opens with the centre of the space."""
        snapshot, space = self.snapshot, self.snapshot.space
        n_tried = len(snapshot.finished) + len(snapshot.running)
        if n_tried < _N_OPENING_TRIALS and snapshot.is_new(space.centre):
            return Record("numeric", CENTRE, params=space.centre)
        point = search.propose(snapshot.evidence, snapshot.rng, snapshot.branches.view)
        return Record("numeric", "The numeric search's best bet.", params=space.decode(point))

    def write(self, record: Record) -> None:
        self.writer.write_record(replace(record, sampler=self.sampler))

    def claim(self, record: Record) -> Record:
        """Store a proposal, then check that no other worker has made the same one meanwhile."""
        before, earlier = self.snapshot, self.snapshot.current.record
        for _ in range(N_CLAIMS):
            self.write(claimed := record.following(earlier))
            now = before.refreshed()
            if now is before or now.is_new(record.params) or not before.is_new(record.params):
                break
            # Not the best point, which every worker that lost would go for again.
            points = search.shortlist(
                now.evidence, now.rng, 4 * len(now.running) + 1, now.branches.view
            )
            params = now.space.decode(now.rng.choice(points)) if len(points) else record.params
            before, rationale = now, "Another worker took the first choice."
            record = replace(record, source="numeric", rationale=rationale, params=params)
        self.announce(claimed)
        return claimed

    def announce(self, record: Record) -> None:
        self.writer.show_record(record)
        if record.source == "model":
            number = self.snapshot.current.number
            _logger.info("Trial %d is the model's choice. %s", number, record.rationale)

    def _back_off(self) -> None:
        """After two failed trials in a row, leave the model alone for 1, 2, 4, then 8 trials."""
        failures = []
        for trial in reversed(self.snapshot.consultations):
            if trial.source == "fallback":
                failures.append(trial.number)
            elif trial.source:
                break
        # Without parameters there is nothing else for a trial to do.
        if len(failures) > 1 and self.snapshot.space:
            resume = failures[0] + min(2 ** (len(failures) - 2), _MAX_PAUSE) + 1
            if self.snapshot.current.number < resume:
                raise BackingOff(f"The model keeps failing; trial {resume} will ask it again.")

    def _call(self, model: Model, question: Question) -> Reply:
        self._reserve(Call(question.prompt))
        if not self._calls:
            _logger.info("Trial %d is asking the model.", self.snapshot.current.number)
        try:
            return model.answer(question)
        except ModelError as error:
            self._log(Call(question.prompt, error=str(error)))
            raise
        except ModelSetupError:
            self.writer.write_call(len(self._calls), None)
            storage.stop(self.snapshot.study)  # or `catch=` would let every other trial fail too
            raise

    def _reserve(self, call: Call) -> None:
        """Write first and count afterwards, so that of two workers at least one sees the other."""
        if self.budget:
            others = [call for trial in self.snapshot.consultations for call in trial.calls]
            if not self.budget.covers([*others, *self._calls, call]):
                raise BudgetSpent
        self.writer.write_call(len(self._calls), call)
        if self.budget:
            trials = self.snapshot.history.read(self.snapshot.study)
            if not self.budget.covers([call for trial in trials for call in trial.calls]):
                self.writer.write_call(len(self._calls), None)
                raise BudgetSpent

    def _log(self, call: Call) -> None:
        self.writer.write_call(len(self._calls), call)
        self._calls.append(call)
        self.writer.show(**records.usage(self._calls))


def proposal(rationale: str, incumbent: Observation | None) -> Record:
    """The record of a model's choice that sets out to beat ``incumbent``."""
    return Record("model", rationale, incumbent=incumbent.number if incumbent else None)


def _to_call(question: Question, reply: Reply, error: str | None) -> Call:
    return Call(
        prompt=reply.prompt or question.prompt,
        reply=reply.text[:MAX_REPLY],
        error=error,
        input_tokens=reply.input_tokens,
        output_tokens=reply.output_tokens,
        cost_usd=reply.cost_usd,
    )

"""The base that speaks Optuna's protocol, so that each sampler is only a policy."""

from abc import abstractmethod
from collections.abc import Callable
from collections.abc import Collection
from collections.abc import Mapping
from collections.abc import Sequence
import copy
from dataclasses import field
from dataclasses import replace
from functools import cached_property
import secrets
import time
from typing import Any
import warnings

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial
from optuna.trial import TrialState
from optuna.trial import create_trial
from pydantic import SecretStr

from optuna_llm.credentials import redact
from optuna_llm.dashboard.publishing import publish
from optuna_llm.errors import ModelError
from optuna_llm.errors import OptunaLLMWarning
from optuna_llm.llm import models
from optuna_llm.llm.budget import Budget
from optuna_llm.llm.local import LocalModel
from optuna_llm.llm.models import ModelLike
from optuna_llm.llm.question import Model
from optuna_llm.numeric.novelty import is_exhausted
from optuna_llm.prompts import fields
from optuna_llm.prompts.builder import PromptBuilder
from optuna_llm.prompts.builder import join
from optuna_llm.prompts.code import read_code
from optuna_llm.prompts.diagnostics import Diagnostics
from optuna_llm.prompts.request import Request
from optuna_llm.samplers import asking
from optuna_llm.samplers import pickling
from optuna_llm.samplers.arguments import OnError
from optuna_llm.samplers.arguments import check_budget
from optuna_llm.samplers.arguments import check_choice
from optuna_llm.samplers.arguments import check_priors
from optuna_llm.samplers.arguments import check_sources
from optuna_llm.samplers.arguments import check_space
from optuna_llm.samplers.arguments import check_text
from optuna_llm.samplers.arguments import sampler_dataclass
from optuna_llm.samplers.claiming import claim_configuration
from optuna_llm.samplers.claiming import claim_value
from optuna_llm.samplers.claiming import known_value
from optuna_llm.samplers.context import TrialContext
from optuna_llm.space import Configuration
from optuna_llm.space import Space
from optuna_llm.space import check_limits
from optuna_llm.study import records
from optuna_llm.study import storage
from optuna_llm.study.failure import find_cause
from optuna_llm.study.history import History
from optuna_llm.study.history import find
from optuna_llm.study.history import observe
from optuna_llm.study.knowledge import DURATION
from optuna_llm.study.knowledge import Knowledge
from optuna_llm.study.observation import Observation
from optuna_llm.study.records import Record
from optuna_llm.study.search_space import learn_space
from optuna_llm.study.snapshot import Snapshot
from optuna_llm.study.source_studies import Source
from optuna_llm.study.storage import TrialWriter


@sampler_dataclass
class LLMSampler(BaseSampler):
    """The base of all five samplers, which take these arguments.

    Each decision follows from the stored trials alone. So a study can be resumed, or shared by
    threads, processes and machines, like any other.

    Args:
        model: ``"anthropic:..."``, ``"openai:..."`` or another LangChain provider string;
            ``"local:..."`` with a GGUF path or hub file; a LangChain chat model; or a function
            ``(prompt, schema) -> str``; or ``"none"``, for the numeric search alone. By default
            ``OPTUNA_LLM_MODEL`` if it is set, and else the embedded model, with which nothing
            leaves the machine.
        base_url: The address of an OpenAI-compatible or Anthropic-compatible server.
        api_key: The key for the named model or server; by default ``OPTUNA_LLM_API_KEY``. Without
            either, a provider's own variable is used, but for no other ``base_url``.
        timeout: Seconds for one request to a hosted model or a function. The default is 120 for
            the former and none for the latter.
        task: What is being tuned, in your own words.
        code: A function, or a list of functions, classes and paths, whose source the model may
            read. Without it no code is sent.
        search_space: Distributions by name, which let the model choose trial 0. Without them,
            trial 0 is the centre of the space, and reveals it.
        diagnostics: The user attrs that the model may see. ``True`` shows all but test results
            and credentials, ``False`` none, and a list of names or ``fnmatch`` patterns exactly
            those, even if they name a test set.
        budget: A cap on calls, tokens or dollars for the whole study, as a :class:`Budget` or a
            dict of its arguments.
        on_error: What to do after a fault that may pass, such as an outage or two bad replies:
            ``"fallback"`` warns and lets the numeric search choose; ``"raise"`` raises
            :class:`ModelError`. A wrong key or name always raises :class:`ModelSetupError`.
        seed: Makes a study repeatable, if the model is deterministic.
        constraints_func: Gives a finished trial's constraints, of which none may be above 0, as
            for ``TPESampler``. From Optuna 5 on, ``trial.set_constraint`` does the same.
        priors: What you believe, by parameter: a likely value, ``(low, high)`` or choice.
            The first trial uses it, and the search leans on it while the results agree.
        source_studies: Earlier studies of any sampler on related data, which are read once, now.
            Each counts as far as it predicts this study's results.
        cost: ``"duration"``, or the user attr that holds a trial's cost. Cheap trials are then
            preferred while the search is learning.
    """

    model: "ModelLike | None" = None
    base_url: str | None = None
    api_key: str | SecretStr | None = None
    timeout: float | None = None
    task: str | None = None
    code: object = None
    search_space: Mapping[str, Any] | None = None
    diagnostics: bool | Collection[str] = True
    budget: Budget | None = None
    on_error: OnError = "fallback"
    seed: int | None = None
    constraints_func: Callable[[FrozenTrial], Sequence[float]] | None = None
    priors: Mapping[str, Any] | None = None
    source_studies: Sequence[Study | Source] | None = None
    cost: str | None = None
    _addresses: dict[str, str] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        self.budget = check_budget(self.budget)
        text = check_text("task", self.task or "")
        self.task = redact(text)
        if self.task != text:
            message = f"Part of `task` looks like a credential. The model will see: {self.task}"
            warnings.warn(message, OptunaLLMWarning, stacklevel=3)
        self.code = read_code(self.code)
        self.search_space = check_space(self.search_space or {})
        check_choice("on_error", self.on_error, OnError)
        self.seed = secrets.randbits(64) if self.seed is None else int(self.seed) % 2**64
        self.priors = check_priors(self.priors or {})
        sources = self.source_studies = check_sources(self.source_studies or [])
        self.cost = None if self.cost is None else check_text("cost", self.cost)
        self._knowledge = Knowledge(self.priors, sources, self.cost)
        self._complaints: set[str] = set()
        self._diagnostics = Diagnostics(self.diagnostics)
        self._model = self._connect("model")

    def __reduce__(self) -> tuple[Any, ...]:
        return pickling.reduce(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        pickling.restore(self, state)

    def __copy__(self) -> Any:
        return pickling.duplicate(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return pickling.duplicate(self, memo)

    @cached_property
    def _history(self) -> History:
        return History()

    @abstractmethod
    def _propose(self, context: TrialContext) -> Record:
        """The policy: decide one trial."""

    @abstractmethod
    def _request(self, prompts: PromptBuilder) -> Request:
        """The policy's first question to its model."""

    def _conclude(self, study: Study, trial: Observation) -> None:
        """The policy's last word on a trial, which has its result but can still be written to."""

    def preview(self, study: Study) -> str:
        """Return the prompt that the model would get if it were asked now. Nothing is sent."""
        trials = observe(study)
        if not (space := learn_space(self.search_space or {}, trials)):
            raise ValueError("No parameter is known yet. Run a trial or pass search_space.")
        upcoming = create_trial(state=TrialState.RUNNING)
        upcoming.number = len(trials)
        context = self._context(study, space, Observation.of(study, upcoming), trials)
        return self._request(self._prompts(context)).prompt

    def before_trial(self, study: Study, trial: FrozenTrial) -> None:
        writer = TrialWriter(study, trial)
        if trial.params:
            if not records.get_calls(trial):  # A retry has a copy of what its first try paid.
                copied = [n for n in records.AMOUNTS if records.PREFIX + n in trial.user_attrs]
                writer.show(**dict.fromkeys(copied, 0))
        elif trial.system_attrs.get("fixed_params"):
            writer.write_record(Record("user"))
            writer.show(source="user")

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        return dict(learn_space(self.search_space or {}, self._history.read(study)))

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        if not (free := Space(search_space)):
            return {}
        started = time.monotonic()
        trials = self._history.recall(study, trial.number)  # Optuna has just inferred the space.
        space = learn_space(search_space, trials) if storage.read_partially_fixed(study) else free
        context = self._context(study, space, find(trials, trial.number), trials)
        record = claim_configuration(context, self._decide(context))
        self._note_time(context, started)
        return {name: record.params[name] for name in free}

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        started = time.monotonic()
        check_limits({**trial.distributions, param_name: param_distribution})
        trials, space = self._history.read(study), Space({param_name: param_distribution})
        context = self._context(study, space, find(trials, trial.number), trials)
        value = claim_value(context, param_name, self._recall(context, param_name))
        self._note_time(context, started)
        return value

    def after_trial(
        self,
        study: Study,
        trial: FrozenTrial,
        state: TrialState,
        values: Sequence[float] | None,
    ) -> None:
        writer = TrialWriter(study, trial)
        keys = [self.api_key.get_secret_value()] if isinstance(self.api_key, SecretStr) else []
        if state != TrialState.COMPLETE and (cause := find_cause(keys)):
            writer.show(error=cause)
            trial = writer.read()
        if self.constraints_func:
            storage.write_constraints(self.constraints_func, study, trial, state)
            trial = writer.read()
        if trial.params or records.read_record(trial):
            ended = copy.copy(trial)
            ended.state, ended.values = state, values
            observed = Observation.of(study, ended)
            if self.priors or self.source_studies or self.cost:
                self._check_knowledge(study, observed)
            self._conclude(study, observed)
            publish(study, observed, self._history)

    def _connect(self, role: str) -> Model:
        """The back end for the argument ``"model"`` or ``"advisor"``."""
        model = models.in_full(getattr(self, role))
        setattr(self, role, model)
        self.api_key = models.as_secret(self.api_key)
        server: models.Server | None = models.Server(self.base_url, self.api_key)
        if role != "model" and not models.shares_server(model, self.model, self.base_url):
            server = None
        if role in self._addresses:  # The sampler comes from a pickle.
            return models.reconnect(model, server, self.timeout, self._addresses[role])
        connected = models.connect(model, server, self.timeout)
        self._addresses[role] = getattr(connected, "address", "")
        if self.budget and self.budget.usd is not None and not connected.is_priced:
            raise ValueError(
                "Budget(usd=) needs a model with a known price, and this one has none. "
                "Use Budget(tokens=) or Budget(calls=)."
            )
        return connected

    def _context(
        self, study: Study, space: Space, current: Observation, trials: list[Observation]
    ) -> TrialContext:
        # Seeding by trial number makes a resumed study continue as it would have.
        rng = np.random.default_rng([self.seed or 0, current.number, len(current.params)])
        snapshot = Snapshot.of(space, current, trials, storage.read_partially_fixed(study))
        name, calls = type(self).__name__, list(current.calls)
        return TrialContext(study, self._history, snapshot, rng, name, self._knowledge, calls)

    def _prompts(self, context: TrialContext) -> PromptBuilder:
        names = storage.read_metric_names(context.study)
        task = self.task or ""
        return PromptBuilder(
            context.snapshot,
            task,
            self._diagnostics,
            names,
            context.would_repeat,
            code=str(self.code),
            knowledge=self._knowledge,
            n_trials_left=storage.count_trials_left([t.state for t in context.snapshot.trials]),
        )

    def _ask(
        self, context: TrialContext, request: Request, model: Model | None = None
    ) -> dict[str, Any]:
        return asking.ask(context, request, model or self._model, self.budget)

    def _decide(self, context: TrialContext) -> Record:
        if guess := context.first_guess():
            return guess
        if self.model == models.NO_MODEL:
            return context.search()
        if not context.snapshot.artifact_names and is_exhausted(context.data):
            return replace(context.search(), rationale="Every configuration has been tried.")
        try:
            return self._propose(context)
        except asking.NO_ANSWER as error:
            return replace(self._excuse(error, context), params=context.search().params)

    def _recall(self, context: TrialContext, name: str) -> Configuration:
        """A local model's value for a parameter that a branch has just brought to light.

        A hosted model is not asked, as each parameter would cost a call.
        """
        snapshot = context.snapshot
        is_known = any(name in trial.planned for trial in (snapshot.current, *snapshot.trials))
        is_known = is_known or bool(known_value(context, name))
        if is_known or not snapshot.finished or not isinstance(self._model, LocalModel):
            return {}
        prompts = self._prompts(context)
        request = Request(join(prompts.goal(), prompts.subject()), fields.late_value(prompts))
        try:
            return dict(self._ask(context, request)["configuration"])
        except asking.NO_ANSWER as error:
            self._excuse(error, context)
            return {}

    def _note_time(self, context: TrialContext, started: float) -> None:
        """Optuna counts the wait for a model in a trial's duration."""
        if self.cost == DURATION and (record := records.read_record(context.writer.read())):
            seconds = record.details.get("seconds_deciding", 0) + time.monotonic() - started
            context.write(record.with_details(seconds_deciding=seconds))

    def _check_knowledge(self, study: Study, ended: Observation) -> None:
        others = self._history.read_others(study, ended.number)
        trials = [*(trial for trial in others if trial.number != ended.number), ended]
        for complaint in self._knowledge.complaints(learn_space({}, trials), trials):
            if complaint not in self._complaints:  # Python forgets, if an objective sets a filter.
                self._complaints.add(complaint)
                warnings.warn(redact(complaint), OptunaLLMWarning, stacklevel=2)

    def _excuse(self, error: Exception, context: TrialContext) -> Record:
        """The record of a trial that has to do without the model."""
        if isinstance(error, ModelError):
            if self.on_error == "raise":
                raise error
            warnings.warn(
                f"Trial {context.snapshot.current.number} falls back to a choice made without the "
                f'model. {error} (Pass on_error="raise" to stop instead.)',
                OptunaLLMWarning,
                stacklevel=2,
            )
        return Record("numeric" if isinstance(error, asking.NoAdvice) else "fallback", str(error))

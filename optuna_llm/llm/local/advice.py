"""From a small model's priors to the configurations that were asked for, and their rationales."""

from collections.abc import Iterator
from functools import cache
import json
import re
from typing import Any

import numpy as np
from optuna.distributions import FloatDistribution
from optuna.distributions import IntDistribution
from tqdm.auto import tqdm

from optuna_llm.credentials import find_secrets
from optuna_llm.llm.local.examples import N_GUESSES
from optuna_llm.llm.local.examples import Examples
from optuna_llm.llm.local.examples import cover
from optuna_llm.llm.local.recall import ParamPrior
from optuna_llm.llm.local.recall import Recall
from optuna_llm.llm.local.recall import is_numeric
from optuna_llm.llm.local.recall import opening
from optuna_llm.llm.local.recall import stated_value
from optuna_llm.llm.question import Question
from optuna_llm.llm.question import Reply
from optuna_llm.llm.question import ValueRequest
from optuna_llm.space import Configuration
from optuna_llm.space import Distribution

_N_DRAWS = 100
_N_VARIED = 2
_N_CITED = 5
_MAX_SWITCH = 10  # An integer with no more values than this may be a count of layers.
_CLASS_CALL = re.compile(r"\b[A-Z]\w+(?=\()")


def advise(recall: Recall, examples: Examples, question: Question) -> Reply:
    rng = np.random.default_rng(question.seed % 2**64)
    values: dict[str, Any] = {}
    for request in question.value_requests:
        if request.key == "weights":
            values |= _weigh_criteria(recall, request)
            continue
        advice = _Adviser(recall, examples, request).take(rng)
        if advice:
            configurations, rationales = map(list, zip(*advice, strict=True))
            values[request.key] = configurations if request.count else configurations[0]
            values = {"rationale": rationales[0], "rationales": rationales} | values
    return Reply(
        json.dumps(values, default=str),
        input_tokens=recall.n_input_tokens,
        output_tokens=recall.n_output_tokens,
        cost_usd=0.0,
        prompt=recall.transcript,
        values=values,
    )


def _weigh_criteria(recall: Recall, request: ValueRequest) -> dict[str, Any]:
    code = opening(f"{request.context} How much each search criterion counts:", [], 0, "weights")
    priors = {name: recall.prior(code, {}, name, d) for name, d in request.space.items()}
    weights = {name: prior.guess() if prior else 0.5 for name, prior in priors.items()}
    total = sum(weights.values())
    shares = {name: w / total if total else 1 / len(weights) for name, w in weights.items()}
    return {request.key: shares, "rationale": "The weights are those that the model recalled."}


class _Adviser:
    """Answers one request. A configuration lacks what the model has no opinion on."""

    def __init__(self, recall: Recall, examples: Examples, request: ValueRequest) -> None:
        self._recall, self._request = recall, request
        self._priors = cache(self._recall_priors)
        chosen = {n: v for n, v in request.chosen.items() if not any(find_secrets(n, [v]))}
        self._choices = {n: v for n, v in chosen.items() if isinstance(v, str)}

        names = [*chosen, *request.space]
        classes = " ".join(dict.fromkeys(_CLASS_CALL.findall(request.code)))
        options = [c for d in request.space.values() for c in getattr(d, "choices", ())]
        options += self._choices.values()
        text = f"{request.context} {classes}"
        self._examples = cover(examples.rank(text, names, options), request.space)
        self._familiar = set(filter(examples.know, request.space)) if self._examples else set()
        self._task = request.context or classes or "Best hyperparameters found after tuning"

    def take(self, rng: np.random.Generator) -> list[tuple[Configuration, str]]:
        """As many new configurations as were asked for, or as the model has."""
        request = self._request
        kept = {n: v for n, v in (request.incumbent or {}).items() if n in request.space}
        taken: list[tuple[Configuration, str]] = []
        for own, method in self._proposals(rng):
            own = {name: v for name, v in own.items() if name not in kept or kept[name] != v}
            configuration = kept | own
            if not _has_a_say(request, own, configuration):
                continue
            if request.is_new(configuration) and all(configuration != c for c, _ in taken):
                taken.append((configuration, self._explain(method, own, configuration)))
            if len(taken) == (request.count or 1):
                break
        return taken

    def _proposals(self, rng: np.random.Generator) -> Iterator[tuple[Configuration, str]]:
        """The guess that follows the examples' first guesses, then their second, and so on."""
        request = self._request
        for rank in range(N_GUESSES if self._examples else 1):
            guess = {name: prior.guess() for name, prior in self._priors(rank).items()}
            method = f"The model's {('first', 'second', 'third')[rank]} guess"
            if rank == 0 and (stated := self._stated()):
                guess, method = guess | stated, f"{method}, with what the task states"
            yield guess, method
        if not request.incumbent and (request.count or 1) <= N_GUESSES:
            return  # A draw is worth less than a trial of the numeric search.
        priors = self._priors(0)
        n_drawn = _N_VARIED if request.incumbent else len(priors)
        for _ in range(_N_DRAWS):
            names = [list(priors)[i] for i in rng.permutation(len(priors))[:n_drawn]]
            yield {n: priors[n].draw(rng) for n in names}, "A draw from the model's probabilities"

    def _stated(self) -> Configuration:
        request = self._request
        values = {n: stated_value(request.context, n, d) for n, d in request.space.items()}
        return {n: v for n, v in values.items() if v is not None and n not in request.chosen}

    def _recall_priors(self, rank: int) -> dict[str, ParamPrior]:
        """Choices come first, since the best rate depends on the optimizer."""
        space = self._request.space
        code = opening(self._task, self._examples, rank, "best_params")
        names = [name for name in space if name not in self._request.chosen]
        names.sort(key=lambda name: is_numeric(space[name]))
        priors, choices = {}, dict(self._choices)
        for name in tqdm(names, "Asking the model", leave=False, disable=None, delay=1):
            is_familiar = name in self._familiar
            if prior := self._recall.prior(code, choices, name, space[name], is_familiar):
                priors[name] = prior
                if not prior.is_ordered:
                    choices[name] = prior.guess()
        return priors

    def _explain(self, method: str, own: Configuration, whole: Configuration) -> str:
        """Said by us, since a small model's own account of its reasons would be invented."""
        request = self._request
        certain = [name for name in _certainly_used(request, whole) if name in own]
        cited = [f"{name[:50]}={_short(own[name])}" for name in certain[:_N_CITED]]
        rationale = f"{method}: {', '.join(cited)}." if cited else f"{method}."
        if self._examples:
            rationale += f' Its nearest example was "{self._examples[0].task}".'
        if whole.keys() - own.keys():
            rationale += " Other values are the incumbent's."
        if request.space.keys() - whole.keys() - request.chosen.keys():
            rationale += " Where it has no opinion, the numeric search chooses."
        return rationale


def _has_a_say(request: ValueRequest, own: Configuration, whole: Configuration) -> bool:
    """Whether the trial will use any of the model's own values, or they are of other branches."""
    certain = _certainly_used(request, whole)
    return any(n in certain or all(n in past for past in request.branches) for n in own)


def _certainly_used(request: ValueRequest, configuration: Configuration) -> list[str]:
    """What an objective asks for can depend on its earlier answers.

    So a trial is known to follow a past one only up to the first switch that differs.
    """
    longest: list[str] = []
    for past in request.branches or [dict.fromkeys(request.space, object())]:
        names = []
        for name, value in past.items():
            names.append(name)
            is_same = (configuration | request.chosen).get(name) == value
            if name in request.space and _may_switch(request.space[name]) and not is_same:
                break
        longest = max(longest, names, key=len)
    return longest


def _may_switch(distribution: Distribution) -> bool:
    if isinstance(distribution, IntDistribution):
        return distribution.high - distribution.low < _MAX_SWITCH
    return not isinstance(distribution, FloatDistribution)


def _short(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)[:50]

"""Answering by code completion: priors, the configurations that follow, and their rationale."""

from collections.abc import Iterator
from collections.abc import Mapping
from dataclasses import asdict
import itertools
import json
import math
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from optuna_llm.llm.local import cache
from optuna_llm.llm.local.recall import ParamPrior
from optuna_llm.llm.local.recall import opening
from optuna_llm.llm.local.recall import recall
from optuna_llm.llm.local.runtime import Runtime
from optuna_llm.llm.question import Question
from optuna_llm.llm.question import Reply
from optuna_llm.llm.question import ValueRequest
from optuna_llm.space import Configuration
from optuna_llm.space import Distribution

_METHOD_VERSION = 2  # raise it with any change to how priors are drawn out
Advice = Configuration | list[Configuration]

_N_TRIES = 100
_N_VARIED = 2
_N_NAMED = 5


def complete(runtime: Runtime, question: Question) -> Reply:
    reader = _PriorReader(runtime)
    rng = np.random.default_rng(question.seed % 2**64)
    answers: dict[str, Any] = {}
    reasons, transcript = [], ""
    for request in question.cues:
        code = opening(request)
        names = tqdm(request.space, "Asking the model", leave=False, disable=None, delay=1)
        priors = {name: reader.prior(code, name, request.space[name]) for name in names}
        answers[request.key] = _advise(request, priors, rng)
        reasons.append(_explain(request, priors, answers[request.key]))
        transcript += code + "".join(f"{prior.asked}=\n" for prior in priors.values())
    return Reply(
        json.dumps({"rationale": " ".join(reasons), **answers}, default=str),
        input_tokens=reader.n_input_tokens,
        output_tokens=reader.n_output_tokens,
        cost_usd=0.0,
        prompt=transcript,
    )


class _PriorReader:
    """Takes priors from the cache or else from the model, and counts the tokens."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.n_input_tokens = 0
        self.n_output_tokens = 0

    def prior(self, code: str, name: str, distribution: Distribution) -> ParamPrior:
        key = (_METHOD_VERSION, self._runtime.fingerprint, code, name, distribution)
        fields = cache.remember(
            key, lambda: asdict(recall(self._predict, code, name, distribution))
        )
        return ParamPrior(**fields)

    def _predict(self, prompt: str) -> dict[str, float]:
        response = self._runtime.request(prompt=prompt, max_tokens=1, n_probs=60, temperature=0)
        self.n_input_tokens += response["timings"]["prompt_n"]  # the rest it had read already
        self.n_output_tokens += response["usage"]["completion_tokens"]
        logprobs = response["choices"][0]["logprobs"]  # none when the token is half a character
        likeliest = logprobs["content"][0]["top_logprobs"] if logprobs else []
        return {entry["token"]: math.exp(entry["logprob"]) for entry in likeliest}


def _advise(
    request: ValueRequest, priors: Mapping[str, ParamPrior], rng: np.random.Generator
) -> Advice:
    """The best guess and then draws, or variations of the incumbent. Repeats only if it must."""
    chosen: list[Configuration] = []
    for _ in range(1 if request.count is None else request.count):
        tries = _proposals(request, priors, rng)
        first = next(tries)
        fresh = (
            c for c in itertools.chain([first], tries) if c not in chosen and request.is_new(c)
        )
        chosen.append(next(fresh, first))
    return chosen[0] if request.count is None else chosen


def _proposals(
    request: ValueRequest, priors: Mapping[str, ParamPrior], rng: np.random.Generator
) -> Iterator[Configuration]:
    """Ever bolder, so that a new configuration turns up even where priors are narrow."""
    guess, incumbent = _usual(request, priors), request.incumbent or {}
    if not incumbent:
        yield guess
    start = {name: incumbent.get(name, value) for name, value in guess.items()}
    for doubt in np.linspace(0, 1, _N_TRIES):
        drawn = request.space.decode(np.array([p.draw(rng, doubt) for p in priors.values()]))
        n_varied = _N_VARIED + round(doubt * len(start)) if incumbent else len(start)
        varied = [list(start)[i] for i in rng.permutation(len(start))[:n_varied]]
        proposal = start | {name: drawn[name] for name in varied}
        if proposal != incumbent:
            yield proposal
    yield start


def _explain(request: ValueRequest, priors: Mapping[str, ParamPrior], given: Advice) -> str:
    """Said by us, since a small model's own account of its reasons would be invented."""
    usual, names = _usual(request, priors), list(priors)
    first = given[0] if isinstance(given, list) else given
    if incumbent := request.incumbent:
        names = [name for name in names if incumbent.get(name, first[name]) != first[name]]
        method = f"The incumbent, with {_listed(names) or 'nothing'} redrawn at random."
    elif first != usual:
        method = "Drawn at random around the usual values."
    else:
        method = "The usual values for such a task."
    if request.count:
        method += " Any alternatives are random draws."
    names.sort(key=lambda name: -priors[name].confidence)
    known = [f"{name} {_short(usual[name])}" for name in names if not priors[name].is_flat]
    unknown = [name for name in names if priors[name].is_flat]
    lists = {"From memory:": known, "No opinion on": unknown}
    return " ".join([method, *(f"{label} {_listed(xs)}." for label, xs in lists.items() if xs)])


def _usual(request: ValueRequest, priors: Mapping[str, ParamPrior]) -> Configuration:
    guess = request.space.decode(np.array([prior.guess() for prior in priors.values()]))
    return guess | {name: v for name, v in request.space.centre.items() if priors[name].is_flat}


def _short(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def _listed(names: list[str]) -> str:
    shown = ", ".join(name[:50] for name in names[:_N_NAMED])
    return f"{shown} and {len(names) - _N_NAMED} more" if len(names) > _N_NAMED else shown

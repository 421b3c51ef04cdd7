"""Answering cues by code completion, paying for each belief once."""

from dataclasses import asdict
import json
import math
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from optuna_llm.llm.local import cache
from optuna_llm.llm.local.advice import advise
from optuna_llm.llm.local.advice import explain
from optuna_llm.llm.local.prior import ParamPrior
from optuna_llm.llm.local.recall import opening
from optuna_llm.llm.local.recall import recall
from optuna_llm.llm.local.runtime import Runtime
from optuna_llm.llm.question import Question
from optuna_llm.llm.question import Reply
from optuna_llm.space import Distribution

_METHOD_VERSION = 2  # raise it with any change to how beliefs are drawn out


def complete(runtime: Runtime, question: Question) -> Reply:
    reader = _BeliefReader(runtime)
    rng = np.random.default_rng(question.seed % 2**64)
    answers: dict[str, Any] = {}
    reasons, transcript = [], ""
    for cue in question.cues:
        code = opening(cue)
        names = tqdm(cue.space, "Asking the model", leave=False, disable=None, delay=1)
        beliefs = {name: reader.belief(code, name, cue.space[name]) for name in names}
        answers[cue.key] = advise(cue, beliefs, rng)
        reasons.append(explain(cue, beliefs, answers[cue.key]))
        transcript += code + "".join(f"{belief.asked}=\n" for belief in beliefs.values())
    return Reply(
        json.dumps({"rationale": " ".join(reasons), **answers}, default=str),
        input_tokens=reader.n_input_tokens,
        output_tokens=reader.n_output_tokens,
        cost_usd=0.0,
        prompt=transcript,
    )


class _BeliefReader:
    """Takes beliefs from the cache or else from the model, and counts the tokens."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.n_input_tokens = 0
        self.n_output_tokens = 0

    def belief(self, code: str, name: str, distribution: Distribution) -> ParamPrior:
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

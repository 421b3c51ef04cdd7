"""Drawing beliefs out of a small model, by having it continue code."""

from dataclasses import astuple
import json
import math
from pathlib import Path
from typing import Any

import numpy as np
from optuna.distributions import CategoricalDistribution

from optuna_llm.llm.local import cache
from optuna_llm.llm.local.belief import Belief
from optuna_llm.llm.local.literals import weigh_choices
from optuna_llm.llm.local.literals import weigh_numbers
from optuna_llm.llm.local.runtime import shared_runtime
from optuna_llm.llm.question import Cue
from optuna_llm.space import Distribution
from optuna_llm.space import is_ordered
from optuna_llm.space import Space

_METHOD_VERSION = 1  # raise it when the same code would give other beliefs
_KNOWN = 0.1  # for a name that means nothing, no value is as likely as this


class Recall:
    """The beliefs behind one reply, and an account of what getting them took."""

    def __init__(self, model: Path) -> None:
        self._model = model
        self.n_input_tokens = 0
        self.n_output_tokens = 0
        self.transcript = ""

    def is_cached(self, cue: Cue) -> bool:
        return cache.load(self._key(cue)) is not None

    def beliefs(self, cue: Cue) -> dict[str, Belief]:
        code = _opening(cue)
        self.transcript += code
        stored = cache.load(self._key(cue))
        if stored is None:
            stored = [astuple(self._belief(code, name, d)) for name, d in cue.space.items()]
            cache.store(self._key(cue), stored)
        return {name: Belief(*fields) for name, fields in zip(cue.space, stored, strict=True)}

    def _key(self, cue: Cue) -> str:
        file = self._model.stat()
        model = (str(self._model), file.st_size, file.st_mtime_ns)
        return repr((_METHOD_VERSION, model, _opening(cue), dict(cue.space)))

    def _belief(self, code: str, name: str, distribution: Distribution) -> Belief:
        axis = Space({name: distribution})
        line = f"    {_clip(name, 60)}"
        if isinstance(distribution, CategoricalDistribution) and not is_ordered(distribution):
            literals = [_literal(choice) for choice in distribution.choices]
            masses = np.zeros(len(literals))
            for order in (literals, literals[::-1]):
                prompt = f"{code}    # {_clip(name, 60)} is one of {_clip(', '.join(order), 300)}\n{line}"
                masses += weigh_choices(
                    lambda text, p=prompt: self._next_tokens(p + text), literals
                )
            if not masses.any():
                return Belief()
            positions = axis.encode([{name: choice} for choice in distribution.choices])[:, 0]
            return Belief(tuple(positions), tuple(masses), is_ordered=False)

        if isinstance(distribution, CategoricalDistribution):
            grid: list[Any] = sorted(set(distribution.choices))
            low, high = grid[0], grid[-1]
        else:
            low, high = distribution.low, distribution.high
        numbers = weigh_numbers(lambda text: self._next_tokens(code + line + text), low)
        numbers = {number: mass for number, mass in numbers.items() if low <= number <= high}
        if max(numbers.values(), default=0) < _KNOWN:
            return Belief()
        if isinstance(distribution, CategoricalDistribution):
            positions = np.interp(
                list(numbers), grid, axis.encode([{name: v} for v in grid])[:, 0]
            )
        else:
            positions = axis.encode([{name: number} for number in numbers])[:, 0]
        return Belief(tuple(positions), tuple(numbers.values()))

    def _next_tokens(self, prompt: str) -> dict[str, float]:
        response = shared_runtime(self._model).request(
            prompt=prompt, max_tokens=1, n_probs=60, temperature=0
        )
        self.n_input_tokens += response["timings"]["prompt_n"]  # the rest was read before
        self.n_output_tokens += response["usage"]["completion_tokens"]
        steps = (response["choices"][0]["logprobs"] or {}).get("content") or [{"top_logprobs": []}]
        return {top["token"]: math.exp(top["logprob"]) for top in steps[0]["top_logprobs"]}


def _opening(cue: Cue) -> str:
    context = f"# {_clip(cue.context, 400)}\n" if cue.context.strip() else ""
    return f"{context}# Best hyperparameters found after tuning\nbest_params = dict(\n"


def _literal(choice: Any) -> str:
    return json.dumps(choice) if isinstance(choice, str) else repr(choice)


def _clip(text: str, n_bytes: int) -> str:
    """One line. Counted in bytes, since no token is shorter than that."""
    return " ".join(text.split()).encode(errors="replace")[:n_bytes].decode(errors="ignore")

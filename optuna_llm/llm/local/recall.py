"""A prior for each parameter, from the code that a small model would write next.

The model sees no range, as it would copy an end of it. It sees this, and goes on::

    # An example's task
    best_params = dict(booster="gbtree", eta=0.05, max_depth=4)

    # The user's task
    best_params = dict(booster="dart", eta=
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
import json
import math
import re
from typing import Any

import numpy as np
from optuna.distributions import CategoricalDistribution

from optuna_llm.credentials import find_secrets
from optuna_llm.llm.local import cache
from optuna_llm.llm.local.examples import Example
from optuna_llm.llm.local.examples import bare
from optuna_llm.llm.local.literals import weigh_choices
from optuna_llm.llm.local.literals import weigh_numbers
from optuna_llm.llm.local.runtime import Runtime
from optuna_llm.space import Configuration
from optuna_llm.space import Distribution
from optuna_llm.space import is_number
from optuna_llm.space import nearest

_METHOD_VERSION = 3  # raise it with any change to how literals are weighed
_MAX_TEXT = 400  # bytes of the task, and of the choices made so far
_MAX_NAME = 60
_KNOWN = 0.1  # after a name that means nothing, no value is this likely
_OUTSIDE = 0.3  # what a number outside the range counts for the nearest bound
_FAR = 10  # A number this many times off is on another scale, such as a share for a percentage.
_LINK = r"(?:[\s=:~≈]|\b(?:is|of|should|be|probably|likely|near|about|around|roughly)\b)+"
_NUMBER = r"-?(?:\d+(?:\.\d+)?|\.\d+)(?:e[+-]?\d+)?(?![\w%-]|[.,]\d)"


@dataclass(frozen=True)
class ParamPrior:
    """Valid values and their probabilities. Numbers are in ascending order."""

    values: Sequence[Any]
    probabilities: Sequence[float]
    is_ordered: bool

    def guess(self) -> Any:
        """The median of a number, or the likeliest choice."""
        if not self.is_ordered:
            return self.values[int(np.argmax(self.probabilities))]
        cumulative = np.cumsum(self.probabilities)
        return self.values[np.searchsorted(cumulative, cumulative[-1] / 2)]

    def draw(self, rng: np.random.Generator) -> Any:
        weights = np.array(self.probabilities)
        return self.values[rng.choice(len(weights), p=weights / weights.sum())]


def opening(task: str, examples: Sequence[Example], rank: int, variable: str) -> str:
    """The examples' guesses of one rank, the nearest last, and the start of the task's."""
    code = ""
    for example in reversed(examples):
        arguments = ", ".join(_arguments(example.guesses[rank]))
        code += f"# {example.task}\n{variable} = dict({arguments})\n\n"
    return f"{code}# {_clip(task, _MAX_TEXT)}\n{variable} = dict("


def stated_value(task: str, name: str, distribution: Distribution) -> Any:
    """The number in "the learning rate is near 2e-2", which a small model would not copy.

    The name may be spelled out or be the words' initials. ``None`` unless the task gives a value.
    """
    parts = re.findall(r"[^\W_]+", bare(name))
    if not parts or not is_numeric(distribution):
        return None
    spellings = [r"[\s_-]?".join(parts)]
    if len(parts) == 1 and 1 < len(parts[0]) <= 3:
        spellings.append(r"\s".join(rf"{initial}\w+" for initial in parts[0]))
    found = re.search(rf"\b(?:{'|'.join(spellings)}){_LINK}({_NUMBER})", task, re.IGNORECASE)
    low, high = _bounds(distribution)
    if not found or not low <= float(found[1]) <= high:
        return None
    return snap(distribution, float(found[1]))


def is_numeric(distribution: Distribution) -> bool:
    return all(map(is_number, getattr(distribution, "choices", ())))


class Recall:
    """Takes probabilities from the cache or else from the model, and notes what was asked."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._asked: dict[str, dict[str, None]] = defaultdict(dict)
        self.n_input_tokens = 0
        self.n_output_tokens = 0

    @property
    def transcript(self) -> str:
        """Each opening, and under it the lines that the model continued."""
        return "\n\n".join("\n    ".join([code, *lines]) for code, lines in self._asked.items())

    def prior(
        self,
        code: str,
        choices: Configuration,
        name: str,
        distribution: Distribution,
        is_familiar: bool = False,
    ) -> ParamPrior | None:
        """Given the choices made before it. ``None`` if the model has no opinion.

        Probability that is spread over many numbers is an opinion only if the name is familiar.
        """
        if any(find_secrets(name, getattr(distribution, "choices", ()))):
            return None
        before = "".join(f"{argument}, " for argument in _arguments(choices))
        line = _clip(before, _MAX_TEXT).rpartition(",")[0] + ", " if before else ""
        line += _clip(bare(name), _MAX_NAME)
        self._asked[code][f"{line}="] = None
        if isinstance(distribution, CategoricalDistribution) and not is_numeric(distribution):
            return self._choice(code + line, distribution.choices)
        return self._number(code + line, distribution, is_familiar)

    def _choice(self, prompt: str, choices: Sequence[Any]) -> ParamPrior | None:
        literals = list(map(_literal, choices))
        masses = cache.remember(
            (_METHOD_VERSION, self._runtime.fingerprint, prompt, literals),
            lambda: weigh_choices(lambda text: self._next_tokens(prompt + text), literals),
        )
        is_even = max(masses) <= sum(masses) * (1 / len(masses) + _KNOWN)
        if is_even or sum(masses) < _KNOWN:
            return None
        return ParamPrior(choices, masses, is_ordered=False)

    def _number(
        self, prompt: str, distribution: Distribution, is_familiar: bool
    ) -> ParamPrior | None:
        low, high = _bounds(distribution)

        def weigh() -> list[tuple[float, float]]:
            numbers = weigh_numbers(lambda text: self._next_tokens(prompt + text), signed=low < 0)
            return sorted(numbers.items())

        key = (_METHOD_VERSION, self._runtime.fingerprint, prompt, low < 0)
        numbers = cache.remember(key, weigh)
        # 0 and 1 follow any name, so they are half as telling.
        is_sure = any(mass > _KNOWN * (2 if n in (0, 1) else 1) for n, mass in numbers)
        if not (is_sure or is_familiar):
            return None
        masses: dict[Any, float] = defaultdict(float)
        for number, mass in numbers:
            if low <= number <= high:
                masses[snap(distribution, number)] += mass
            elif low / _FAR <= number <= high * _FAR:
                masses[snap(distribution, number)] += mass * _OUTSIDE
        if sum(masses.values()) < _KNOWN:
            return None
        return ParamPrior(list(masses), list(masses.values()), is_ordered=True)

    def _next_tokens(self, prompt: str) -> dict[str, float]:
        response = self._runtime.request(prompt=prompt, max_tokens=1, n_probs=40, temperature=0)
        self.n_input_tokens += response["timings"]["prompt_n"]  # the rest it had read already
        self.n_output_tokens += response["usage"]["completion_tokens"]
        logprobs = response["choices"][0]["logprobs"]  # none when the token is half a character
        likeliest = logprobs["content"][0]["top_logprobs"] if logprobs else []
        return {entry["token"]: math.exp(entry["logprob"]) for entry in likeliest}


def _bounds(distribution: Any) -> tuple[float, float]:
    if isinstance(distribution, CategoricalDistribution):
        numbers: Any = distribution.choices
        return min(numbers), max(numbers)
    return distribution.low, distribution.high


def snap(distribution: Distribution, number: float) -> Any:
    """The nearest valid value. Among positive choices, nearness is by ratio."""
    if not isinstance(distribution, CategoricalDistribution):
        return nearest(distribution, number)
    choices = np.array(distribution.choices)
    is_positive = number > 0 and choices.min() > 0
    gaps = np.log(choices / number) if is_positive else choices - number
    return distribution.choices[np.argmin(np.abs(gaps))]


def _arguments(configuration: Configuration) -> list[str]:
    return [f"{bare(name)}={_literal(value)}" for name, value in configuration.items()]


def _literal(value: object) -> str:
    if isinstance(value, float):
        return f"{value:g}".replace("e-0", "e-")
    return json.dumps(value) if isinstance(value, str) else str(value)


def _clip(text: str, n_bytes: int) -> str:
    """One line. Counted in bytes, since no token is shorter than that."""
    return " ".join(text.split()).encode(errors="replace")[:n_bytes].decode(errors="ignore")

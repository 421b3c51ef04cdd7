"""A prior for one parameter, from the probabilities of the code that a small model would write."""

from collections import defaultdict
from collections.abc import Callable
from collections.abc import Sequence
from dataclasses import dataclass
import json
import math
import re
from typing import Any

import numpy as np
from optuna.distributions import CategoricalDistribution

from optuna_llm.credentials import find_secrets
from optuna_llm.llm.question import ValueRequest
from optuna_llm.space import Distribution
from optuna_llm.space import Space
from optuna_llm.space import is_ordered

_BLUR = 0.05  # of the range; without it a draw could only be one of a few round numbers
# From a whole prompt to the probability of each next token.
Predict = Callable[[str], dict[str, float]]

_MAX_TEXT = 400  # bytes of context or of listed choices, which take some 3 s to read
_KNOWN = 0.1  # after a name that means nothing, no value is this likely
# From the text written after the name so far, to the probability of each next token.
NextTokens = Callable[[str], dict[str, float]]

_MAX_STEPS = 8  # a step is a pass through the model, about 0.1 s
_NEGLIGIBLE = 0.01
_UNFINISHED = re.compile(r"=-?(\d{1,12}(\.\d*)?(e-?\d{0,2})?)?")
_PRECISE_ENOUGH = re.compile(r"=-?(.*\.0*[1-9]\d*|.*e-?0?[1-9]\d?)")
_ENDS_A_VALUE = (",", ")", "\n")


@dataclass(frozen=True)
class ParamPrior:
    """Probabilities at positions in [0, 1], as in ``Space.encode``. A flat prior has none."""

    asked: str  # the code that the model continued
    positions: Sequence[float] = ()
    probabilities: Sequence[float] = ()
    is_ordered: bool = True

    @property
    def is_flat(self) -> bool:
        return not self.positions

    @property
    def confidence(self) -> float:
        return max(self.probabilities, default=0)

    def guess(self) -> float:
        if self.is_flat:
            return 0.5
        if not self.is_ordered:
            return self.positions[int(np.argmax(self.probabilities))]
        middle = np.quantile(
            self.positions, 0.5, weights=self.probabilities, method="inverted_cdf"
        )
        return float(middle)

    def draw(self, rng: np.random.Generator, doubt: float) -> float:
        """With probability ``doubt``, any position is as good as the believed ones."""
        if self.is_flat or rng.random() < doubt:
            return rng.random()
        weights = np.array(self.probabilities)
        position = rng.choice(self.positions, p=weights / weights.sum())
        return float(rng.normal(position, _BLUR) if self.is_ordered else position)


def opening(request: ValueRequest) -> str:
    """The code before each parameter. It shows no range, as the model would copy an end of it."""
    comment = f"# {_clip(request.context, _MAX_TEXT)}\n"
    if request.key == "weights":
        return f"{comment}# How much each search criterion should count\nweights = dict(\n"
    return f"{comment}# Best hyperparameters found after tuning\nbest_params = dict(\n"


def recall(predict: Predict, code: str, name: str, distribution: Distribution) -> ParamPrior:
    choices = distribution.choices if isinstance(distribution, CategoricalDistribution) else ()
    has_secrets, name = any(find_secrets(name, choices)), _clip(name, 60)
    if has_secrets:  # It could have no opinion on stand-ins.
        return ParamPrior(f"    {name}")
    if isinstance(distribution, CategoricalDistribution) and not is_ordered(distribution):
        return _recall_choice(predict, code, name, distribution)
    return _recall_number(predict, code, name, distribution)


def _recall_number(
    predict: Predict, code: str, name: str, distribution: Distribution
) -> ParamPrior:
    if isinstance(distribution, CategoricalDistribution):
        marks: list[Any] = sorted(set(distribution.choices))
    else:
        marks = [distribution.low, distribution.high]
    line = f"    {name}"
    numbers = weigh_numbers(lambda text: predict(code + line + text), signed=marks[0] < 0)
    # 0 and 1 follow any name, so they are half as telling.
    is_known = any(mass > _KNOWN * (2 if n in (0, 1) else 1) for n, mass in numbers.items())
    numbers = {n: mass for n, mass in numbers.items() if marks[0] <= n <= marks[-1]}
    if not is_known or sum(numbers.values()) < _KNOWN:
        return ParamPrior(line)
    if isinstance(distribution, CategoricalDistribution):
        positions = np.interp(list(numbers), marks, _positions(distribution, marks)).tolist()
    else:
        positions = _positions(distribution, list(numbers))
    return ParamPrior(line, positions, list(numbers.values()))


def _recall_choice(
    predict: Predict, code: str, name: str, distribution: CategoricalDistribution
) -> ParamPrior:
    choices = list(distribution.choices)
    literals = [json.dumps(c) if isinstance(c, str) else str(c) for c in choices]
    line = f"    {name}"
    masses = weigh_choices(lambda text: predict(code + line + text), literals)
    # The order of a list sways the model, so it sees one only if no choice comes to its mind.
    if max(masses) < _KNOWN:
        listing = ", ".join(literals)
        if len(listing.encode()) > _MAX_TEXT:
            return ParamPrior(line)
        line = f"    # {name} is one of {listing}\n{line}"
        masses = weigh_choices(lambda text: predict(code + line + text), literals)
    if max(masses) <= sum(masses) * (1 / len(masses) + _KNOWN):  # hardly above an even share
        return ParamPrior(line)
    return ParamPrior(line, _positions(distribution, choices), masses, is_ordered=False)


def _positions(distribution: Distribution, values: list[Any]) -> list[float]:
    points = Space({"value": distribution}).encode([{"value": value} for value in values])
    return [float(position) for position in points[:, 0]]


def _clip(text: str, n_bytes: int) -> str:
    """One line. Counted in bytes, since no token is shorter than that."""
    return " ".join(text.split()).encode(errors="replace")[:n_bytes].decode(errors="ignore")


def weigh_numbers(next_tokens: NextTokens, *, signed: bool) -> dict[float, float]:
    """Follow the likeliest numerals. What is missing from a sum of 1 was no number at all."""
    numbers: dict[float, float] = defaultdict(float)
    unfinished = {"" if signed else "=": 1.0}  # "=-" is one token
    for _ in range(_MAX_STEPS):
        if max(unfinished.values(), default=0) < _NEGLIGIBLE:
            break
        text = max(unfinished, key=unfinished.__getitem__)
        mass = unfinished.pop(text)
        for token, probability in next_tokens(text).items():
            longer = text + token
            if token.startswith(_ENDS_A_VALUE) and text[-1:].isdigit():
                numbers[float(text[1:])] += mass * probability
            elif token and _UNFINISHED.fullmatch(longer):
                if _PRECISE_ENOUGH.fullmatch(longer):
                    numbers[float(longer[1:])] += mass * probability
                else:
                    # A bare zero nearly always goes on with a point, so that step is spared.
                    longer += "." if longer in ("=0", "=-0") else ""
                    unfinished[longer] = unfinished.get(longer, 0) + mass * probability
    usual = max(numbers, key=numbers.__getitem__, default=0)
    for text, mass in unfinished.items():
        if re.fullmatch(r"=-?[\d.]+", text):
            numbers[_finish(text[1:], usual)] += mass
    return numbers


def _finish(numeral: str, usual: float) -> float:
    """Guess the end of a numeral that was not followed: where 100 is usual, 3 begins 300."""
    value = float(numeral) or float(numeral + "1")
    while numeral.isdigit() and value * math.sqrt(10) < usual:
        value *= 10
    return value


def weigh_choices(next_tokens: NextTokens, literals: Sequence[str]) -> list[float]:
    """Follow the likeliest text until it fits one literal only."""
    endings = [f"={literal}," for literal in literals]

    def fitting(text: str) -> list[int]:
        return [i for i, end in enumerate(endings) if end.startswith(text) or text.startswith(end)]

    # Start after a quote that all share, as '="' is one token, but never within a word.
    texts = {'="' if all(ending.startswith('="') for ending in endings) else "": 1.0}
    for _ in range(_MAX_STEPS):
        undecided = [t for t, mass in texts.items() if mass > _NEGLIGIBLE and len(fitting(t)) > 1]
        if not undecided:
            break
        text = max(undecided, key=texts.__getitem__)
        mass = texts.pop(text)
        for token, probability in next_tokens(text).items():
            if token and fitting(text + token):
                texts[text + token] = texts.get(text + token, 0) + mass * probability

    masses = [0.0] * len(literals)
    for text, mass in texts.items():
        indices = fitting(text)
        for index in indices:
            masses[index] += mass / len(indices)
    return masses

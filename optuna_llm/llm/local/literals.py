"""How likely the model is to write each literal after ``name``, read off token by token."""

from collections import defaultdict
from collections.abc import Callable
from collections.abc import Sequence
import math
import re

# From the text written after the name so far, to the probability of each next token.
NextTokens = Callable[[str], dict[str, float]]

_MAX_STEPS = 8  # a step is a pass through the model, about 0.1 s
_NEGLIGIBLE = 0.01
_UNFINISHED = re.compile(r"=-?(\d{1,12}(\.\d*)?(e-?\d{0,2})?)?")
_PRECISE_ENOUGH = re.compile(r"=-?(.*\.0*[1-9]\d*|.*e-?0?[1-9]\d?)")
_ENDS_A_VALUE = (",", ")", "\n")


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

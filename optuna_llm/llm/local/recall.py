"""Drawing a belief about one parameter out of a small model, by having it continue code."""

from collections.abc import Callable
import json
from typing import Any

import numpy as np
from optuna.distributions import CategoricalDistribution

from optuna_llm.credentials import find_secrets
from optuna_llm.llm.local.literals import weigh_choices
from optuna_llm.llm.local.literals import weigh_numbers
from optuna_llm.llm.local.prior import ParamPrior
from optuna_llm.llm.question import ValueRequest
from optuna_llm.space import Distribution
from optuna_llm.space import Space
from optuna_llm.space import is_ordered

# From a whole prompt to the probability of each next token.
Predict = Callable[[str], dict[str, float]]

_MAX_TEXT = 400  # bytes of context or of listed choices, which take some 3 s to read
_KNOWN = 0.1  # after a name that means nothing, no value is this likely


def opening(cue: ValueRequest) -> str:
    """The code before each parameter. It shows no range, as the model would copy an end of it."""
    comment = f"# {_clip(cue.context, _MAX_TEXT)}\n"
    if cue.key == "weights":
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

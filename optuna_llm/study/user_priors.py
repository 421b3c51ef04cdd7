"""The samplers' ``priors=``: a likely value, interval or choice for some parameters."""

from collections.abc import Collection
from collections.abc import Iterator
from collections.abc import Mapping
from difflib import get_close_matches
import re
from typing import Any

import numpy as np
from optuna.distributions import CategoricalDistribution

from optuna_llm.credentials import find_secrets
from optuna_llm.numeric import priors
from optuna_llm.space import Configuration
from optuna_llm.space import Distribution
from optuna_llm.space import Space
from optuna_llm.space import find_choice
from optuna_llm.space import is_number
from optuna_llm.space import nearest

_DIGITS = re.compile(r"\d+")
_N_TRIALS_TO_APPEAR = 10  # A parameter of a branch may take a while.


def ends(given: Mapping[str, Any], space: Space) -> tuple[Configuration, Configuration]:
    """The lowest and the highest likely value of each parameter whose prior can be used."""
    intervals = {name: _interval(given[name], space[name]) for name in given if name in space}
    usable = {name: interval for name, interval in intervals.items() if interval}
    return {n: low for n, (low, _) in usable.items()}, {n: high for n, (_, high) in usable.items()}


def likeliest(given: Mapping[str, Any], space: Space) -> Configuration:
    low, high = ends(given, space)
    middle = space.decode(np.nan_to_num(space.encode([low, high]).mean(axis=0), nan=0.5))
    return {name: low[name] if low[name] == high[name] else middle[name] for name in low}


def fit(given: Mapping[str, Any], space: Space) -> list[priors.Prior]:
    low, high = ends(given, space)
    return [priors.around(space.domain, *space.encode([low, high]))] if low else []


def complaints(
    given: Mapping[str, Any], space: Space, names: Collection[str], n_complete: int
) -> Iterator[str]:
    """What is wrong with the priors, given the ``names`` that the objective has suggested."""
    for name, prior in given.items():
        if name in space:
            if complaint := _misfit(name, prior, space[name]):
                yield f"priors[{name!r}] {complaint}"
        elif name not in names:
            free = [other for other in names if other not in given]
            # "units_2" beside "units_1" is another layer's, and no slip.
            others = [other for other in free if _DIGITS.sub("", other) != _DIGITS.sub("", name)]
            is_typo = n_complete > 0 and get_close_matches(name, others, cutoff=0.85)
            if is_typo or n_complete >= _N_TRIALS_TO_APPEAR:
                yield f"priors has {name!r}, which was never suggested.{hint(name, free)}"


def hint(wrong: object, options: Collection[object]) -> str:
    closest = get_close_matches(str(wrong), [str(option) for option in options], n=1, cutoff=0)
    return f" The nearest is {closest[0]!r}." if closest else ""


def _numbers(prior: Any) -> tuple[float, float] | None:
    """The ends of a number or a pair of them, which PyYAML may have read as text."""
    try:
        ends = sorted(map(float, prior if isinstance(prior, list | tuple) else [prior]))
    except (TypeError, ValueError):
        return None
    return (ends[0], ends[-1]) if 0 < len(ends) <= 2 and all(map(is_number, ends)) else None


def _interval(prior: Any, distribution: Distribution) -> tuple[Any, Any] | None:
    """Numbers are moved into range. A choice that does not exist gives nothing."""
    numbers = _numbers(prior)
    if not isinstance(distribution, CategoricalDistribution):
        return numbers and (nearest(distribution, numbers[0]), nearest(distribution, numbers[1]))
    for choice in find_choice(distribution, prior):
        return choice, choice
    choices: list[Any] = list(distribution.choices)
    if numbers and all(map(is_number, choices)):
        low, high = (min(choices, key=lambda choice: abs(choice - n)) for n in numbers)
        return low, high
    return None


def _misfit(name: str, prior: Any, distribution: Distribution) -> str | None:
    interval, numbers = _interval(prior, distribution), _numbers(prior)
    if not isinstance(distribution, CategoricalDistribution):
        if interval is None:
            return "must be a number or a pair of numbers, and is ignored."
        low, high = distribution.low, distribution.high
    elif interval is None:
        is_secret = any(find_secrets(name, distribution.choices))
        nearest_choice = "" if is_secret else hint(prior, distribution.choices)
        return f"is not one of the choices, and is ignored.{nearest_choice}"
    elif all(map(is_number, distribution.choices)):
        low, *_, high = np.sort(np.array(distribution.choices)).tolist()
    else:
        return None
    if not numbers or low <= numbers[0] <= numbers[1] <= high:
        return None
    used = interval[0] if interval[0] == interval[1] else interval
    return f"is {prior}, outside the range from {low} to {high}. The nearest, {used}, is used."

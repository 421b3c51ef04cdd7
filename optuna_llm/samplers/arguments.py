"""Checks on the samplers' arguments, made when a sampler is built and not hours into a study."""

from collections.abc import Mapping
from typing import Literal
from typing import TypeVar
from typing import get_args

from optuna.distributions import BaseDistribution

from optuna_llm.space import check_limits

T = TypeVar("T")

OnError = Literal["fallback", "raise"]
OnPlateau = Literal["continue", "stop"]

MAX_TEXT = 8000


def check_choice(name: str, value: T, literal: object) -> T:
    if value not in (choices := get_args(literal)):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}. Got {value!r}.")
    return value


def check_count(name: str, value: int) -> int:
    if not isinstance(value, int) or value < 1:
        raise ValueError(f"{name} must be a whole number, 1 or more. Got {value!r}.")
    return value


def check_text(name: str, text: str) -> str:
    if not isinstance(text, str):
        raise TypeError(f"{name} takes text. Got a {type(text).__name__}.")
    if len(text) > MAX_TEXT:
        raise ValueError(f"{name} has {len(text)} characters; shorten it to {MAX_TEXT}.")
    return text.strip()


def check_space(space: Mapping[str, BaseDistribution]) -> dict[str, BaseDistribution]:
    for name, distribution in space.items():
        if not isinstance(distribution, BaseDistribution):
            raise TypeError(
                f"search_space[{name!r}] must be an Optuna distribution, such as "
                f"optuna.distributions.FloatDistribution(0, 1). Got {distribution!r}."
            )
    check_limits(space)
    return dict(space)

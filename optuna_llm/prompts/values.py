"""A parameter as a model meets it: described, constrained by a schema, and read back."""

from collections.abc import Callable
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
import json
import math
from typing import Any

import numpy as np
from optuna.distributions import CategoricalDistribution
from optuna.distributions import FloatDistribution
from optuna.distributions import IntDistribution

from optuna_llm.credentials import REDACTED
from optuna_llm.credentials import find_secrets
from optuna_llm.prompts.parsing import BadReply
from optuna_llm.space import Distribution
from optuna_llm.space import is_number
from optuna_llm.space import nearest

quote = json.JSONEncoder(ensure_ascii=False, default=str).encode


def labels(name: str, distribution: CategoricalDistribution) -> list[Any]:
    """The choices as a model may see them, with a stand-in for each that holds a credential."""
    choices = [c.item() if isinstance(c, np.generic) else c for c in distribution.choices]
    for index, is_secret in enumerate(find_secrets(name, choices)):
        if is_secret:
            choices[index] = f"hidden choice {index + 1}"
    # They get one JSON type, since providers restrict unions.
    if all(map(is_number, choices)) or {type(c) for c in choices} in ({str}, {bool}):
        return choices
    texts = [c if isinstance(c, str) else quote(c) for c in choices]
    return texts if len(set(texts)) == len(texts) else list(map(quote, choices))


def show(configuration: Mapping[str, Any], space: Mapping[str, Distribution]) -> str:
    """A configuration as JSON, with exact numbers. ``quote`` would give away a secret choice."""
    pairs = []
    for name, value in configuration.items():
        if isinstance(space.get(name), CategoricalDistribution):
            text = formatter(name, space[name])(value)
        else:
            text = _show_other(name, value)
        pairs.append(f"{quote(name)}: {text}")
    return "{" + ", ".join(pairs) + "}"


def describe(name: str, distribution: Distribution) -> str:
    if isinstance(distribution, CategoricalDistribution):
        return "one of " + ", ".join(map(quote, labels(name, distribution)))
    is_int = isinstance(distribution, IntDistribution)
    text = f"{'integer' if is_int else 'number'} from {distribution.low} to {distribution.high}"
    if distribution.step != (1 if is_int else None):
        text += f" in steps of {distribution.step}"
    return text + (", log scale" if distribution.log else "")


def formatter(name: str, distribution: Distribution) -> Callable[[Any], str]:
    """Writes a trial's value, with the digits that tell it from its neighbours in the range."""
    if isinstance(distribution, CategoricalDistribution):
        return partial(_show_choice, name, distribution, labels(name, distribution))
    if isinstance(distribution, FloatDistribution):
        return partial(_show_float, distribution.high - distribution.low)
    return quote


def schema(name: str, distribution: Distribution) -> dict[str, Any]:
    if isinstance(distribution, CategoricalDistribution):
        choices = labels(name, distribution)
        kinds = {str: "string", bool: "boolean"}
        return {"type": kinds.get(type(choices[0]), "number"), "enum": choices}
    kind = "integer" if isinstance(distribution, IntDistribution) else "number"
    return {"type": kind, "minimum": distribution.low, "maximum": distribution.high}


def read(name: str, distribution: Distribution, value: Any) -> Any:
    """Cast and snap a model's value, so that the objective gets exactly what Optuna stores."""
    with suppress(ValueError, TypeError, OverflowError):
        if isinstance(distribution, CategoricalDistribution):
            return _read_choice(name, distribution, value)
        return _read_number(distribution, value)
    raise BadReply(
        f"{quote(name)} is {quote(value)[:60]} but must be {describe(name, distribution)[:300]}"
    )


def to_number(value: Any) -> float:
    if isinstance(value, str):
        value = float(value.replace("\N{MINUS SIGN}", "-"))
    if not is_number(value):
        raise ValueError(value)
    return value  # type: ignore[no-any-return]


def _show_choice(
    name: str, distribution: CategoricalDistribution, shown: list[Any], value: Any
) -> str:
    try:
        return quote(shown[int(distribution.to_internal_repr(value))])
    except ValueError:
        return _show_other(name, value)


def _show_other(name: str, value: Any) -> str:
    return quote(REDACTED if any(find_secrets(name, [value])) else value)


def _show_float(width: float, value: Any) -> str:
    if not is_number(value):
        return quote(value)
    return f"{value:.{4 + round(math.log10(max(abs(value) / width, 1)))}g}"


def _read_number(distribution: FloatDistribution | IntDistribution, value: Any) -> float:
    number = to_number(value)
    snapped = nearest(distribution, number)
    # A bound may be written rounded, as 2.718 for e. Anything farther out is a mistake.
    slack = 0.01 * min(abs(snapped), distribution.high - distribution.low)
    if not distribution.low - slack <= number <= distribution.high + slack:
        raise ValueError(value)
    return snapped


def _read_choice(name: str, distribution: CategoricalDistribution, value: Any) -> Any:
    pairs = list(zip(labels(name, distribution), distribution.choices, strict=True))
    matches = (
        [choice for label, choice in pairs if quote(label) == quote(value)]
        or [choice for _, choice in pairs if quote(choice) == quote(value)]
        or [choice for _, choice in pairs if _loosely(choice) == _loosely(value)]
    )
    # Of equal choices, such as True and 1, Optuna stores the first.
    (index,) = {int(distribution.to_internal_repr(choice)) for choice in matches}
    return distribution.choices[index]


def _loosely(value: Any) -> str:
    """Equal for "ReLU" and "relu", for 7, 7.0 and "7", and for null and "None"."""
    with suppress(ValueError):
        return f"{to_number(value):.4g}" if to_number(value) % 1 else str(int(to_number(value)))
    text = str(value).strip().casefold()
    return "none" if text == "null" else text

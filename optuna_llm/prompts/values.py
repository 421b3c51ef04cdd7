"""A parameter as a model meets it: described, constrained by a schema, and read back."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
import json
import math
from typing import Any

import numpy as np
from optuna.distributions import CategoricalDistribution
from optuna.distributions import FloatDistribution
from optuna.distributions import IntDistribution

from optuna_llm.prompts.parsing import BadReply
from optuna_llm.space import Distribution
from optuna_llm.space import is_number
from optuna_llm.space import nearest

quote = json.JSONEncoder(ensure_ascii=False, default=str).encode


def describe(distribution: Distribution) -> str:
    if isinstance(distribution, CategoricalDistribution):
        return "one of " + ", ".join(map(quote, _labels(distribution)))
    is_int = isinstance(distribution, IntDistribution)
    text = f"{'integer' if is_int else 'number'} from {distribution.low} to {distribution.high}"
    if distribution.step != (1 if is_int else None):
        text += f" in steps of {distribution.step}"
    return text + (", log scale" if distribution.log else "")


def formatter(distribution: Distribution) -> Callable[[Any], str]:
    """Writes a trial's value, with the digits that tell it from its neighbours in the range."""
    if isinstance(distribution, CategoricalDistribution):
        labels = list(map(quote, _labels(distribution)))
        return partial(_show_choice, distribution, labels)
    if isinstance(distribution, FloatDistribution):
        return partial(_show_float, distribution.high - distribution.low)
    return quote


def schema(distribution: Distribution) -> dict[str, Any]:
    if isinstance(distribution, CategoricalDistribution):
        labels = _labels(distribution)
        kinds = {str: "string", bool: "boolean"}
        return {"type": kinds.get(type(labels[0]), "number"), "enum": labels}
    kind = "integer" if isinstance(distribution, IntDistribution) else "number"
    return {"type": kind, "minimum": distribution.low, "maximum": distribution.high}


def read(name: str, distribution: Distribution, value: Any) -> Any:
    """Cast and snap a model's value, so that the objective gets exactly what Optuna stores."""
    with suppress(ValueError, TypeError, OverflowError):
        if isinstance(distribution, CategoricalDistribution):
            return _read_choice(distribution, value)
        return _read_number(distribution, value)
    raise BadReply(
        f"{quote(name)} is {quote(value)[:60]} but must be {describe(distribution)[:300]}"
    )


def to_number(value: Any) -> float:
    if isinstance(value, str):
        value = float(value.replace("\N{MINUS SIGN}", "-"))
    if not is_number(value):
        raise ValueError(value)
    return value  # type: ignore[no-any-return]


def _show_choice(distribution: CategoricalDistribution, labels: list[str], value: Any) -> str:
    try:
        return labels[int(distribution.to_internal_repr(value))]
    except ValueError:
        return quote(value)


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


def _read_choice(distribution: CategoricalDistribution, value: Any) -> Any:
    pairs = list(zip(_labels(distribution), distribution.choices, strict=True))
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


def _labels(distribution: CategoricalDistribution) -> list[Any]:
    """The choices in one JSON type, since providers restrict unions."""
    choices = [c.item() if isinstance(c, np.generic) else c for c in distribution.choices]
    if all(map(is_number, choices)) or {type(c) for c in choices} in ({str}, {bool}):
        return choices
    labels = [c if isinstance(c, str) else quote(c) for c in choices]
    return labels if len(set(labels)) == len(labels) else list(map(quote, choices))

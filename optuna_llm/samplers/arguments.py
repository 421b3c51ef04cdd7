"""Checks on the samplers' arguments, made when a sampler is built and not hours into a study."""

from collections.abc import Mapping
from collections.abc import MutableSequence
from collections.abc import Sequence
from dataclasses import dataclass
from dataclasses import field
from functools import wraps
import re
from typing import Any
from typing import Literal
from typing import TypeVar
from typing import dataclass_transform
from typing import get_args

import numpy as np
from optuna import Study
from optuna import load_study
from optuna.distributions import BaseDistribution
from optuna.distributions import CategoricalDistribution
from optuna.distributions import FloatDistribution
from optuna.distributions import IntDistribution

from optuna_llm.llm.budget import Budget
from optuna_llm.space import check_limits
from optuna_llm.study.source_studies import Source
from optuna_llm.study.source_studies import summarise

T = TypeVar("T")

OnError = Literal["fallback", "raise"]
OnPlateau = Literal["continue", "stop"]

MAX_TEXT = 8000

_EXPONENT = re.compile(r"[-+]?\d+(\.\d*)?[eE][-+]?\d+")
_NO_USE = "it tunes a density estimate, which this sampler does not have."
_IN_PLACE_OF_TPE = {
    "n_startup_trials": "there is no random start. To run trials of your own first, use "
    "study.enqueue_trial.",
    "multivariate": "parameters are always modelled together.",
    "group": "conditional parameters are always modelled together with their branch.",
    "constant_liar": "parallel workers always keep apart.",
    "warn_independent_sampling": "no such warning is given.",
    **dict.fromkeys(
        ["consider_prior", "prior_weight", "consider_magic_clip", "consider_endpoints"], _NO_USE
    ),
    **dict.fromkeys(["n_ei_candidates", "gamma", "weights", "categorical_distance_func"], _NO_USE),
}


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
def sampler_dataclass(cls: type[T]) -> type[T]:
    """Makes the constructor from the fields, with a pointer for those who pass TPE's arguments."""
    constructor = dataclass(kw_only=True, eq=False, repr=False)(cls).__init__

    @wraps(constructor)
    def construct(self: T, *positional: Any, **arguments: Any) -> None:
        for name in arguments:
            if name in _IN_PLACE_OF_TPE:
                raise TypeError(
                    f"{name} is TPESampler's argument. Leave it out of {type(self).__name__}: "
                    f"{_IN_PLACE_OF_TPE[name]}"
                )
        constructor(self, *positional, **arguments)

    cls.__init__ = construct  # type: ignore[assignment,method-assign]
    return cls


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


def check_budget(budget: object) -> Budget | None:
    if isinstance(budget, Mapping) and set(budget) <= set(vars(Budget())):
        return Budget(**{name: from_yaml(limit) for name, limit in budget.items()})
    if not isinstance(budget, Budget | None):
        raise TypeError(
            "budget takes a Budget, such as Budget(calls=20), or a dict with some of calls, "
            f"tokens and usd. Got {budget!r}."
        )
    return budget


def check_space(space: Mapping[str, Any]) -> dict[str, BaseDistribution]:
    distributions = {}
    for name, given in space.items():
        try:
            distributions[name] = _to_distribution(given)
        except (TypeError, KeyError):
            raise TypeError(
                f"search_space[{name!r}] must be a distribution such as FloatDistribution(0, 1), "
                "a list of choices, or a range such as {'low': 1e-5, 'high': 1.0, 'log': True}. "
                f"Got {given!r}."
            ) from None
    check_limits(distributions)
    return distributions


def check_priors(priors: object) -> dict[str, Any]:
    """What each value means depends on its parameter's distribution, which is not yet known."""
    if not isinstance(priors, Mapping):
        raise TypeError(f'priors takes a dict, such as {{"lr": 3e-4}}. Got {priors!r}.')
    return {
        name: list(prior) if isinstance(prior, MutableSequence | np.ndarray) else prior
        for name, prior in priors.items()
    }


def check_sources(studies: Study | Sequence[Any]) -> list[Source]:
    """Each study's ranked configurations, which is also how a pickle holds them."""
    sources: list[Source] = []
    for index, study in enumerate([studies] if isinstance(studies, Study) else studies):
        if isinstance(study, Mapping) and study.keys() == {"study_name", "storage"}:
            study = load_study(**study)
        source = summarise(study) if isinstance(study, Study) else study
        if not isinstance(source, list) or not all(isinstance(item, dict) for item in source):
            raise TypeError(
                "source_studies takes a list of Optuna studies, or of dicts with a study_name and "
                f"a storage. Got a {type(study).__name__} in it."
            )
        if not source:
            raise ValueError(f"source_studies[{index}] has no finished trial. Leave it out.")
        sources.append(source)
    return sources


def from_yaml(value: Any) -> Any:
    """PyYAML reads ``1e-5`` as text, for want of a point."""
    return float(value) if isinstance(value, str) and _EXPONENT.fullmatch(value) else value


def _to_distribution(given: Any) -> BaseDistribution:
    if isinstance(given, BaseDistribution):
        return given
    if isinstance(given, MutableSequence):  # A tuple might be meant as a range.
        given = {"choices": given}
    if not isinstance(given, Mapping):
        raise TypeError
    options = {key: from_yaml(value) for key, value in given.items()}
    if "choices" in options:
        return CategoricalDistribution([from_yaml(choice) for choice in options["choices"]])
    numbers = options["low"], options["high"], options.get("step", 1)
    is_whole = all(isinstance(number, int) for number in numbers)
    return IntDistribution(**options) if is_whole else FloatDistribution(**options)

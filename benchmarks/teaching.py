"""What the embedded model owes to its examples, and what they would give without it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import Generator
from optuna.distributions import CategoricalDistribution

from benchmarks.tasks import Task
from optuna_llm.llm.local import DEFAULT_MODEL
from optuna_llm.llm.local import LocalModel
from optuna_llm.llm.local.examples import N_GUESSES
from optuna_llm.llm.local.examples import Example
from optuna_llm.llm.local.examples import Examples
from optuna_llm.llm.local.examples import bare
from optuna_llm.llm.local.examples import taught
from optuna_llm.llm.local.examples import words
from optuna_llm.llm.local.recall import is_numeric
from optuna_llm.llm.local.recall import snap
from optuna_llm.space import Configuration
from optuna_llm.space import Distribution
from optuna_llm.space import Space
from optuna_llm.space import is_number

# The library that a family tunes. Those of the other families have no examples.
_LIBRARIES = {
    "hpobench": "sklearn",
    "iaml_xgboost": "xgboost",
    "lcbench": "torch",
    "learners": "sklearn",
    "lightgbm_regressor": "lightgbm",
    "pimp_forest": "sklearn",
    "random_forest": "sklearn",
    "rbv2_super": "xgboost",
    "rbv2_xgboost": "xgboost",
    "sklearn_mlp": "sklearn",
    "svc_pipeline": "sklearn",
    "torch_cnn": "torch",
    "torch_mlp": "torch",
    "xgboost_classifier": "xgboost",
}
_N_VOTERS = 12


def untaught_model(task: Task, model: str | None = None) -> LocalModel:
    """The embedded model, with no example from the task's own library."""
    hidden = _LIBRARIES.get(task.family)
    examples = Examples(example for example in taught().all if example.library != hidden)
    return LocalModel((model or DEFAULT_MODEL).removeprefix("local:"), examples=examples)


def retrieved_advice(task: Task, rng: Generator) -> list[Configuration]:
    """No language model: the nearest examples vote on each parameter that they share by name."""
    space = Space(task.space)
    choices = [choice for d in space.values() for choice in getattr(d, "choices", ())]
    voters = taught().rank(task.description, space, choices)[:_N_VOTERS]
    return [
        {name: _vote(voters, rank, name, space[name], space.centre[name]) for name in space}
        for rank in range(N_GUESSES)
    ]


def _vote(
    voters: Sequence[Example], rank: int, name: str, distribution: Distribution, default: Any
) -> Any:
    """The median number or the commonest choice. Nearer examples and names count for more."""
    votes: dict[Any, float] = defaultdict(float)
    for place, example in enumerate(voters, start=1):
        guess = example.guesses[rank]
        closest = max(guess, key=lambda other: _likeness(name, other))
        likeness, value = _likeness(name, closest), guess[closest]
        if likeness and is_numeric(distribution) and is_number(value):
            votes[snap(distribution, value)] += likeness**2 / place
        elif likeness and isinstance(distribution, CategoricalDistribution):
            for choice in distribution.choices:
                if str(choice).lower() == str(value).lower():
                    votes[choice] += likeness**2 / place
    if not votes:
        return default
    if not is_numeric(distribution):
        return max(votes, key=votes.__getitem__)
    weights = list(votes.values())
    return snap(distribution, np.quantile([*votes], 0.5, weights=weights, method="inverted_cdf"))


def _likeness(first: str, second: str) -> float:
    """The share of words that two names have in common, if one holds all of the other's."""
    shorter, longer = sorted((set(words(bare(name))) for name in (first, second)), key=len)
    return len(shorter) / len(longer) if shorter and shorter <= longer else 0.0

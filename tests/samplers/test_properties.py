"""Any space and any reply give a valid configuration or a clean fallback."""

import json
import math

from hypothesis import given
from hypothesis import strategies as st
import optuna
from optuna.distributions import CategoricalDistribution
from optuna.distributions import FloatDistribution
from optuna.distributions import IntDistribution
import pytest

from optuna_llm import LLMGreedySampler
from tests.fakes import SAMPLERS
from tests.fakes import column
from tests.fakes import n_distinct
from tests.fakes import random_model
from tests.fakes import run

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.filterwarnings("error::RuntimeWarning"),
]

scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5)
sizes = st.floats(1e-9, 1e9)
distributions = st.one_of(
    st.builds(lambda low, size: FloatDistribution(low, low + size), st.floats(-1e6, 1e6), sizes),
    st.builds(lambda low, k: FloatDistribution(low, low * k, log=True), sizes, st.floats(1, 1e9)),
    st.builds(
        lambda low, step, n: FloatDistribution(low, low + n * step, step=step),
        st.integers(-9, 9),
        st.sampled_from([0.001, 0.1, 0.25, 0.3, 7]),
        st.integers(0, 999),
    ),
    st.builds(
        lambda low, size, step: IntDistribution(low, low + size, step=step),
        st.integers(-99, 99),
        st.integers(0, 10**9),
        st.integers(1, 5),
    ),
    st.builds(
        lambda low, n: IntDistribution(low, low + n, log=True),
        st.integers(1, 9),
        st.integers(0, 999),
    ),
    st.builds(CategoricalDistribution, st.lists(scalars, min_size=1, max_size=5)),
)
spaces = st.dictionaries(st.text(max_size=4), distributions, min_size=1, max_size=4)
data = st.recursive(
    scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=4
)


def explore(sampler, space, n_trials):
    study = optuna.create_study(sampler=sampler)
    for _ in range(n_trials):
        trial = study.ask(space)
        for name, value in trial.params.items():
            stored = space[name].to_internal_repr(value)
            assert space[name]._contains(stored)
            assert type(space[name].to_external_repr(stored)) is type(value)
        study.tell(trial, len(repr(trial.params)))
    return study


@given(st.sampled_from(SAMPLERS), spaces)
def test_any_space(sampler_class, space):
    explore(sampler_class(model=random_model, seed=0), space, 7)


@given(spaces)
def test_a_reply_that_follows_the_schema_is_always_accepted(space):
    study = explore(LLMGreedySampler(model=random_model, search_space=space), space, 1)
    assert "fallback" not in column(study, "source")


@given(st.sampled_from(SAMPLERS), spaces, st.data())
def test_any_reply(sampler_class, space, draws):
    configuration = st.fixed_dictionaries(dict.fromkeys(space, data))
    shaped = st.dictionaries(
        st.sampled_from(["rationale", "configuration", "configurations", "weights"]),
        configuration | st.lists(configuration, max_size=2) | data,
    )
    text = draws.draw(st.text(max_size=5)) + json.dumps(draws.draw(shaped))
    reply = text[: draws.draw(st.none() | st.integers(0, len(text)))]
    study = explore(sampler_class(model=lambda prompt, schema: reply, seed=0), space, 4)
    assert set(column(study, "source")) <= {"model", "numeric", "fallback", None}


@given(
    st.sampled_from(SAMPLERS),
    st.lists(st.integers(1, 2), min_size=1, max_size=3),
    st.integers(0, 99),
)
def test_a_finite_space_is_covered_without_repeats(sampler_class, highs, seed):
    space = {f"p{i}": IntDistribution(0, high) for i, high in enumerate(highs)}
    size = min(2 ** highs.count(1) * 3 ** highs.count(2), 12)
    study = explore(sampler_class(model=random_model, seed=seed), space, size)
    assert n_distinct(study.trials) == size


def test_a_range_of_two_neighbouring_floats_on_a_log_scale(sampler_class):
    high = math.nextafter(9, 10)
    sampler = sampler_class(model=random_model, seed=0)
    study = run(sampler, lambda trial: trial.suggest_float("x", 9, high, log=True), 8)
    assert {trial.value for trial in study.trials} <= {9, high}

"""Arguments as a YAML file gives them, and as a user of TPE would."""

import inspect
import pickle

import optuna
from optuna.distributions import CategoricalDistribution
from optuna.distributions import FloatDistribution
from optuna.distributions import IntDistribution
import pytest

from optuna_llm import Budget
from optuna_llm import LLMAnnealingSampler
from optuna_llm import LLMGreedySampler
from tests.fakes import Script
from tests.fakes import column
from tests.fakes import line
from tests.fakes import run
from tests.fakes import xs


def test_a_budget_can_be_a_dict(sampler_class):
    run(sampler_class(model=(model := Script()), budget={"calls": 0}), line, 5)
    assert model.prompts == []


def test_plain_data_gives_the_same_sampler_as_objects():
    space = {
        "rate": {"low": "1e-5", "high": 1, "log": True},  # as PyYAML reads 1e-5
        "depth": {"low": 1, "high": 9, "step": 2},
        "dropout": {"low": 0, "high": 1, "step": 0.25},
        "kind": ["a", None],
        "decay": {"choices": [0, "1e-4"]},
    }
    sampler = LLMAnnealingSampler(
        model=Script(), search_space=space, budget={"tokens": "1e5"}, initial_temperature="1e-3"
    )
    for built in (sampler, pickle.loads(pickle.dumps(sampler))):
        assert (built.budget, built.initial_temperature) == (Budget(tokens=100_000), 0.001)
        assert built.search_space == {
            "rate": FloatDistribution(1e-5, 1, log=True),
            "depth": IntDistribution(1, 9, step=2),
            "dropout": FloatDistribution(0, 1, step=0.25),
            "kind": CategoricalDistribution(["a", None]),
            "decay": CategoricalDistribution([0, 1e-4]),
        }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"budget": {"dollars": 1}}, "calls, tokens and usd"),
        ({"search_space": {"x": (0, 1)}}, "'low': 1e-5"),
        ({"search_space": {"x": {"min": 0, "max": 1}}}, "'low': 1e-5"),
        ({"n_startup_trials": 5}, "enqueue_trial"),
    ],
)
def test_a_wrong_argument_gets_a_pointer(sampler_class, arguments, message):
    with pytest.raises(TypeError, match=message):
        sampler_class(model=Script(), **arguments)


def test_each_of_tpes_arguments_is_taken_or_explained(sampler_class):
    ours = inspect.signature(sampler_class).parameters
    for name in inspect.signature(optuna.samplers.TPESampler).parameters.keys() - ours:
        with pytest.raises(TypeError, match=f"{name} is TPESampler's argument. Leave it out"):
            sampler_class(model=Script(), **{name: True})


def at_least_30(trial):
    return [30 - trial.params["x"]]


def test_constraints_func_decides_what_is_accepted_and_what_the_model_sees(sqlite):
    model = Script(*xs(10, 40, 35))
    sampler = LLMGreedySampler(model=model, constraints_func=at_least_30)
    study = run(pickle.loads(pickle.dumps(sampler)), line, 4, storage=sqlite)
    assert column(study, "accepted")[1:] == [0, 1, 1]
    assert study.best_params == {"x": 35}
    assert "10 infeasible" in study.sampler.model.prompts[1]


def test_the_search_keeps_to_constraints_func(sampler_class):
    sampler = sampler_class(
        model=Script(), budget={"calls": 0}, constraints_func=at_least_30, seed=0
    )
    assert 30 <= run(sampler, line, 15).best_value < 33

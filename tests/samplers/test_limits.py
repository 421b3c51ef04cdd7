"""Wrong arguments and input past the stated limits get a quick refusal that names the fix."""

import pytest

from optuna_llm import LLMAcquisitionSampler
from optuna_llm import LLMAnnealingSampler
from optuna_llm import LLMGreedySampler
from optuna_llm import LLMGuidedSampler
from optuna_llm import OPROLiteSampler
from tests.fakes import column
from tests.fakes import random_model
from tests.fakes import run


@pytest.mark.parametrize(
    ("sampler_class", "options", "message"),
    [
        (LLMGuidedSampler, {"task": "x" * 8001}, "shorten it to 8000"),
        (LLMGuidedSampler, {"on_error": "ignore"}, "'fallback', 'raise'"),
        (LLMGuidedSampler, {"diagnostics": None}, "True, False or a list"),
        (LLMGuidedSampler, {"budget": 5}, r"Budget\(calls="),
        (LLMGuidedSampler, {"search_space": {"x": (0, 1)}}, "FloatDistribution"),
        (LLMGreedySampler, {"on_plateau": "halt"}, "'continue', 'stop'"),
        (LLMGreedySampler, {"directives": "go deep"}, "takes a list"),
        (LLMAnnealingSampler, {"cooling_rate": 7}, "at most 1"),
        (LLMAnnealingSampler, {"initial_temperature": 0}, "positive"),
        (OPROLiteSampler, {"n_rounds": 0}, "1 or more"),
        (LLMAcquisitionSampler, {"criteria": ["exploration"]}, "'exploitation', "),
    ],
)
def test_a_wrong_argument_is_refused_at_once(sampler_class, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        sampler_class(model=random_model, **options)


@pytest.mark.parametrize(
    ("objective", "limit"),
    [
        (lambda trial, n: sum(trial.suggest_float(f"x{i}", 0, 1) for i in range(n)), 200),
        (lambda trial, n: len(trial.suggest_categorical("x", [f"c{i}" for i in range(n)])), 1000),
    ],
    ids=["parameters", "choices"],
)
def test_a_space_works_up_to_the_limit_and_is_refused_on_trial_0_past_it(objective, limit):
    sampler = LLMGuidedSampler(model=random_model)
    assert "model" in column(run(sampler, lambda trial: objective(trial, limit), 7), "source")
    with pytest.raises(ValueError, match=f"{limit}.*TPESampler"):
        run(sampler, lambda trial: objective(trial, limit + 1), 1)

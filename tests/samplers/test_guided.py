import logging

import optuna
from optuna.distributions import FloatDistribution
import pytest

from optuna_llm import Budget
from optuna_llm import LLMGuidedSampler
from tests.fakes import Script
from tests.fakes import bowl
from tests.fakes import column
from tests.fakes import line
from tests.fakes import run
from tests.fakes import xs


def values(study):
    return [trial.value for trial in study.trials]


def test_advice_that_beats_the_centre_is_run_in_full():
    model = Script(xs(20, 30, 40))
    study = run(LLMGuidedSampler(model=model, seed=0), line, 6)
    assert values(study)[:2] == [50, 20]
    assert {30, 40} < set(values(study))
    assert column(study, "source").count("model") == 3
    assert len(model.prompts) == 1


def test_advice_that_loses_to_the_centre_costs_one_trial():
    study = run(LLMGuidedSampler(model=Script(xs(90, 80, 70)), seed=0), line, 6)
    assert column(study, "source") == ["numeric", "model", *["numeric"] * 4]


@pytest.mark.parametrize(("first", "n_model_trials"), [(20, 3), (90, 1)])
def test_with_a_declared_space_the_advice_comes_first(first, n_model_trials):
    space = {"x": FloatDistribution(0, 100)}
    sampler = LLMGuidedSampler(model=Script(xs(first, 30, 40)), search_space=space, seed=0)
    study = run(sampler, line, 6)
    assert values(study)[:2] == [first, 50]
    assert column(study, "source").count("model") == n_model_trials


def test_advice_is_judged_against_the_users_own_trials():
    study = optuna.create_study(sampler=LLMGuidedSampler(model=Script(xs(20, 30, 40)), seed=0))
    for x in (10, 15):
        study.enqueue_trial({"x": x})
    study.optimize(line, n_trials=4)
    assert column(study, "source") == ["user", "user", "model", "numeric"]


def test_advice_that_narrowly_loses_gets_a_second_chance():
    sampler = LLMGuidedSampler(model=Script(xs(51, 30, 40)), seed=0)
    study = run(sampler, lambda trial: abs(line(trial) - 50), 4)
    assert column(study, "source") == ["numeric", "model", "numeric", "model"]


def test_a_plateau_brings_a_second_question_with_history_and_diagnostics():
    def objective(trial):
        trial.set_user_attr("remark", "underfits")
        return max(line(trial), 30)

    model = Script(xs(20, 25, 28))
    run(LLMGuidedSampler(model=model, seed=0), objective, 15)
    assert "1|30 (your advice)|20" in model.prompts[1]
    assert 'remark: "underfits"' in model.prompts[1]


def test_a_model_whose_trials_rank_worse_is_asked_less():
    def n_questions(advice):
        model = Script(*([{"x": advice + i + j / 4} for j in range(3)] for i in range(9)))
        advised = lambda x: 10 <= x < 20 and x % 0.25 == 0  # noqa: E731
        run(LLMGuidedSampler(model=model, seed=0), lambda t: 0 if advised(line(t)) else 1, 45)
        return len(model.prompts)

    assert n_questions(10) > n_questions(80) > 1


@pytest.mark.parametrize(("direction", "sign"), [("minimize", 1), ("maximize", -1)])
def test_the_numeric_search_refines_in_either_direction(direction, sign):
    sampler = LLMGuidedSampler(model=Script(), budget=Budget(calls=0), seed=0)
    study = run(sampler, lambda trial: sign * bowl(trial), 30, direction=direction)
    assert abs(study.best_value) < 0.05


def test_the_log_says_when_the_model_is_asked_and_why_it_chose(caplog):
    with caplog.at_level(logging.INFO, "optuna"):
        run(LLMGuidedSampler(model=Script(xs(90, 80, 70))), line, 3)
    said = [record.message for record in caplog.records if "optuna_llm" in record.name]
    assert said == ["Trial 1 is asking the model.", "Trial 1 is the model's choice. Scripted."]

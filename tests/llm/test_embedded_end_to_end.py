"""Whole studies on the default model."""

import math
import re

import pytest
from sklearn.datasets import load_wine
from sklearn.model_selection import cross_validate
from sklearn.tree import DecisionTreeClassifier

from optuna_llm import Budget
from optuna_llm import LLMGuidedSampler
from optuna_llm import get_calls
from optuna_llm import report_cv
from optuna_llm.llm.local import DEFAULT_MODEL
from tests.fakes import column
from tests.fakes import n_distinct
from tests.fakes import run

pytestmark = pytest.mark.slow


def objective(trial):
    tree = DecisionTreeClassifier(
        max_depth=trial.suggest_int("max_depth", 1, 20),
        ccp_alpha=trial.suggest_float("ccp_alpha", 1e-5, 1, log=True),
        criterion=trial.suggest_categorical("criterion", ["gini", "entropy"]),
        random_state=0,
    )
    report_cv(trial, folds := cross_validate(tree, *load_wine(return_X_y=True), cv=3))
    return folds["test_score"].mean()


def test_a_study_runs_on_a_real_model(sampler_class):
    sampler = sampler_class(task="A decision tree", on_error="raise", seed=0)
    study = run(sampler, objective, 6, direction="maximize")
    assert n_distinct(study.trials) == 6
    assert "max_depth" in [call for trial in study.trials for call in get_calls(trial)][-1].prompt
    assert 0.0 in column(study, "cost_usd")


def learners(trial):
    """The SVC is the better learner, except near the centre of its range."""
    if trial.suggest_categorical("classifier", ["RandomForest", "SVC"]) == "SVC":
        return abs(math.log10(trial.suggest_float("svc_c", 1e-16, 1e4, log=True))) / 10
    return 0.3 + abs(trial.suggest_int("rf_max_depth", 2, 32, log=True) - 12) / 100


@pytest.fixture(scope="module")
def branching():
    sampler = LLMGuidedSampler(model=f"local:{DEFAULT_MODEL}", on_error="raise", seed=0)
    return run(sampler, learners, 8)


def test_a_new_branch_opens_with_the_models_value_and_not_the_centre(branching):
    first = next(trial for trial in branching.trials if "svc_c" in trial.params)
    assert first.value < 0.3
    assert f"svc_c={first.params['svc_c']}" in first.user_attrs["llm:rationale"]
    assert "svc_c=" in get_calls(first)[-1].prompt


def test_a_rationale_cites_only_its_own_trials_values(branching):
    n_cited = 0
    for trial in branching.trials:
        for name, value in re.findall(
            r"(\w+)=(\S+)[,.](?: |$)", trial.user_attrs["llm:rationale"]
        ):
            own = trial.params[name]
            assert own == (value if isinstance(own, str) else pytest.approx(float(value)))
            n_cited += 1
    assert n_cited > 1


def test_a_spent_budget_keeps_the_model_from_a_new_branch():
    study = run(LLMGuidedSampler(budget=Budget(calls=0), seed=0), learners, 6)
    assert any("svc_c" in trial.params for trial in study.trials)
    assert not any(get_calls(trial) for trial in study.trials)


def test_names_that_mean_nothing_are_left_to_the_numeric_search(sampler_class):
    def anonymous(trial):
        return sum((trial.suggest_float(name, -5, 5) - 1) ** 2 for name in ("x0", "x1"))

    study = run(sampler_class(on_error="raise", seed=0), anonymous, 6)
    assert set(column(study, "source")) == {"numeric"}


def test_the_first_guess_takes_a_value_that_the_task_states():
    sampler = LLMGuidedSampler(task="The learning rate is probably near 2e-2", seed=0)
    study = run(sampler, lambda trial: trial.suggest_float("lr", 1e-6, 1, log=True), 2)
    assert study.trials[1].params == {"lr": 0.02}

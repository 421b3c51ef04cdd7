"""No study silently goes without its model, unless the user wants none."""

import os
import signal
import subprocess
import sys

import optuna
import pytest

from optuna_llm import Budget
from optuna_llm import LLMGuidedSampler
from optuna_llm import OptunaLLMWarning
from optuna_llm import get_calls
from tests.fakes import Script
from tests.fakes import bowl
from tests.fakes import column
from tests.fakes import line
from tests.fakes import run

KILLED_IN_ITS_FIRST_CALL = """
import os, signal, sys, optuna, optuna_llm
sampler = optuna_llm.LLMGuidedSampler(model=lambda *_: os.kill(os.getpid(), signal.SIGKILL))
study = optuna.create_study(sampler=sampler, storage=sys.argv[1], study_name="killed")
study.optimize(lambda trial: trial.suggest_float("x", 0, 100), n_trials=5)
"""


@pytest.fixture
def resume(sqlite):
    if os.name != "posix":
        pytest.skip("needs SIGKILL")
    process = subprocess.run([sys.executable, "-c", KILLED_IN_ITS_FIRST_CALL, sqlite])
    assert process.returncode == -signal.SIGKILL
    options = {"storage": sqlite, "study_name": "killed", "load_if_exists": True}
    return lambda sampler: run(sampler, line, 4, **options)


def test_a_study_resumed_after_a_kill_in_mid_call_asks_again(resume):
    assert "model" in column(resume(LLMGuidedSampler(model=Script())), "source")


def test_a_budget_spent_on_the_killed_call_is_warned_of(resume):
    with pytest.warns(OptunaLLMWarning, match="never came back, in trial 1"):
        resume(LLMGuidedSampler(model=Script(), budget=Budget(calls=1)))


@pytest.mark.parametrize("budget", [Budget(calls=2), None])
def test_added_trials_bring_no_spending_and_no_plateau_along(sampler_class, budget, sqlite):
    old = run(sampler_class(model=Script(), seed=0), bowl, 25)
    new = optuna.create_study(storage=sqlite)
    new.add_trials(old.trials)
    new.sampler = sampler_class(model=(model := Script()), budget=budget, seed=1)
    new.optimize(bowl, n_trials=1)
    assert model.prompts


def test_a_copied_study_keeps_its_spending(sqlite):
    storage, budget = optuna.storages.InMemoryStorage(), Budget(calls=1)
    run(LLMGuidedSampler(model=Script(), budget=budget), bowl, 3, storage=storage, study_name="a")
    optuna.copy_study(from_study_name="a", from_storage=storage, to_storage=sqlite)
    sampler = LLMGuidedSampler(model=(model := Script()), budget=budget)
    run(sampler, lambda t: bowl(t) * 0, 25, storage=sqlite, study_name="a", load_if_exists=True)
    assert not model.prompts


@pytest.mark.filterwarnings("error")
def test_model_none_is_the_numeric_search_alone(sampler_class, monkeypatch, tmp_path):
    monkeypatch.setenv("OPTUNA_LLM_CACHE", str(tmp_path))
    study = run(sampler_class(model="none", seed=0), bowl, 6)
    assert set(column(study, "source")) == {"numeric"}
    assert not any(map(get_calls, study.trials))
    assert not list(tmp_path.iterdir())

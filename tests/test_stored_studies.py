"""A study stored by a released version must keep opening. Never regenerate the fixtures."""

from pathlib import Path
import pickle
import shutil

import optuna
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend
import pytest

from optuna_llm import Budget
from optuna_llm import LLMAnnealingSampler
from optuna_llm import LLMGreedySampler
from optuna_llm import LLMGuidedSampler
from optuna_llm import get_calls
from tests.fakes import Script
from tests.fakes import column
from tests.fakes import line
from tests.fakes import run

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture
def load(tmp_path):
    path = shutil.copy(FIXTURES / "format-1.log", tmp_path)
    storage = JournalStorage(JournalFileBackend(path))
    return lambda name, sampler: optuna.load_study(
        study_name=name, storage=storage, sampler=sampler
    )


def test_calls_are_whole(load):
    rejected, used = get_calls(load("guided", None).trials[1])
    assert (rejected.reply, rejected.error) == ("No.", "it holds 0 JSON objects instead of one")
    assert "Task: A line." in used.prompt
    assert '"x": 20' in used.reply


def test_guided_runs_the_advice_it_had_in_reserve(load):
    study = load("guided", LLMGuidedSampler(model=(model := Script()), seed=0))
    study.optimize(line, n_trials=4)
    assert {30, 40} < {trial.value for trial in study.trials}
    assert not model.prompts


def test_annealing_goes_on_from_its_tolerated_incumbent_and_temperature(load):
    study = load(
        "annealing", LLMAnnealingSampler(model=(model := Script()), initial_temperature=1e6)
    )
    study.optimize(line, n_trials=1)
    assert "Incumbent: trial 2, 70" in model.prompts[0]
    assert column(study, "temperature")[-1] == pytest.approx(4.9e5)


def test_past_calls_count_against_the_budget(load):
    study = load("annealing", LLMGreedySampler(model=Script(), budget=Budget(calls=3)))
    study.optimize(line, n_trials=2)
    assert column(study, "source")[-2:] == ["model", "numeric"]


def test_a_newer_format_is_refused(load):
    study = load("guided", LLMGuidedSampler(model=Script()))
    future = {"llm:call:0": {"format": 2, "trial": 2}}
    study.add_trial(optuna.create_trial(value=0, system_attrs=future))
    with pytest.raises(ValueError, match="newer optuna-llm"):
        study.optimize(line, n_trials=1)


def test_the_sampler_in_a_pickled_study_goes_on():
    """Pickling is how a study in memory is saved."""
    for sampler in pickle.loads((FIXTURES / "samplers-0.1.0.pickle").read_bytes()):
        study = run(sampler, line, 5)
        assert any(get_calls(trial) for trial in study.trials)
        assert "fallback" not in column(study, "source")

"""A study stored by a released version must keep opening. Never regenerate the fixtures."""

from dataclasses import fields
from pathlib import Path
import pickle
import shutil

import optuna
from optuna.distributions import FloatDistribution
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend
import pytest

from optuna_llm import Budget
from optuna_llm import LLMAcquisitionSampler
from optuna_llm import LLMAnnealingSampler
from optuna_llm import LLMGreedySampler
from optuna_llm import LLMGuidedSampler
from optuna_llm import OPROLiteSampler
from optuna_llm import get_calls
from tests.fakes import Script
from tests.fakes import column
from tests.fakes import line
from tests.fakes import random_model
from tests.fakes import run
from tests.provider import Answer
from tests.provider import Provider

FIXTURES = Path(__file__).parent / "fixtures"
PORT = 28613  # of the server that the pickled hosted models were run on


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
    study = load("guided", LLMGuidedSampler(model=(model := Script()), budget=Budget(calls=2)))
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
    future = {"llm:call:0": {"format": 99, "trial": 2}}
    study.add_trial(optuna.create_trial(value=0, system_attrs=future))
    with pytest.raises(ValueError, match="newer optuna-llm"):
        study.optimize(line, n_trials=1)


def test_the_sampler_in_a_pickled_study_goes_on():
    """Pickling is how a study in memory is saved."""
    for sampler in pickle.loads((FIXTURES / "samplers-0.1.0.pickle").read_bytes()):
        study = run(sampler, line, 5)
        assert any(get_calls(trial) for trial in study.trials)
        assert "fallback" not in column(study, "source")


class Tagged(LLMGreedySampler):
    """A user's subclass, which the pickled studies name."""

    def __init__(self, tag, **options):
        super().__init__(**options)
        self._tag = tag


def pickled_study(name):
    pytest.importorskip("optuna", minversion="5.1")  # which wrote these studies
    return pickle.loads((FIXTURES / "studies-0.1.0.pickle").read_bytes())[name]


def arguments(sampler):
    return {field.name: getattr(sampler, field.name) for field in fields(sampler)}


@pytest.mark.filterwarnings("ignore:.*adopts none")  # A random model follows no advisor.
@pytest.mark.parametrize(
    ("name", "cls", "options"),
    [
        (
            "guided",
            LLMGuidedSampler,
            {
                "task": "A line.",
                "timeout": 30,
                "diagnostics": ["loss"],
                "on_error": "raise",
                "search_space": {"x": FloatDistribution(0, 100)},
                "budget": Budget(calls=9, tokens=90000),
            },
        ),
        (
            "greedy",
            LLMGreedySampler,
            {"directives": ["Up.", "Down."], "advisor": random_model, "on_plateau": "stop"},
        ),
        (
            "annealing",
            LLMAnnealingSampler,
            {"initial_temperature": 2.0, "cooling_rate": 0.5, "n_rounds": 7},
        ),
        ("opro", OPROLiteSampler, {"n_rounds": 6}),
        (
            "acquisition",
            LLMAcquisitionSampler,
            {"criteria": ["diversity"], "single_agent": True, "numeric_candidates": False},
        ),
        ("subclass", Tagged, {"tag": "mine"}),
    ],
)
def test_a_pickled_study_keeps_its_arguments_and_goes_on(name, cls, options):
    study = pickled_study(name)
    assert type(study.sampler) is cls
    assert arguments(study.sampler) == arguments(cls(model=random_model, seed=1, **options))
    assert getattr(study.sampler, "_tag", None) == options.get("tag")
    n_old = len(study.trials)
    study.optimize(line, n_trials=4)
    assert any(get_calls(t) or t.user_attrs["llm:source"] == "model" for t in study.trials[n_old:])


@pytest.mark.parametrize("name", ["named", "advised", "chat"])
def test_a_pickled_study_goes_on_with_its_hosted_model(name, monkeypatch):
    monkeypatch.setenv("OPTUNA_LLM_API_KEY", "open.sesame")
    monkeypatch.setenv("OPENAI_API_KEY", "open.sesame")
    study = pickle.loads(pickle.dumps(pickled_study(name)))
    with Provider(PORT) as provider:
        provider.key = "open.sesame"
        provider.usually = lambda request: Answer('{"x": 1}')
        study.optimize(line, n_trials=1)
    assert column(study, "source")[-1] == "model"
    models = [request.body["model"] for request in provider.requests]
    assert ("llama3:8b" in models) == (name == "advised")
    assert (provider.requests[0].body.get("stop") == ["END"]) == (name == "chat")


def test_a_pickled_study_keeps_the_embedded_model_and_not_its_senders_cache(monkeypatch):
    monkeypatch.setenv("OPTUNA_LLM_MODEL", "anthropic:another")
    study = pickled_study("default")
    assert study.sampler.model == "local:HuggingFaceTB/SmolLM2-1.7B-Instruct"  # its default then
    assert b"/home/sender" not in pickle.dumps(study)


@pytest.mark.slow
def test_a_pickled_study_goes_on_with_the_embedded_model():
    study = pickled_study("default")
    study.optimize(line, n_trials=3)
    assert any(call.reply for trial in study.trials for call in get_calls(trial))
    assert "fallback" not in column(study, "source")

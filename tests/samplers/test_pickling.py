"""Pickles and copies of samplers. Those of hosted models are in tests/llm/test_providers.py."""

import copy
from dataclasses import dataclass
import pickle
import threading

from optuna.distributions import FloatDistribution
import pytest
from sklearn.base import clone

from optuna_llm import Budget
from optuna_llm import LLMGreedySampler
from optuna_llm import LLMGuidedSampler
from optuna_llm import ModelSetupError
from tests.fakes import bowl
from tests.fakes import line
from tests.fakes import random_model
from tests.fakes import run

KEY = "open.sesame.forty.thieves"


class Plain(LLMGreedySampler):
    def __init__(self, tag, **options):
        self.options = options
        super().__init__(**{"model": self.reply} | options)
        self._tag = tag
        self.lock = threading.Lock()

    def __getstate__(self):
        return {name: value for name, value in vars(self).items() if name != "lock"}

    def __setstate__(self, state):
        super().__setstate__(state)
        self.lock = threading.Lock()

    def reply(self, prompt, schema):
        return random_model(prompt, schema)


@dataclass(kw_only=True, eq=False)
class Declared(LLMGuidedSampler):
    tag: str

    def __post_init__(self):
        self.task = f"Tune {self.tag}. {self.task}"
        super().__post_init__()
        self.seen = []


def reloaded(sampler):
    return pickle.loads(pickle.dumps(sampler))


def params(sampler):
    return [trial.params for trial in run(sampler, bowl, 4).trials]


COPIES = [reloaded, copy.copy, copy.deepcopy, lambda sampler: clone(sampler, safe=False)]


def test_copies_make_the_same_choices_also_without_a_seed(sampler_class):
    sampler = sampler_class(model=random_model, budget=Budget(calls=2))
    expected = params(sampler)
    assert [params(make(sampler)) for make in COPIES] == [expected] * len(COPIES)


def test_a_pickle_names_no_inner_module(sampler_class):
    space = {"x": FloatDistribution(0, 100)}
    sampler = sampler_class(model=random_model, budget=Budget(calls=2), search_space=space)
    run(sampler, line, 2)
    assert b"optuna_llm." not in pickle.dumps(sampler)


@pytest.mark.filterwarnings("ignore:.*adopts none")  # A random model follows no advisor.
@pytest.mark.parametrize("make", COPIES)
def test_a_subclass_keeps_what_it_added(make):
    plain = Plain("mine", advisor=random_model)
    assert params(make(plain)) == params(plain)
    assert make(plain)._tag == "mine"
    assert make(plain).lock is not plain.lock
    assert b"optuna_llm." not in pickle.dumps(plain)

    declared = Declared(tag="a tree", task="Be quick.", model=random_model)
    declared.seen.append(1)
    twin = make(declared)
    assert (twin.tag, twin.task, twin.seen) == ("a tree", "Tune a tree. Be quick.", [1])


def test_a_key_that_a_subclass_kept_is_left_out():
    assert KEY.encode() not in pickle.dumps(Plain(KEY, model="openai:any", api_key=KEY))


def test_an_argument_that_a_pickle_lacks_takes_its_default():
    sampler = LLMGreedySampler(model=random_model, on_plateau="stop")
    del sampler.on_plateau
    assert reloaded(sampler).on_plateau == "continue"


def test_the_embedded_model_is_kept_and_the_cache_is_the_workers_own(monkeypatch, tmp_path):
    monkeypatch.setenv("OPTUNA_LLM_CACHE", str(tmp_path / "senders-cache"))
    pickled = pickle.dumps(sampler := LLMGuidedSampler())
    assert b"senders-cache" not in pickled
    monkeypatch.setenv("OPTUNA_LLM_MODEL", "anthropic:another")
    assert pickle.loads(pickled).model == sampler.model


def test_a_study_opens_without_its_model_file_and_says_so_when_it_goes_on(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.gguf").touch()
    pickled = pickle.dumps(run(LLMGreedySampler(model="local:own.gguf"), line, 1))
    (tmp_path / "own.gguf").unlink()
    study = pickle.loads(pickled)
    assert study.sampler.model == f"local:{tmp_path.resolve() / 'own.gguf'}"
    with pytest.raises(ModelSetupError, match="no model file"):
        study.optimize(line, n_trials=1)

"""What a sampler remembers between trials, to save time, changes none of its choices."""

import copy
import pickle

import optuna
import pytest
import threadpoolctl

from optuna_llm import LLMGuidedSampler
from optuna_llm.numeric import gaussian_process
from tests.fakes import bowl
from tests.fakes import random_model
from tests.fakes import run

pytestmark = pytest.mark.filterwarnings("ignore:Trial .* falls back", "ignore:The value nan")


def shifting(trial):
    """Opens branches, fails, and has a range edited on the way."""
    value = sum(trial.suggest_float(f"x{i}", 0, 1) for i in range(trial.suggest_int("n", 1, 3)))
    value += abs(trial.suggest_float("y", 0, 1 if trial.number < 10 else 5) - 3)
    return float("nan") if trial.number % 7 == 5 else value


def choices(study):
    return [(trial.params, trial.user_attrs) for trial in study.trials]


@pytest.mark.parametrize("on_disk", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_sampler_that_remembers_chooses_as_new_ones_do(sampler_class, on_disk, sqlite):
    def play(forgets):
        sampler = sampler_class(model=random_model, seed=0)
        study = optuna.create_study(sampler=sampler, storage=sqlite if on_disk else None)
        for _ in range(8):
            study.sampler = copy.deepcopy(sampler) if forgets else sampler
            trials = [study.ask(), study.ask()]
            results = [(trial, shifting(trial)) for trial in trials]
            for trial, value in reversed(results):  # The later trial finishes first.
                study.tell(trial, value)
                study.sampler = copy.deepcopy(sampler) if forgets else sampler
        return choices(study)

    assert play(forgets=False) == play(forgets=True)


def test_a_deleted_study_is_forgotten_although_its_id_comes_back(sampler_class, sqlite):
    storage, sampler = (
        optuna.storages.get_storage(sqlite),
        sampler_class(model=random_model, seed=0),
    )
    run(sampler, bowl, 6, storage=storage, study_name="a", direction="maximize")
    optuna.delete_study(study_name="a", storage=storage)
    again = run(sampler, bowl, 8, storage=storage, study_name="a")
    assert choices(again) == choices(run(sampler_class(model=random_model, seed=0), bowl, 8))


def test_a_pickle_holds_no_trials():
    sampler = LLMGuidedSampler(model=random_model, seed=0)
    before = pickle.dumps(sampler)
    run(sampler, bowl, 10)
    assert pickle.dumps(sampler) == before


def test_only_the_search_is_held_to_one_blas_thread(monkeypatch):
    def blas_threads():
        pools = threadpoolctl.threadpool_info()
        return {pool["num_threads"] for pool in pools if pool["user_api"] == "blas"}

    def spy(*arguments):
        seen.update(blas_threads())
        return surprise(*arguments)

    seen, surprise = set(), gaussian_process._negative_log_likelihood
    run(LLMGuidedSampler(model=random_model), bowl, 5)  # loads SciPy's BLAS
    monkeypatch.setattr(gaussian_process, "_negative_log_likelihood", spy)
    with threadpoolctl.threadpool_limits(2, "blas"):
        run(LLMGuidedSampler(model=random_model), bowl, 6)
        assert (seen, blas_threads()) == ({1}, {2})


def test_objectives_in_other_threads_keep_their_blas_threads(monkeypatch):
    limits = []
    monkeypatch.setattr(
        threadpoolctl.ThreadpoolController, "limit", lambda *_, **kw: limits.append(kw)
    )
    study = run(LLMGuidedSampler(model=random_model), bowl, 12, n_jobs=3)
    assert "numeric" in [trial.user_attrs["llm:source"] for trial in study.trials[5:]]
    assert limits == []

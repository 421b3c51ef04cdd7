import math
import random

import numpy as np
import optuna
import pytest

pytestmark = pytest.mark.slow


def smac_study(seed=0, **options):
    from optuna_llm.comparison.smac_sampler import SMACSampler

    return optuna.create_study(sampler=SMACSampler(seed=seed), **options)


def slope(trial):
    return trial.suggest_float("x", 0, 1) + trial.suggest_float("y", 0, 1)


@pytest.mark.parametrize("direction", ["minimize", "maximize"])
def test_the_search_follows_the_direction(direction):
    study = smac_study(direction=direction)
    study.optimize(slope, 24)
    late = np.median([trial.value for trial in study.trials[10:]])
    assert late < 0.7 if direction == "minimize" else late > 1.3


def test_log_scales_are_kept():
    def objective(trial):
        rate = trial.suggest_float("rate", 1e-8, 1, log=True)
        return rate + trial.suggest_int("width", 1, 10**6, log=True)

    study = smac_study()
    study.optimize(objective, 10)
    assert np.median([trial.params["rate"] for trial in study.trials]) < 0.01
    assert np.median([trial.params["width"] for trial in study.trials]) < 30_000


def test_steps_conditions_failures_and_new_bounds():
    def objective(trial):
        step = trial.suggest_float("step", 0.1, 0.9, step=0.2)
        size = trial.suggest_int("size", 10, 100 if trial.number < 11 else 50, step=10)
        if trial.suggest_categorical("kind", [None, "tree", 2.5]) == "tree":
            return step + trial.suggest_int("depth", 1, 8)
        if trial.number % 3 == 0:
            raise optuna.TrialPruned
        return math.nan if size > 70 else step + size

    study = smac_study()
    study.optimize(objective, 13)
    trial = study.ask()
    space = study.sampler.infer_relative_search_space(study, study.trials[-1])
    proposal = study.sampler.sample_relative(study, study.trials[trial.number], space)
    assert set(proposal) == {"step", "size", "kind", "depth"}
    assert proposal["step"] in (0.1, 0.3, 0.5, 0.7, 0.9)
    assert proposal["size"] in (10, 20, 30, 40, 50)
    assert {trial.state.name for trial in study.trials} >= {"FAIL", "PRUNED"}


def test_a_small_space_can_run_out():
    study = smac_study()
    study.optimize(lambda trial: trial.suggest_int("n", 0, 2), 12)
    assert {trial.value for trial in study.trials} == {0, 1, 2}


def test_a_resumed_study_goes_on_as_an_unbroken_one():
    unbroken = smac_study()
    unbroken.optimize(slope, 12)
    options = {"storage": optuna.storages.InMemoryStorage(), "study_name": "resumed"}
    for _ in range(2):
        resumed = smac_study(load_if_exists=True, **options)
        resumed.optimize(slope, 6)
    assert [t.params for t in resumed.trials] == [t.params for t in unbroken.trials]


def test_no_file_is_left_and_no_global_seed_is_touched(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = smac_study()
    before = random.getstate(), repr(np.random.get_state())
    study.optimize(slope, 12)
    assert (random.getstate(), repr(np.random.get_state())) == before
    assert not list(tmp_path.iterdir())

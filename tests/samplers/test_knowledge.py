"""Priors, earlier studies and costs: they must help when right, and say so when they misfit."""

import math
import pickle
from statistics import median
import time
import warnings

import numpy as np
import optuna
from optuna.samplers import RandomSampler
import pytest

from optuna_llm import LLMGreedySampler
from optuna_llm import LLMGuidedSampler
from optuna_llm import OptunaLLMWarning
from tests.fakes import Script
from tests.fakes import bowl
from tests.fakes import column
from tests.fakes import line
from tests.fakes import run

pytestmark = pytest.mark.filterwarnings("error::optuna_llm.OptunaLLMWarning")

GOALS = (0.15, 0.8, 0.3, 0.9, 0.7, 0.2)


def six(trial):
    return sum((trial.suggest_float(f"p{i}", 0, 1) - goal) ** 2 for i, goal in enumerate(GOALS))


def typical_best(n_trials, objective=six, **options):
    samplers = (LLMGuidedSampler(model="none", seed=seed, **options) for seed in range(5))
    return median(run(sampler, objective, n_trials).best_value for sampler in samplers)


@pytest.mark.parametrize("declared", [False, True])
def test_the_first_trial_uses_the_priors_and_the_model_is_told(sampler_class, declared):
    space = run(RandomSampler(), bowl, 1).trials[0].distributions if declared else None
    priors = {"rate": "3e-4", "depth": [8, 4], "kind": "c"}  # as YAML gives them
    sampler = sampler_class(model=(model := Script()), priors=priors, search_space=space)
    study = run(sampler, bowl, 4)
    assert study.trials[0].params == {"rate": 3e-4, "depth": 6, "kind": "c"}
    assert column(study, "source")[0] == "user"
    assert any("from 1 to 12; the user expects 4 to 8" in prompt for prompt in model.prompts)


@pytest.mark.filterwarnings("ignore:Choices for a categorical")
@pytest.mark.parametrize(
    ("choices", "prior", "first"),
    [
        ([[64], [64, 128], [128, 64]], [128, 64], [128, 64]),
        ([(64,), (64, 128), (128, 64)], [128, 64], (128, 64)),
        ([(32, 32), (64,)], (64,), (64,)),
        (["1e-2", "1e-3"], "1e-3", "1e-3"),
        (list(2 ** np.arange(4, 9)), np.array([64, 256]), 128),
    ],
)
def test_a_prior_may_be_any_choice(choices, prior, first):
    def objective(trial):
        return len(repr(trial.suggest_categorical("size", choices))) + line(trial)

    study = run(LLMGuidedSampler(model="none", priors={"size": prior}), objective, 6)
    assert study.trials[0].params["size"] == first


def test_a_complaint_comes_once_and_holds_no_secret():
    def objective(trial):
        with warnings.catch_warnings():  # as scikit-learn does
            return len(trial.suggest_categorical("db_password", ["swordfish9", "b"])) + line(trial)

    sampler = LLMGuidedSampler(model="none", priors={"db_password": "sword", "x1": 3})
    with pytest.warns(OptunaLLMWarning) as caught:
        run(sampler, objective, 6)
    assert [str(warning.message) for warning in caught] == [
        "priors['db_password'] is not one of the choices, and is ignored."
    ]


def test_a_prior_waits_for_its_branch():
    def objective(trial):
        return line(trial) if trial.suggest_categorical("kind", ["flat", "line"]) == "line" else 99

    study = run(LLMGuidedSampler(model="none", priors={"x": 7}, seed=0), objective, 3)
    assert study.trials[1].params == {"kind": "line", "x": 7}


def test_a_right_prior_helps_and_a_wrong_one_is_outgrown():
    right = {f"p{i}": goal + 0.05 for i, goal in enumerate(GOALS[:3])}
    wrong = {f"p{i}": (goal + 0.5) % 1 for i, goal in enumerate(GOALS[:3])}
    assert typical_best(10, priors=right) < typical_best(10) * 0.7
    assert typical_best(35, priors=wrong) < 0.03


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"rate": 5}, r"priors\['rate'\] is 5, outside the range from 1e-05 to 1.0.*nearest, 1.0"),
        ({"rate": (-1, 0.1)}, "outside the range"),
        ({"depth": "deep"}, r"priors\['depth'\] must be a number"),
        ({"depth": (1, 2, 3)}, "must be a number or a pair"),
        ({"kind": ["a", "b"]}, "is not one of the choices"),
        ({"kind": "cc"}, r"priors\['kind'\] is not one of the choices.*nearest is 'c'"),
        ({"dept": 3}, "'dept', which was never suggested. The nearest is 'depth'"),
        ({"lr": 3}, "'lr', which was never suggested. The nearest is 'rate'"),
    ],
)
def test_a_prior_that_does_not_fit_is_named_with_the_nearest_match(priors, message):
    with pytest.warns(OptunaLLMWarning, match=message):
        study = run(LLMGuidedSampler(model="none", priors=priors), bowl, 10)
    assert all(trial.value is not None for trial in study.trials)


@pytest.mark.parametrize(
    "options",
    [
        {"priors": [("x", 1)]},
        {"source_studies": ["old"]},
        {"source_studies": [optuna.create_study()]},
        {"cost": 5},
    ],
)
def test_a_malformed_argument_is_refused_at_once(options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        LLMGuidedSampler(model="none", **options)


def earlier(objective, **options):
    return run(optuna.samplers.TPESampler(seed=0), objective, 50, **options)


def test_an_earlier_study_helps_on_another_scale_direction_and_space(sqlite):
    def last_week(trial):
        return 1000 - 50 * six(trial) + trial.suggest_int("since_removed", 0, 1)

    old = earlier(last_week, direction="maximize", storage=sqlite, study_name="old")
    before = repr(old.trials)
    assert typical_best(8, source_studies=[old]) < typical_best(8) / 2
    assert repr(old.trials) == before

    by_name = [{"study_name": "old", "storage": sqlite}]
    sampler = pickle.loads(pickle.dumps(LLMGuidedSampler(model="none", source_studies=by_name)))
    study = run(sampler, six, 1)
    assert study.best_params == pytest.approx({n: old.best_params[n] for n in study.best_params})
    assert len(study.trials) == 1


def test_a_misleading_study_is_outgrown():
    assert typical_best(35, source_studies=[earlier(six, direction="maximize")]) < 0.03


def test_the_model_sees_only_an_earlier_studys_shared_parameters():
    def last_week(trial):
        trial.set_user_attr("test_accuracy", 0.987654)
        trial.suggest_categorical("kind", ["postgresql://me:hunter2@db/x"])
        return 123456 + trial.suggest_int("depth", 1, 30)

    sampler = LLMGreedySampler(model=(model := Script()), source_studies=[earlier(last_week)])
    run(sampler, bowl, 2)
    assert 'related data\n- Study 1: {"depth": 1}' in model.prompts[0]
    assert not any(secret in model.prompts[0] for secret in ("9876", "hunter2", "12345"))


def test_an_earlier_study_brings_no_secret_into_a_pickle_and_no_value_onto_a_bound():
    def last_week(trial):
        trial.suggest_categorical("hf_token", ["hunter2hunter2"])
        return -trial.suggest_float("x", 0, 200)

    pickled = pickle.dumps(LLMGuidedSampler(model="none", source_studies=[earlier(last_week)]))
    assert b"hunter2" not in pickled
    assert 99 < run(pickle.loads(pickled), line, 1).best_value < 100


def test_a_study_of_other_parameters_is_named():
    with pytest.warns(OptunaLLMWarning, match=r"source_studies\[0\] shares no parameter"):
        run(LLMGuidedSampler(model="none", source_studies=[earlier(line)]), bowl, 5)


def priced(trial):
    """The size matters little to the score, and a hundredfold to the cost."""
    size = trial.suggest_float("size", 1, 100, log=True)
    trial.set_user_attr("gpu_hours", size)
    return six(trial) - math.log(size) / 200


def test_with_a_cost_the_same_trials_cost_far_less(sampler_class):
    def spent(**options):
        studies = [run(sampler_class(model="none", seed=s, **options), priced, 15) for s in (0, 1)]
        return sum(trial.params["size"] for study in studies for trial in study.trials)

    assert spent(cost="gpu_hours") < spent() / 2


def test_the_model_is_told_what_trials_cost():
    run(LLMGuidedSampler(model=(model := Script()), cost="gpu_hours"), priced, 2)
    assert 'The budget is in "gpu_hours"' in model.prompts[0]
    assert " at a cost of 10|" in model.prompts[0]


def test_a_duration_leaves_out_the_wait_for_the_model():
    def slow_model(prompt, schema):
        time.sleep(0.05)
        return script(prompt, schema)

    script = Script()
    study = run(LLMGreedySampler(model=slow_model, cost="duration"), line, 3)
    waited = study.trials[1].system_attrs["llm:record"]["seconds_deciding"]
    assert waited >= 0.05
    assert f"cost of {study.trials[1].duration.total_seconds() - waited:.2g}|" in script.prompts[1]


@pytest.mark.parametrize(
    ("attrs", "message"),
    [({"gpu_hours": 1}, "does not set it.*nearest is 'gpu_hours'"), ({"hours": -2}, "has -2")],
)
def test_a_missing_or_negative_cost_is_named(attrs, message):
    def objective(trial):
        for name, value in attrs.items():
            trial.set_user_attr(name, value)
        return line(trial)

    with pytest.warns(OptunaLLMWarning, match=message):
        assert run(LLMGuidedSampler(model="none", cost="hours"), objective, 8).best_value < 20

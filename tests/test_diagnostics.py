"""Storing curves and errors on a trial."""

import math
from types import SimpleNamespace

import numpy as np
import optuna
from optuna.trial import TrialState
import pytest
from sklearn.datasets import load_breast_cancer

from optuna_llm import LLMGreedySampler
from optuna_llm import OptunaLLMWarning
from optuna_llm import report_curves
from tests.fakes import Script
from tests.fakes import column
from tests.fakes import line
from tests.fakes import run


def curves_of(log, **options):
    trial = optuna.create_study().ask()
    report_curves(trial, log, **options)
    return trial.user_attrs


@pytest.mark.parametrize("wrap", [dict, lambda log: SimpleNamespace(history=log)])
def test_a_dict_of_curves_is_stored_as_json(wrap, sqlite):
    log = {"loss": np.array([1, 0.5], np.float32), "val_loss": [np.float32(2), 1]}
    study = run(None, lambda t: report_curves(t, wrap(log)) or 0, 1, storage=sqlite)
    assert study.trials[0].user_attrs == {"loss": [1, 0.5], "val_loss": [2, 1]}


def test_a_numbered_set_that_may_be_the_test_set_is_left_out():
    log = {"training": {"l2": [1]}, "valid_1": {"l2": [2]}, "valid_2": {"l2": [3]}}
    with pytest.warns(OptunaLLMWarning, match="left out valid_2.*sets="):
        assert curves_of(log) == {"training_l2": [1], "valid_1_l2": [2]}


def test_a_set_named_test_is_stored_and_stays_behind_the_barrier():
    log = {f"validation_{i}": {"auc": [score]} for i, score in enumerate([0.25, 0.5, 0.75])}

    def objective(trial):
        report_curves(trial, log, sets=["train", "eval", "test"])
        return line(trial)

    with pytest.warns(OptunaLLMWarning, match="test_auc"):
        study = run(LLMGreedySampler(model=(model := Script())), objective, 2)
    assert study.trials[0].user_attrs["test_auc"] == [0.75]
    assert "eval_auc: [0.5]" in model.prompts[0]
    assert "0.75" not in model.prompts[0]


@pytest.mark.parametrize(
    ("log", "sets", "message"),
    [
        ([1, 2], None, "Got a list"),
        ({}, None, "eval_set="),
        ({"loss": [1]}, ["train"], "no sets to name"),
        ({"a": {"loss": [1]}, "b": {"loss": [1]}}, ["train"], "a name for each"),
    ],
)
def test_a_log_that_cannot_be_read_is_refused(log, sets, message):
    with pytest.raises((TypeError, ValueError), match=message):
        curves_of(log, sets=sets)


@pytest.mark.slow
def test_the_logs_of_xgboost_and_lightgbm_are_read():
    import lightgbm as lgb
    import xgboost as xgb

    X, y = load_breast_cancer(return_X_y=True)
    pair, sets = [(X, y), (X[:99], y[:99])], ["train", "val"]
    model = xgb.XGBClassifier(n_estimators=3, n_jobs=1).fit(X, y, eval_set=pair, verbose=False)
    log = model.evals_result()
    assert curves_of(model, sets=sets) == curves_of(log, sets=sets)
    assert curves_of(model, sets=sets)["val_logloss"] == log["validation_1"]["logloss"]
    folds = curves_of(xgb.cv({"nthread": 1}, xgb.DMatrix(X, y), 3))
    assert len(folds["validation-rmse-mean"]) == 3
    with pytest.raises(ValueError, match="eval_set="):
        curves_of(xgb.XGBClassifier(n_estimators=1, n_jobs=1).fit(X, y))

    quiet = {"verbose": -1, "n_jobs": 1}
    model = lgb.LGBMClassifier(n_estimators=3, **quiet).fit(X, y, eval_set=pair)
    assert list(curves_of(model)) == ["training_binary_logloss", "valid_1_binary_logloss"]
    folds = curves_of(lgb.cv({**quiet, "objective": "binary"}, lgb.Dataset(X, y), 3))
    assert len(folds["valid binary_logloss-mean"]) == 3


@pytest.mark.parametrize(
    ("outcome", "expected"),
    [
        (MemoryError("at batch\n512"), "MemoryError: at batch 512"),
        (MemoryError(), "MemoryError"),
        (OSError("no postgresql://me:pw@db"), "OSError: no postgresql://[redacted]@db"),
        (optuna.TrialPruned("diverged"), "TrialPruned: diverged"),
        (optuna.TrialPruned(), None),
        (math.nan, "The value nan is not acceptable"),
        (1.0, None),
    ],
    ids=repr,
)
def test_why_a_trial_ended_is_stored_with_no_code_of_the_users(outcome, expected, sqlite):
    def objective(trial):
        line(trial)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    model = Script()
    try:
        raise KeyError("no business of the study's")
    except KeyError:
        study = run(LLMGreedySampler(model=model), objective, 2, catch=Exception, storage=sqlite)
    assert column(study, "error") == [expected] * 2
    assert (f"error: {expected}" in model.prompts[0]) == bool(expected)


def test_each_thread_stores_its_own_error(sampler_class):
    def objective(trial):
        line(trial)
        raise ValueError(trial.number)

    study = run(sampler_class(model=Script()), objective, 6, n_jobs=3, catch=ValueError)
    assert column(study, "error") == [f"ValueError: {number}" for number in range(6)]


def test_an_error_is_stored_under_ask_and_tell():
    study = optuna.create_study(sampler=LLMGreedySampler(model=Script()))
    trial = study.ask()
    try:
        line(trial) / 0
    except ZeroDivisionError:
        study.tell(trial, state=TrialState.FAIL)
    study.tell(study.ask(), state=TrialState.FAIL)
    first, second = column(study, "error")
    assert first.startswith("ZeroDivisionError: ")
    assert second is None

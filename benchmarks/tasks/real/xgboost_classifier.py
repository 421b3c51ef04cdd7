"""XGBoost, with the ranges of Optuna's example."""

from typing import Any

import numpy as np
from optuna import Trial
from optuna import TrialPruned
import xgboost as xgb

from benchmarks.tasks.real.datasets import Data

DESCRIPTION = "XGBoost on tabular binary classification; validation log loss"
DEFAULTS = {
    "booster": "gbtree",
    "n_estimators": 100,
    "eta": 0.3,
    "lambda": 1.0,
    "alpha": 1e-8,
    "max_depth": 6,
    "min_child_weight": 1.0,
    "gamma": 1e-8,
    "subsample": 1.0,
    "colsample_bytree": 1.0,
}


def objective(trial: Trial, data: Data) -> float:
    params: dict[str, Any] = {
        "booster": trial.suggest_categorical("booster", ["gbtree", "gblinear"]),
        "eta": trial.suggest_float("eta", 1e-8, 1.0, log=True),
        "lambda": trial.suggest_float("lambda", 1e-8, 100.0, log=True),
        "alpha": trial.suggest_float("alpha", 1e-8, 100.0, log=True),
    }
    n_estimators = trial.suggest_int("n_estimators", 10, 150)
    if params["booster"] == "gbtree":
        params["max_depth"] = trial.suggest_int("max_depth", 1, 10)
        params["min_child_weight"] = trial.suggest_float("min_child_weight", 0.1, 100, log=True)
        params["gamma"] = trial.suggest_float("gamma", 1e-8, 10.0, log=True)
        params["subsample"] = trial.suggest_float("subsample", 0.2, 1.0)
        params["colsample_bytree"] = trial.suggest_float("colsample_bytree", 0.2, 1.0)
        params["max_bin"] = 32
    params |= {"objective": "binary:logistic", "nthread": 1, "seed": 0}

    train = xgb.DMatrix(data.X, data.y, nthread=1)
    valid = xgb.DMatrix(data.X_valid, data.y_valid, nthread=1)
    booster = xgb.Booster(params, [train, valid])
    train_loss, validation_loss = [], []
    for step, rounds in enumerate(np.array_split(np.arange(n_estimators), 10)):
        for iteration in rounds.tolist():
            booster.update(train, iteration)
        train_loss.append(float(booster.eval(train).split(":")[1]))
        validation_loss.append(float(booster.eval(valid).split(":")[1]))
        trial.set_user_attr("train_loss", train_loss)
        trial.set_user_attr("validation_loss", validation_loss)
        trial.report(validation_loss[-1], step)
        if trial.should_prune():
            raise TrialPruned
    return validation_loss[-1]

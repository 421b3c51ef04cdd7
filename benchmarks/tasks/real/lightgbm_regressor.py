"""LightGBM, with the ranges of Optuna's example."""

import lightgbm as lgb
import numpy as np
from optuna import Trial
from optuna import TrialPruned

from benchmarks.tasks.real.datasets import Data

DESCRIPTION = "LightGBM on tabular regression; validation RMSE"
DEFAULTS = {
    "n_estimators": 100,
    "learning_rate": 0.1,
    "num_leaves": 31,
    "min_child_samples": 20,
    "lambda_l1": 1e-8,
    "lambda_l2": 1e-8,
    "feature_fraction": 1.0,
    "bagging_fraction": 1.0,
    "bagging_freq": 1,
}


def objective(trial: Trial, data: Data) -> float:
    n_estimators = trial.suggest_int("n_estimators", 10, 400)
    params = {
        "learning_rate": trial.suggest_float("learning_rate", 1e-4, 1.0, log=True),
        "num_leaves": trial.suggest_int("num_leaves", 2, 256, log=True),
        "min_child_samples": trial.suggest_int("min_child_samples", 5, 100),
        "lambda_l1": trial.suggest_float("lambda_l1", 1e-8, 10.0, log=True),
        "lambda_l2": trial.suggest_float("lambda_l2", 1e-8, 10.0, log=True),
        "feature_fraction": trial.suggest_float("feature_fraction", 0.4, 1.0),
        "bagging_fraction": trial.suggest_float("bagging_fraction", 0.4, 1.0),
        "bagging_freq": trial.suggest_int("bagging_freq", 1, 7),
        "objective": "regression",
        "metric": "rmse",
        "max_bin": 63,
        "force_col_wise": True,
        "deterministic": True,
        "num_threads": 1,
        "verbosity": -1,
    }

    train = lgb.Dataset(data.X, data.y)
    booster = lgb.Booster(params, train)
    booster.add_valid(train.create_valid(data.X_valid, data.y_valid), "valid")
    train_rmse, validation_rmse = [], []
    for step, rounds in enumerate(np.array_split(np.arange(n_estimators), 10)):
        for _ in rounds:
            booster.update()
        train_rmse.append(float(booster.eval_train()[0][2]))
        validation_rmse.append(float(booster.eval_valid()[0][2]))
        trial.set_user_attr("train_rmse", train_rmse)
        trial.set_user_attr("validation_rmse", validation_rmse)
        trial.report(validation_rmse[-1], step)
        if trial.should_prune():
            raise TrialPruned
    return validation_rmse[-1]

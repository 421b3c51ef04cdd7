"""scikit-learn's random forest."""

from optuna import Trial
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import cross_validate

from benchmarks.tasks.real.datasets import Data
from optuna_llm import report_cv

DESCRIPTION = "Random forest on tabular regression; 3-fold RMSE"
DEFAULTS = {
    "n_estimators": 30,
    "max_depth": 32,
    "min_samples_split": 2,
    "min_samples_leaf": 1,
    "max_features": 1.0,
    "min_impurity_decrease": 1e-8,
    "bootstrap": True,
    "max_samples": 1.0,
}


def objective(trial: Trial, data: Data) -> float:
    model = RandomForestRegressor(
        n_estimators=trial.suggest_int("n_estimators", 2, 30, log=True),
        max_depth=trial.suggest_int("max_depth", 2, 32, log=True),
        min_samples_split=trial.suggest_int("min_samples_split", 2, 100, log=True),
        min_samples_leaf=trial.suggest_int("min_samples_leaf", 1, 60, log=True),
        max_features=trial.suggest_float("max_features", 0.05, 1.0),
        min_impurity_decrease=trial.suggest_float("min_impurity_decrease", 1e-8, 10, log=True),
        bootstrap=trial.suggest_categorical("bootstrap", [True, False]),
        random_state=0,
    )
    if model.bootstrap:
        model.set_params(max_samples=trial.suggest_float("max_samples", 0.1, 1.0))

    scoring = "neg_root_mean_squared_error"
    folds = cross_validate(model, data.X, data.y, cv=3, scoring=scoring, return_train_score=True)
    report_cv(trial, folds)
    return -float(folds["test_score"].mean())

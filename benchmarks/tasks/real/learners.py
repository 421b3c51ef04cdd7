"""A choice between four of scikit-learn's regressors, each with its own parameters."""

from optuna import Trial
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_validate
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from benchmarks.tasks.real.datasets import Data
from optuna_llm import report_cv

DESCRIPTION = "Choosing and tuning a scikit-learn model for tabular regression; 3-fold RMSE"
DEFAULTS = {
    "regressor": "boosting",  # as no learner is the default, the one that most would try first
    "standardize": False,
    "gb_n_estimators": 100,
    "gb_learning_rate": 0.1,
    "gb_max_depth": 3,
    "gb_subsample": 1.0,
}


def objective(trial: Trial, data: Data) -> float:
    name = trial.suggest_categorical("regressor", ["ridge", "knn", "svr", "boosting"])
    if name == "ridge":
        model = Ridge(alpha=trial.suggest_float("ridge_alpha", 1e-6, 1e4, log=True))
    elif name == "knn":
        model = KNeighborsRegressor(
            n_neighbors=trial.suggest_int("knn_n_neighbors", 1, 100, log=True),
            weights=trial.suggest_categorical("knn_weights", ["uniform", "distance"]),
        )
    elif name == "svr":
        model = SVR(
            C=trial.suggest_float("svr_c", 1e-5, 1e5, log=True),
            gamma=trial.suggest_float("svr_gamma", 1e-6, 100, log=True),
            epsilon=trial.suggest_float("svr_epsilon", 1e-4, 10, log=True),
            max_iter=20_000,
        )
    else:
        model = GradientBoostingRegressor(
            n_estimators=trial.suggest_int("gb_n_estimators", 10, 150, log=True),
            learning_rate=trial.suggest_float("gb_learning_rate", 1e-4, 1, log=True),
            max_depth=trial.suggest_int("gb_max_depth", 1, 6),
            subsample=trial.suggest_float("gb_subsample", 0.2, 1.0),
            random_state=0,
        )
    if trial.suggest_categorical("standardize", [True, False]):
        model = make_pipeline(StandardScaler(), model)

    scoring = "neg_root_mean_squared_error"
    folds = cross_validate(model, data.X, data.y, cv=3, scoring=scoring, return_train_score=True)
    report_cv(trial, folds)
    return -float(folds["test_score"].mean())

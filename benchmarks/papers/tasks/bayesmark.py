"""Task 6: Bayesmark's scikit-learn tuning problems (second paper, section 4)."""

from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any
from typing import NamedTuple
import warnings

from optuna import Trial
from optuna.trial import BaseTrial
from optuna.trial import FrozenTrial
from sklearn import datasets
from sklearn import ensemble
from sklearn import neural_network
from sklearn import svm
from sklearn import tree
from sklearn.metrics import get_scorer
from sklearn.model_selection import cross_validate
from sklearn.model_selection import train_test_split

from benchmarks.papers.acquisition_rows import N_RANDOM_STARTS
from benchmarks.papers.acquisition_rows import ROWS
from benchmarks.papers.experiment import Experiment
from benchmarks.papers.experiment import Problem
from benchmarks.papers.experiment import Size
from optuna_llm import report_cv


def _tree(trial: BaseTrial) -> dict[str, Any]:
    return {
        "max_depth": trial.suggest_int("max_depth", 1, 15),
        "max_features": trial.suggest_float("max_features", 0.01, 0.99),
        "min_samples_split": trial.suggest_float("min_samples_split", 0.01, 0.99),
        # Bayesmark's logit scale is nearly logarithmic below one half.
        "min_samples_leaf": trial.suggest_float("min_samples_leaf", 0.01, 0.49, log=True),
        "min_weight_fraction_leaf": trial.suggest_float(
            "min_weight_fraction_leaf", 0.01, 0.49, log=True
        ),
        "min_impurity_decrease": trial.suggest_float("min_impurity_decrease", 0, 0.5),
        "random_state": 0,
    }


def _forest(trial: BaseTrial) -> dict[str, Any]:
    return {"n_estimators": 10, **_tree(trial)}


def _svm(trial: BaseTrial) -> dict[str, Any]:
    return {
        "C": trial.suggest_float("C", 1, 1e3, log=True),
        "gamma": trial.suggest_float("gamma", 1e-4, 1e-3, log=True),
        "tol": trial.suggest_float("tol", 1e-5, 0.1, log=True),
    }


def _adaboost(trial: BaseTrial) -> dict[str, Any]:
    return {
        "n_estimators": trial.suggest_int("n_estimators", 10, 100),
        "learning_rate": trial.suggest_float("learning_rate", 1e-4, 10, log=True),
        "random_state": 0,
    }


def _mlp(trial: BaseTrial) -> dict[str, Any]:
    return {
        "hidden_layer_sizes": trial.suggest_int("hidden_layer_sizes", 50, 200),
        "alpha": trial.suggest_float("alpha", 1e-5, 10, log=True),
        "batch_size": trial.suggest_int("batch_size", 10, 250),
        "learning_rate_init": trial.suggest_float("learning_rate_init", 1e-5, 0.1, log=True),
        "power_t": trial.suggest_float("power_t", 0.1, 0.9),
        "momentum": trial.suggest_float("momentum", 0.001, 0.999),
        "solver": "sgd",
        "learning_rate": "invscaling",
        "max_iter": 40,
        "random_state": 0,
    }


class _Model(NamedTuple):
    classifier: Any
    regressor: Any
    suggest: Callable[[BaseTrial], dict[str, Any]]


_MODELS = {
    "rf": _Model(ensemble.RandomForestClassifier, ensemble.RandomForestRegressor, _forest),
    "dt": _Model(tree.DecisionTreeClassifier, tree.DecisionTreeRegressor, _tree),
    "svm": _Model(svm.SVC, svm.SVR, _svm),
    "ada": _Model(ensemble.AdaBoostClassifier, ensemble.AdaBoostRegressor, _adaboost),
    "mlp": _Model(neural_network.MLPClassifier, neural_network.MLPRegressor, _mlp),
}
_DATA = {
    "breast": datasets.load_breast_cancer,
    "digits": datasets.load_digits,
    "iris": datasets.load_iris,
    "wine": datasets.load_wine,
    "diabetes": datasets.load_diabetes,
}
_PAIRS = {
    "paper": list(product(_MODELS, _DATA)),
    "small": [("rf", "breast"), ("dt", "digits"), ("svm", "wine")],
}


def load(size: Size, data_dir: Path | None) -> Experiment:
    return Experiment([_problem(model, data) for model, data in _PAIRS[size]], ROWS)


def _problem(model_name: str, data_name: str) -> Problem:
    model, is_regression = _MODELS[model_name], data_name == "diabetes"
    estimator = model.regressor if is_regression else model.classifier
    metric = "neg_mean_squared_error" if is_regression else "accuracy"
    x, x_test, y, y_test = train_test_split(
        *_DATA[data_name](return_X_y=True), test_size=0.2, random_state=0
    )
    validate = partial(cross_validate, X=x, y=y, scoring=metric, return_train_score=True)

    def objective(trial: Trial) -> float:
        candidate = estimator(**model.suggest(trial))
        with warnings.catch_warnings(action="ignore"):  # Poor configurations are meant to occur.
            result = validate(candidate)
        report_cv(trial, {name: result[name] for name in ("train_score", "test_score")})
        return float(result["test_score"].mean())

    def score_on_test(trial: FrozenTrial) -> float:
        with warnings.catch_warnings(action="ignore"):
            fitted = estimator(**model.suggest(trial)).fit(x, y)
        return float(get_scorer(metric)(fitted, x_test, y_test))

    description = (
        f"scikit-learn's {estimator.__name__} on the {data_name} data ({len(x)} rows, "
        f"{x.shape[1]} features). The score is {metric} in 5-fold cross-validation."
    )
    name = f"{model_name}-{data_name}"
    return Problem(name, description, objective, score_on_test, n_random_starts=N_RANDOM_STARTS)

"""A scikit-learn pipeline, with its prefixed names and a choice of kernel."""

from optuna import Trial
from sklearn.feature_selection import SelectPercentile
from sklearn.model_selection import cross_validate
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.tasks.real.datasets import Data
from optuna_llm import report_cv

DESCRIPTION = "Scaler, feature selection and SVC on tabular binary classification; 3-fold ROC AUC"
DEFAULTS = {
    "scaler": "standard",
    "select__percentile": 100,
    "clf__kernel": "rbf",
    "clf__C": 1.0,
    "clf__class_weight": None,
    "clf__gamma": 0.05,  # about what "scale" comes to
}


def objective(trial: Trial, data: Data) -> float:
    scalers = {"none": "passthrough", "standard": StandardScaler(), "minmax": MinMaxScaler()}
    params = {
        "scaler": scalers[trial.suggest_categorical("scaler", list(scalers))],
        "select__percentile": trial.suggest_int("select__percentile", 10, 100),
        "clf__kernel": trial.suggest_categorical("clf__kernel", ["linear", "rbf", "poly"]),
        "clf__C": trial.suggest_float("clf__C", 1e-5, 1e5, log=True),
        "clf__class_weight": trial.suggest_categorical("clf__class_weight", [None, "balanced"]),
    }
    if params["clf__kernel"] != "linear":
        params["clf__gamma"] = trial.suggest_float("clf__gamma", 1e-6, 100, log=True)
    if params["clf__kernel"] == "poly":
        params["clf__degree"] = trial.suggest_int("clf__degree", 2, 4)
        params["clf__coef0"] = trial.suggest_float("clf__coef0", 0, 5)

    steps = [("scaler", None), ("select", SelectPercentile()), ("clf", SVC(max_iter=5000))]
    model = Pipeline(steps).set_params(**params)
    folds = cross_validate(model, data.X, data.y, cv=3, scoring="roc_auc", return_train_score=True)
    report_cv(trial, folds)
    return float(folds["test_score"].mean())

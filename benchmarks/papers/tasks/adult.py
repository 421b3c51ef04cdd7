"""Task 2: XGBoost on Adult Census Income (first paper, section 3.4)."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from optuna import Trial
from optuna.samplers import GridSampler
from optuna.trial import FrozenTrial
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.model_selection import train_test_split
import xgboost as xgb

from benchmarks.papers.experiment import START
from benchmarks.papers.experiment import Experiment
from benchmarks.papers.experiment import Problem
from benchmarks.papers.experiment import Row
from benchmarks.papers.experiment import Size
from benchmarks.papers.experiment import climbing
from benchmarks.tasks.download import fetch
from optuna_llm import report_cv
from optuna_llm.llm.local import DEFAULT_MODEL
from optuna_llm.numeric.domain import Array
from optuna_llm.space import Configuration

DESCRIPTION = (
    "XGBoost classifier on the Adult census income data: 39,073 rows, 14 features, categories "
    "coded as integers. The score is the mean ROC AUC in 5-fold cross-validation."
)
_URL = "https://archive.ics.uci.edu/ml/machine-learning-databases/adult/"
_FILES = {
    "adult.data": "5b00264637dbfec36bdeaab5676b0b309ff9eb788d63554ca0a249491c86603d",
    "adult.test": "a2a9044bc167a35b2361efbabec64e89d69ce82d9790d2980119aac5fd7e9c05",
}
_DEFAULTS = {  # XGBoost's own, but for reg_alpha, whose 0 a log scale lacks
    "n_estimators": 100,
    "learning_rate": 0.3,
    "max_depth": 6,
    "min_child_weight": 1.0,
    "subsample": 1.0,
    "colsample_bytree": 1.0,
    "colsample_bylevel": 1.0,
    "gamma": 0.0,
    "reg_alpha": 1e-4,
    "reg_lambda": 1.0,
    "scale_pos_weight": 1.0,
    "max_delta_step": 0.0,
}
_GRID = {name: [value] for name, value in _DEFAULTS.items()} | {
    "n_estimators": [150, 400],
    "learning_rate": [0.03, 0.1, 0.3],
    "max_depth": [3, 4, 6, 8],
    "colsample_bytree": [0.5, 1.0],
}
_DIRECTIVES = [
    "Explore deep trees with heavy pruning.",
    "Explore class-aware calibration.",
    "Explore penalty-based regularization.",
]
_N_CHECKPOINTS = 5

Fold = tuple[xgb.DMatrix, xgb.DMatrix]


def load(size: Size, data_dir: Path | None) -> Experiment:
    paths = [fetch(_URL + name, f"adult/{name}", sha, data_dir) for name, sha in _FILES.items()]
    return experiment(*_read(paths))


def experiment(x: Array, y: Array) -> Experiment:
    x, x_test, y, y_test = train_test_split(x, y, test_size=0.2, stratify=y, random_state=42)
    # Binned once for all trials.
    folds = [
        (xgb.DMatrix(x[train], y[train]), xgb.DMatrix(x[validation], y[validation]))
        for train, validation in StratifiedKFold(5, shuffle=True, random_state=42).split(x, y)
    ]

    def score_on_test(trial: FrozenTrial) -> float:
        return float(_fit(trial.params, (xgb.DMatrix(x, y), xgb.DMatrix(x_test, y_test)))["auc"])

    problem = Problem(
        "adult", DESCRIPTION, partial(_objective, folds), score_on_test, start=_DEFAULTS
    )
    rows = {
        "start": START,
        "random": Row("random", 50),
        "grid": Row(GridSampler, 50, {"search_space": _GRID}),
        "tpe": Row("tpe", 50),
        "cmaes": Row("cmaes", 50),
        "greedy": climbing("greedy"),
        "annealing": climbing("annealing", initial_temperature=5e-4),
        "parallel": climbing("greedy", directives=_DIRECTIVES),
        "advisory": climbing("greedy", advisor=f"local:{DEFAULT_MODEL}"),
        "opro": climbing("opro"),
        "guided": Row("guided", 20),
    }
    return Experiment([problem], rows)


def _objective(folds: list[Fold], trial: Trial) -> float:
    trial.suggest_int("n_estimators", 50, 600, log=True)
    trial.suggest_float("learning_rate", 0.01, 0.5, log=True)
    trial.suggest_int("max_depth", 2, 10)
    trial.suggest_float("min_child_weight", 0.1, 20, log=True)
    trial.suggest_float("subsample", 0.5, 1)
    trial.suggest_float("colsample_bytree", 0.3, 1)
    trial.suggest_float("colsample_bylevel", 0.3, 1)
    trial.suggest_float("gamma", 0, 8)
    trial.suggest_float("reg_alpha", 1e-4, 10, log=True)
    trial.suggest_float("reg_lambda", 1e-4, 10, log=True)
    trial.suggest_float("scale_pos_weight", 1, 5)
    trial.suggest_float("max_delta_step", 0, 10)

    results = [_fit(trial.params, fold) for fold in folds]
    by_fold = {name: np.array([result[name] for result in results]) for name in results[0]}
    trial.set_user_attr("auc by fifths of the trees", by_fold["curve"].mean(axis=0).tolist())
    for name in ("positive share", "recall", "precision"):
        trial.set_user_attr(name, round(float(by_fold[name].mean()), 3))
    report_cv(trial, {"train_auc": by_fold["train auc"], "test_auc": by_fold["auc"]})
    return float(by_fold["auc"].mean())


def _fit(params: Configuration, fold: Fold) -> dict[str, Any]:
    """Train on the fold's first part, and measure on its second."""
    train, held_out = fold
    settings = {"objective": "binary:logistic", "seed": 42, **params}
    n_trees = settings.pop("n_estimators")
    booster, y, curve = xgb.Booster(settings, fold), held_out.get_label(), []
    for trees in np.array_split(np.arange(n_trees), _N_CHECKPOINTS):
        for tree in trees:
            booster.update(train, tree)
        curve.append(roc_auc_score(y, booster.predict(held_out)))
    flagged = booster.predict(held_out) > 0.5
    return {
        "auc": curve[-1],
        "train auc": roc_auc_score(train.get_label(), booster.predict(train)),
        "curve": curve,
        "positive share": y.mean(),
        "recall": y[flagged].sum() / y.sum(),
        "precision": y[flagged].sum() / max(flagged.sum(), 1),
    }


def _read(paths: list[Path]) -> tuple[Array, Array]:
    lines = (line for path in paths for line in path.read_text(encoding="utf-8").splitlines())
    *columns, income = np.array([line.split(", ") for line in lines if ", " in line]).T
    coded = [c if c[0].isdigit() else np.unique(c, return_inverse=True)[1] for c in columns]
    return np.array(coded, dtype=float).T, np.char.startswith(income, ">").astype(float)

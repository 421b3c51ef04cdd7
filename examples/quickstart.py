"""Tune gradient boosting on the diabetes data with the embedded model, and with TPE beside it."""

from datetime import datetime
from pathlib import Path
import sys

import optuna
from sklearn.datasets import load_diabetes
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.model_selection import cross_validate

from optuna_llm import LLMGuidedSampler
from optuna_llm import report_cv

STORAGE = "sqlite:///demo.db"
X, y = load_diabetes(return_X_y=True)


def objective(trial):
    estimator = GradientBoostingRegressor(
        n_estimators=trial.suggest_int("n_estimators", 10, 500, log=True),
        learning_rate=trial.suggest_float("learning_rate", 1e-3, 1, log=True),
        max_depth=trial.suggest_int("max_depth", 1, 10),
        min_samples_leaf=trial.suggest_int("min_samples_leaf", 1, 100, log=True),
        subsample=trial.suggest_float("subsample", 0.2, 1),
        max_features=trial.suggest_float("max_features", 0.1, 1),
        random_state=0,
    )
    folds = cross_validate(estimator, X, y, scoring="r2", return_train_score=True)
    report_cv(trial, folds)  # Optional: the model and the dashboard then see each fold.
    return folds["test_score"].mean()


samplers = {
    "guided": LLMGuidedSampler(task="Gradient boosting regression on 442 patients", seed=0),
    "tpe": optuna.samplers.TPESampler(seed=0),
}
optuna.logging.set_verbosity(optuna.logging.WARNING)
started = f"{datetime.now():%Y-%m-%d %H:%M:%S}"
studies = {}
for name, sampler in samplers.items():
    print(f"Tuning with {name}")
    studies[name] = study = optuna.create_study(
        study_name=f"{name} {started}", storage=STORAGE, direction="maximize", sampler=sampler
    )
    study.optimize(objective, n_trials=25, show_progress_bar=True)

print("\nThe model's advice")
for trial in studies["guided"].trials:
    if trial.user_attrs["llm:source"] == "model":
        values = ", ".join(f"{name}={value:.3g}" for name, value in trial.params.items())
        print(f"  Trial {trial.number} scored {trial.value:.4f} with {values}")
        print(f"    {trial.user_attrs['llm:rationale']}")

print("\nBest cross-validated R2 after 5, 10 and 25 trials (one seed each)")
for name, study in studies.items():
    best = [max(trial.value for trial in study.trials[:n]) for n in (5, 10, 25)]
    print(f"  {name:8}" + "  ".join(f"{value:.4f}" for value in best))

dashboard = Path(sys.executable).with_name("optuna-dashboard")
print(f"\nSee every trial and why it was chosen:\n  {dashboard} {STORAGE}")

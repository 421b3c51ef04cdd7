"""Tune gradient boosting with the embedded model, with no model and with TPE, on several seeds.

None of the embedded model's examples is about this data.
"""

from pathlib import Path
import sys

import optuna
from sklearn.datasets import make_friedman1
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.model_selection import cross_validate

from optuna_llm import LLMGuidedSampler
from optuna_llm import compare
from optuna_llm import report_cv

STORAGE = "sqlite:///demo.db"
TASK = "Gradient boosting regression on 300 rows"
X, y = make_friedman1(n_samples=300, noise=1, random_state=0)


def objective(trial):
    estimator = GradientBoostingRegressor(
        n_estimators=trial.suggest_int("n_estimators", 10, 100, log=True),
        learning_rate=trial.suggest_float("learning_rate", 1e-3, 1, log=True),
        max_depth=trial.suggest_int("max_depth", 1, 10),
        min_samples_leaf=trial.suggest_int("min_samples_leaf", 1, 100, log=True),
        subsample=trial.suggest_float("subsample", 0.2, 1),
        max_features=trial.suggest_float("max_features", 0.1, 1),
        random_state=0,
    )
    folds = cross_validate(estimator, X, y, cv=3, scoring="r2", return_train_score=True)
    report_cv(trial, folds)  # Optional: a hosted model and the dashboard then see each fold.
    return folds["test_score"].mean()


optuna.logging.set_verbosity(optuna.logging.WARNING)
print("How a study begins, with each trial's cross-validated R2")
study = optuna.create_study(direction="maximize", sampler=LLMGuidedSampler(task=TASK, seed=0))
study.optimize(objective, n_trials=5)
for trial in study.trials:
    print(f"  Trial {trial.number}: {trial.value:.3f}. {trial.user_attrs['llm:rationale']}")

samplers = {
    "guided": lambda seed: LLMGuidedSampler(task=TASK, seed=seed),
    "guided, no model": lambda seed: LLMGuidedSampler(model="none", seed=seed),
    "tpe": "tpe",
}
result = compare(
    objective, samplers, n_trials=20, n_seeds=6, direction="maximize", storage=STORAGE
)
print(f"\n{result}")
print("The model's guesses are the same for every seed. TPE's first 10 trials are random.")

dashboard = Path(sys.executable).with_name("optuna-dashboard")
print(f"\nSee every trial and why it was chosen:\n  {dashboard} {STORAGE}")

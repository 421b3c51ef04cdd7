"""One study shared by four Dask workers.

    pip install . distributed optuna-integration scikit-learn
    python examples/dask_workers.py

Set OPTUNA_LLM_MODEL to use a hosted model instead of the embedded one.
"""

from distributed import Client
import optuna
from optuna_integration import DaskStorage
from sklearn.datasets import load_wine
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC

from optuna_llm import LLMGuidedSampler


def objective(trial: optuna.Trial) -> float:
    classifier = SVC(
        C=trial.suggest_float("C", 1e-3, 1e4, log=True),
        gamma=trial.suggest_float("gamma", 1e-7, 1e1, log=True),
    )
    return float(cross_val_score(classifier, *load_wine(return_X_y=True)).mean())


if __name__ == "__main__":
    # For a real cluster, give its scheduler's address instead: Client("tcp://...").
    with Client(n_workers=4, threads_per_worker=1, dashboard_address=None) as client:
        sampler = LLMGuidedSampler(task="An RBF SVM on the wine data, 13 unscaled features")
        study = optuna.create_study(sampler=sampler, storage=DaskStorage(), direction="maximize")
        client.gather(
            [client.submit(study.optimize, objective, n_trials=6, pure=False) for _ in range(4)]
        )
        print(f"Best of {len(study.trials)} trials: {study.best_value:.3f}, {study.best_params}")

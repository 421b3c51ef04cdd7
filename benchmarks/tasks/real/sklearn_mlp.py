"""scikit-learn's network, with a choice of solver and a width for each layer."""

import numpy as np
from optuna import Trial
from optuna import TrialPruned
from sklearn.neural_network import MLPClassifier

from benchmarks.tasks.real.datasets import Data

DESCRIPTION = "scikit-learn MLPClassifier, 10 epochs of multiclass training; validation log loss"
DEFAULTS = {
    "n_layers": 1,
    "n_units_l0": 100,
    "activation": "relu",
    "solver": "adam",
    "learning_rate_init": 1e-3,
    "alpha": 1e-4,
    "batch_size": 200,
}


def objective(trial: Trial, data: Data) -> float:
    n_layers = trial.suggest_int("n_layers", 1, 3)
    model = MLPClassifier(
        [trial.suggest_int(f"n_units_l{i}", 4, 128, log=True) for i in range(n_layers)],
        activation=trial.suggest_categorical("activation", ["relu", "tanh", "logistic"]),
        solver=trial.suggest_categorical("solver", ["adam", "sgd"]),
        learning_rate_init=trial.suggest_float("learning_rate_init", 1e-6, 1, log=True),
        alpha=trial.suggest_float("alpha", 1e-8, 10, log=True),
        batch_size=trial.suggest_int("batch_size", 16, 256, log=True),
        random_state=np.random.RandomState(0),
    )
    if model.solver == "sgd":
        model.set_params(momentum=trial.suggest_float("momentum", 0, 0.99))

    train_loss, validation_loss = [], []
    for epoch in range(10):
        model.partial_fit(data.X, data.y, classes=np.unique(data.y))
        likelihoods = model.predict_proba(data.X_valid)[np.arange(len(data.y_valid)), data.y_valid]
        train_loss.append(float(model.loss_))
        validation_loss.append(-float(np.log(likelihoods + 1e-15).mean()))
        trial.set_user_attr("train_loss", train_loss)
        trial.set_user_attr("validation_loss", validation_loss)
        trial.report(validation_loss[-1], epoch)
        if trial.should_prune():
            raise TrialPruned
    return validation_loss[-1]

"""A torch network in the manner of Optuna's example: layers, their widths, and an optimiser."""

from optuna import Trial
from optuna import TrialPruned
import torch
from torch import nn

from benchmarks.tasks.real.datasets import Data

DESCRIPTION = "PyTorch MLP, 8 epochs on tabular regression; validation RMSE"
# torch has no default architecture or batch size, so these are common first choices.
DEFAULTS = {
    "n_layers": 1,
    "n_units_l0": 64,
    "dropout_l0": 0.0,
    "optimizer": "Adam",
    "lr": 1e-3,
    "weight_decay": 1e-10,
    "batch_size": 32,
}


def objective(trial: Trial, data: Data) -> float:
    n_layers = trial.suggest_int("n_layers", 1, 3)
    widths = [trial.suggest_int(f"n_units_l{i}", 4, 128, log=True) for i in range(n_layers)]
    dropouts = [trial.suggest_float(f"dropout_l{i}", 0, 0.5) for i in range(n_layers)]
    optimizer_name = trial.suggest_categorical("optimizer", ["Adam", "RMSprop", "SGD"])
    lr = trial.suggest_float("lr", 1e-5, 1, log=True)
    weight_decay = trial.suggest_float("weight_decay", 1e-10, 0.1, log=True)
    batch_size = trial.suggest_int("batch_size", 16, 256, log=True)

    X, y, X_valid, y_valid = (torch.tensor(array, dtype=torch.float32) for array in data)
    torch.manual_seed(0)
    model, n_inputs = nn.Sequential(), X.shape[1]
    for width, dropout in zip(widths, dropouts, strict=True):
        model.extend([nn.Linear(n_inputs, width), nn.ReLU(), nn.Dropout(dropout)])
        n_inputs = width
    model.extend([nn.Linear(n_inputs, 1), nn.Flatten(0)])
    optimizer_class = getattr(torch.optim, optimizer_name)
    optimizer = optimizer_class(model.parameters(), lr=lr, weight_decay=weight_decay)
    criterion = nn.MSELoss()

    train_rmse, validation_rmse = [], []
    for epoch in range(8):
        model.train()
        for batch in torch.randperm(len(X)).split(batch_size):
            optimizer.zero_grad()
            criterion(model(X[batch]), y[batch]).backward()
            optimizer.step()
        model.eval()
        with torch.no_grad():
            train_rmse.append(criterion(model(X), y).sqrt().item())
            validation_rmse.append(criterion(model(X_valid), y_valid).sqrt().item())
        trial.set_user_attr("train_rmse", train_rmse)
        trial.set_user_attr("validation_rmse", validation_rmse)
        trial.report(validation_rmse[-1], epoch)
        if trial.should_prune():
            raise TrialPruned
    return float(validation_rmse[-1])

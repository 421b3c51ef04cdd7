"""A small convolutional network in torch, whose optimiser has parameters of its own."""

from optuna import Trial
from optuna import TrialPruned
import torch
from torch import nn

from benchmarks.tasks.real.datasets import Data

DESCRIPTION = "PyTorch CNN, 4 epochs on 8x8 greyscale images; validation cross-entropy"
# torch has no default architecture or batch size, so these are common first choices.
DEFAULTS = {
    "n_conv_layers": 2,
    "channels_0": 16,
    "channels_1": 32,
    "batch_norm": False,
    "dropout": 0.5,
    "optimizer": "AdamW",
    "learning_rate": 1e-3,
    "weight_decay": 0.01,
    "batch_size": 32,
}


def objective(trial: Trial, data: Data) -> float:
    n_layers = trial.suggest_int("n_conv_layers", 1, 2)
    channels = [trial.suggest_int(f"channels_{i}", 2, 32, log=True) for i in range(n_layers)]
    batch_norm = trial.suggest_categorical("batch_norm", [False, True])
    dropout = trial.suggest_float("dropout", 0, 0.8)
    batch_size = trial.suggest_categorical("batch_size", [32, 64, 128, 256])
    optimizer_name = trial.suggest_categorical("optimizer", ["SGD", "AdamW", "Adagrad"])
    options = {
        "lr": trial.suggest_float("learning_rate", 1e-5, 1, log=True),
        "weight_decay": trial.suggest_float("weight_decay", 1e-8, 1, log=True),
    }
    if optimizer_name == "SGD":
        options["momentum"] = trial.suggest_float("momentum", 0, 0.99)

    X, X_valid = (torch.tensor(a).float().view(-1, 1, 8, 8) for a in (data.X, data.X_valid))
    y, y_valid = torch.tensor(data.y), torch.tensor(data.y_valid)
    torch.manual_seed(0)
    model, n_inputs = nn.Sequential(), 1
    for n_outputs in channels:
        model.append(nn.Conv2d(n_inputs, n_outputs, 3, stride=2, padding=1))
        model.extend([nn.BatchNorm2d(n_outputs) if batch_norm else nn.Identity(), nn.ReLU()])
        n_inputs = n_outputs
    n_features = n_inputs * (8 // 2**n_layers) ** 2
    model.extend([nn.Flatten(), nn.Dropout(dropout), nn.Linear(n_features, int(y.max()) + 1)])
    optimizer = getattr(torch.optim, optimizer_name)(model.parameters(), **options)
    criterion = nn.CrossEntropyLoss()

    train_loss, validation_loss = [], []
    for epoch in range(4):
        model.train()
        for batch in torch.randperm(len(X)).split(batch_size):
            optimizer.zero_grad()
            criterion(model(X[batch]), y[batch]).backward()
            optimizer.step()
        model.eval()
        with torch.no_grad():
            train_loss.append(criterion(model(X), y).item())
            validation_loss.append(criterion(model(X_valid), y_valid).item())
        trial.set_user_attr("train_loss", train_loss)
        trial.set_user_attr("validation_loss", validation_loss)
        trial.report(validation_loss[-1], epoch)
        if trial.should_prune():
            raise TrialPruned
    return float(validation_loss[-1])

"""The true trainings that need XGBoost, LightGBM and torch."""

from pathlib import Path

from benchmarks.tasks.task import Task

SUITES = ("real",)


def load(data_dir: Path | None) -> list[Task]:
    from benchmarks.tasks.real import datasets as data
    from benchmarks.tasks.real import lightgbm_regressor
    from benchmarks.tasks.real import torch_cnn
    from benchmarks.tasks.real import torch_mlp
    from benchmarks.tasks.real import xgboost_classifier
    from benchmarks.tasks.real.training import training_tasks

    return [
        *training_tasks(xgboost_classifier, data.rare_positives, data.wrong_labels),
        *training_tasks(torch_mlp, data.large_targets, data.small_targets),
        *training_tasks(lightgbm_regressor, data.outliers, data.few_rows, held_out=True),
        *training_tasks(torch_cnn, data.mislabelled_digits, data.stripes, held_out=True),
    ]

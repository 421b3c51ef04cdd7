"""LCBench's funnel-shaped networks (Zimmer, Lindauer and Hutter, 2021), after the last epoch."""

from pathlib import Path

from optuna.distributions import FloatDistribution
from optuna.distributions import IntDistribution

from benchmarks.tasks.measured import Metric
from benchmarks.tasks.measured import Problem
from benchmarks.tasks.task import Task
from benchmarks.tasks.task import split_by_instance
from benchmarks.tasks.yahpo import RELEASE
from benchmarks.tasks.yahpo import Scenario

SUITES = ("fast",)

_INSTANCES = ("167168", "189873", "189906", "3945", "167200")  # OpenML tasks
_SPACE = {
    "batch_size": IntDistribution(16, 512, log=True),
    "learning_rate": FloatDistribution(1e-4, 0.1, log=True),
    "momentum": FloatDistribution(0.1, 0.99),
    "weight_decay": FloatDistribution(1e-5, 0.1),
    "num_layers": IntDistribution(1, 5),
    "max_units": IntDistribution(64, 1024, log=True),
    "max_dropout": FloatDistribution(0, 1),
}
_SCENARIO = Scenario(
    RELEASE,
    checksums={
        "model.onnx": "b45c0d85ae39abf8820c8bea5ac82f415763afcbaf3b725e36af452b09cb6dcd",
        "encoding.json": "d8af928f412bbeb07e58ecd69877fcab35fbc595333d1c1c3f76120d2f2508da",
    },
    categories=("OpenML_task_id",),
    numbers=("epoch", *_SPACE),
    fixed={"epoch": 52},
    outputs={"val_accuracy": 1},
)
_PROBLEM = Problem(
    "lcbench",
    "MLP trained with SGD for 50 epochs on tabular classification",
    space=_SPACE,
    source=_SCENARIO,
    metric=Metric("val_accuracy", "validation accuracy", "maximize"),
    datasets=_INSTANCES,
)


def load(data_dir: Path | None) -> list[Task]:
    return split_by_instance([_PROBLEM.task(dataset, data_dir) for dataset in _PROBLEM.datasets])

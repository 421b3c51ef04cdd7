"""XGBoost's tree booster, from the random bot's runs (Binder, Pfisterer and Bischl, 2020)."""

from pathlib import Path

from benchmarks.tasks.measured import Metric
from benchmarks.tasks.measured import Problem
from benchmarks.tasks.task import Task
from benchmarks.tasks.task import split_by_instance
from benchmarks.tasks.wide.learners import XGBOOST
from benchmarks.tasks.yahpo import RELEASE
from benchmarks.tasks.yahpo import Scenario

SUITES = ("fast",)

_INSTANCES = ("12", "16", "1501", "40499")  # OpenML data sets
_SPACE = {n: d for n, d in XGBOOST.items() if n not in ("booster", "rate_drop", "skip_drop")}
_SCENARIO = Scenario(
    RELEASE,
    checksums={
        "model.onnx": "85125b6d97f553d10cd50f9e632e1a3f1ad44bcb00300dd2880d70dfd043d9f3",
        "encoding.json": "0bd3cf9a4c9459a3148adf740f20b347fd11a6714f89348f41467a8f1206172a",
    },
    categories=("task_id", "booster", "num.impute.selected.cpo"),
    numbers=(*_SPACE, "rate_drop", "skip_drop", "trainsize", "repl"),
    fixed={
        "booster": "gbtree",
        "num.impute.selected.cpo": "impute.mean",
        "trainsize": 1,
        "repl": 10,
    },
    outputs={"acc": 0},
)
_PROBLEM = Problem(
    "rbv2_xgboost",
    "XGBoost trees on tabular classification",
    space=_SPACE,
    source=_SCENARIO,
    metric=Metric("acc", "cross-validated accuracy", "maximize"),
    datasets=_INSTANCES,
)


def load(data_dir: Path | None) -> list[Task]:
    return split_by_instance([_PROBLEM.task(dataset, data_dir) for dataset in _PROBLEM.datasets])

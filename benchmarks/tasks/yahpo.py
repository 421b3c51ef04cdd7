"""Tasks scored by the surrogate networks of YAHPO Gym (Pfisterer et al., 2022)."""

from collections.abc import Iterable
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
import json
from pathlib import Path
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution

from benchmarks.tasks.download import fetch
from benchmarks.tasks.task import Task
from benchmarks.tasks.task import landscape_task
from benchmarks.tasks.task import split_by_instance
from optuna_llm.numeric.domain import Array

_COMMIT = "efdab9072f63bd680396cd4b78b927c4a0caaad3"
_SOURCE = f"https://raw.githubusercontent.com/slds-lmu/yahpo_data/{_COMMIT}"

REFERENCES = Path(__file__).with_name("yahpo_references.json")


@dataclass(frozen=True)
class Scenario:
    """One network, which scores a search space on many data sets."""

    name: str
    description: str
    checksums: dict[str, str]  # by file
    space: dict[str, BaseDistribution]
    instance_input: str  # the network's first categorical input, which names the data set
    categories: dict[str, str]  # its other categorical inputs, in its order
    numbers: dict[str, float | None]  # its numeric inputs, in its order; None where tuned
    output: int  # the column to maximise

    def tasks(self, instances: Iterable[str], data_dir: Path | None) -> list[Task]:
        folder = self._fetch(data_dir)
        surrogates = [Surrogate(self, instance, folder) for instance in instances]
        return split_by_instance(
            [
                landscape_task(s.name, self.description, "maximize", self.space, s)
                for s in surrogates
            ]
        )

    def _fetch(self, data_dir: Path | None) -> Path:
        """The folder that holds the scenario's files."""
        for file, sha256 in self.checksums.items():
            name = f"{self.name}/{file}"
            path = fetch(f"{_SOURCE}/{name}", f"yahpo_data/{name}", sha256, data_dir)
        return path.parent


@dataclass(frozen=True)
class Surrogate:
    scenario: Scenario
    instance: str
    folder: Path

    @property
    def name(self) -> str:
        return f"{self.scenario.name}/{self.instance}"

    def __call__(self, configuration: Mapping[str, Any]) -> float:
        return float(self.predict(configuration)[0])

    @property
    def optimum(self) -> float:
        return _read_references()[self.name]["optimum"]

    @property
    def median(self) -> float:
        return _read_references()[self.name]["median"]

    def predict(self, columns: Mapping[str, Any]) -> Array:
        """Score many configurations at once, given as one array of values a parameter."""
        network, encoding = _open(self.folder)
        scenario = self.scenario
        values = [columns[k] if fixed is None else fixed for k, fixed in scenario.numbers.items()]
        numbers = np.column_stack(np.broadcast_arrays(*values)).astype(np.float32)
        categories = {scenario.instance_input: self.instance, **scenario.categories}
        codes = np.array([encoding[name][v] for name, v in categories.items()], np.int32)
        inputs = {"x_cat": np.tile(codes, (len(numbers), 1)), "x_cont": numbers}
        (outputs,) = network.run(None, inputs)
        return np.array(outputs[:, scenario.output], dtype=float)


@cache
def _open(folder: Path) -> tuple[Any, dict[str, dict[str, int]]]:
    import onnxruntime  # type: ignore[import-untyped]

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # the runner already has one process a core
    network = onnxruntime.InferenceSession(folder / "model.onnx", options)
    return network, json.loads((folder / "encoding.json").read_text())


@cache
def _read_references() -> dict[str, dict[str, float]]:
    return dict(json.loads(REFERENCES.read_text()))

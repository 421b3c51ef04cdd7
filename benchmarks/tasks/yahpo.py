"""The surrogate networks of YAHPO Gym (Pfisterer et al., 2022)."""

from dataclasses import dataclass
from functools import cache
import json
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.tasks.download import Repository
from benchmarks.tasks.measured import Problem
from optuna_llm.space import Configuration

RELEASE = Repository(
    "slds-lmu/yahpo_data", "efdab9072f63bd680396cd4b78b927c4a0caaad3", "yahpo_data"
)

_INACTIVE = "#na#"


@dataclass(frozen=True)
class Scenario:
    """One network, which scores a search space on many data sets."""

    repository: Repository
    checksums: dict[str, str]  # of the network, and then of its encoding
    categories: tuple[str, ...]  # its categorical inputs in order; the first names the data set
    numbers: tuple[str, ...]  # its numeric inputs in order
    fixed: Configuration  # the inputs that are not tuned
    outputs: dict[str, int]  # the columns of the metrics in use

    def __call__(self, problem: Problem, dataset: str, data_dir: Path | None) -> "Surrogate":
        network, encoding = (
            self.repository.fetch(f"{problem.name}/{file}", sha256, data_dir)
            for file, sha256 in self.checksums.items()
        )
        return Surrogate(self, dataset, network, encoding)


@dataclass(frozen=True)
class Surrogate:
    scenario: Scenario
    dataset: str
    network: Path
    encoding: Path

    def __call__(self, configuration: Configuration) -> dict[str, float]:
        network, encoding = _open(self.network, self.encoding)
        scenario = self.scenario
        inputs = {scenario.categories[0]: self.dataset, **scenario.fixed, **configuration}
        codes = [encoding[name][inputs.get(name, _INACTIVE)] for name in scenario.categories]
        numbers = [inputs.get(name, 0) for name in scenario.numbers]
        feed = {"x_cat": np.array([codes], np.int32), "x_cont": np.array([numbers], np.float32)}
        ((outputs,),) = network.run(None, feed)
        # A network can predict a slightly negative error.
        return {name: max(float(outputs[i]), 0.0) for name, i in scenario.outputs.items()}


@cache
def _open(network: Path, encoding: Path) -> tuple[Any, dict[str, dict[str, int]]]:
    import onnxruntime  # type: ignore[import-untyped]

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # the runner already has one process a core
    return onnxruntime.InferenceSession(network, options), json.loads(encoding.read_text())

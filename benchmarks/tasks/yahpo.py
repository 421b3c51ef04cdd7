"""Tasks scored by the surrogate networks of YAHPO Gym (Pfisterer et al., 2022)."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
import json
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.tasks.download import fetch
from optuna_llm.numeric.domain import Array

_COMMIT = "efdab9072f63bd680396cd4b78b927c4a0caaad3"
_SOURCE = f"https://raw.githubusercontent.com/slds-lmu/yahpo_data/{_COMMIT}"

REFERENCES = Path(__file__).with_name("yahpo_references.json")


@dataclass(frozen=True)
class Surrogate:
    name: str  # the task's
    folder: Path
    categories: dict[str, str]  # the network's categorical inputs, in its order
    inputs: dict[str, float | None]  # its numeric inputs, in its order; None where tuned
    output: int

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
        values = [columns[name] if fixed is None else fixed for name, fixed in self.inputs.items()]
        numbers = np.column_stack(np.broadcast_arrays(*values)).astype(np.float32)
        codes = np.array([encoding[name][v] for name, v in self.categories.items()], np.int32)
        (outputs,) = network.run(
            None, {"x_cat": np.tile(codes, (len(numbers), 1)), "x_cont": numbers}
        )
        return np.array(outputs[:, self.output], dtype=float)


def fetch_scenario(scenario: str, checksums: Mapping[str, str], data_dir: Path | None) -> Path:
    """The folder that holds the scenario's files."""
    paths = [
        fetch(f"{_SOURCE}/{scenario}/{file}", f"yahpo_data/{scenario}/{file}", sha256, data_dir)
        for file, sha256 in checksums.items()
    ]
    return paths[0].parent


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

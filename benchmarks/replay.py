"""Keeping a study's model-written replies, and replaying them with no model."""

from collections.abc import Callable
import gzip
import json
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from optuna import Study
from optuna import Trial

from optuna_llm import ModelSetupError
from optuna_llm import get_calls

FOLDER = Path(__file__).with_name("replies")

Step = dict[str, Any]


def steps(study: Study) -> list[Step]:
    """One step a trial, with its unedited replies. Prompts are left out: they can be reworded."""
    return [
        {
            "value": trial.value if len(study.directions) == 1 else trial.values,
            "params": {} if trial.user_attrs.get("llm:source") == "user" else trial.params,
            "replies": [call.reply for call in get_calls(trial) if call.reply is not None],
        }
        for trial in study.trials
    ]


class Recording:
    """The steps of one row and seed, by task, in one compressed JSON file."""

    def __init__(self, row: str, seed: int) -> None:
        self.path = FOLDER / f"{row}-{seed}.json.gz"

    def read(self) -> dict[str, list[Step]]:
        return json.loads(gzip.decompress(self.path.read_bytes())) if self.path.exists() else {}

    def add(self, task: str, study: Study) -> None:
        text = json.dumps(self.read() | {task: steps(study)}, indent=0)
        FOLDER.mkdir(exist_ok=True)
        draft = self.path.with_suffix(".part")  # a kill must not lose the other tasks
        draft.write_bytes(gzip.compress(text.encode(), mtime=0))
        draft.replace(self.path)

    def replay(self, task: str) -> "Replay":
        recorded = self.read()
        if task not in recorded:
            raise ValueError(
                f"{self.path.name} holds no replies for {task}. Ask for fewer --seeds or --tasks, "
                "or record them with: python -m benchmarks record"
            )
        return Replay(recorded[task], f"{task} of {self.path.name}")


class Replay:
    """A function model that gives each trial its recorded replies, while the run stays on course.

    A reply is only valid after the history that it answered. So the numeric search's choices are
    taken from the recording too, and any other difference stops the run.
    """

    def __init__(self, recorded: list[Step], name: str) -> None:
        self._steps, self._name = recorded, name
        self._replies: list[str] = []

    def __call__(self, prompt: str, schema: dict[str, Any]) -> str:
        self._require(bool(self._replies), "the sampler asks a question that it did not ask then")
        return self._replies.pop(0)

    def follow(self, objective: Callable[[Trial], Any], trial: Trial) -> Any:
        n_recorded = len(self._steps)
        self._require(trial.number < n_recorded, f"the run goes on for longer than {n_recorded}")
        step = self._steps[trial.number]
        self._replies = list(step["replies"])
        params, sampler = step["params"], trial.study.sampler
        if params:
            chosen = trial.relative_params
            chosen.update({name: params[name] for name in chosen if name in params})
        sample = sampler.sample_independent

        def sample_as_recorded(study: Study, frozen: Any, name: str, distribution: Any) -> Any:
            return params.get(name, sample(study, frozen, name, distribution))

        with patch.object(sampler, "sample_independent", sample_as_recorded):
            value = objective(trial)
        self._require(not self._replies, f"trial {trial.number} asks fewer questions")
        now, then = np.array(value, dtype=float), np.array(step["value"], dtype=float)
        self._require(
            np.allclose(now, then, rtol=1e-6, atol=0, equal_nan=True),
            f"trial {trial.number} scores {value}, not {step['value']}",
        )
        return value

    def check_end(self, study: Study) -> None:
        self._require(len(study.trials) == len(self._steps), "the run ends sooner")

    def _require(self, holds: bool, difference: str) -> None:
        if not holds:
            raise ModelSetupError(
                f"The replay has left {self._name}: {difference}. Use the options and versions "
                "that it was recorded with, or record it again."
            )

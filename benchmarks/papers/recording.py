"""Runs on model-written replies: recording one through files, and replaying it with no model."""

from collections.abc import Callable
import json
import math
from pathlib import Path
import time
from typing import Any

from optuna import Study
from optuna import Trial

from optuna_llm import ModelSetupError
from optuna_llm import get_calls

FOLDER = Path(__file__).with_name("replies")


class Exchange:
    """A function model that writes `prompt.txt` in a folder, and waits for `reply.txt`."""

    def __init__(self, folder: Path) -> None:
        self._prompt, self._reply = folder / "prompt.txt", folder / "reply.txt"

    def __call__(self, prompt: str, schema: dict[str, Any]) -> str:
        self._prompt.parent.mkdir(parents=True, exist_ok=True)
        self._prompt.write_text(prompt, encoding="utf-8")
        while not self._reply.exists():
            time.sleep(0.5)
        reply = self._reply.read_text(encoding="utf-8")
        self._prompt.unlink()
        self._reply.unlink()
        return reply


def save(study: Study, path: Path) -> None:
    """One line a trial, with its unedited replies. Prompts are left out: they can be reworded."""
    steps = (
        {
            "value": trial.value,
            "params": {} if trial.user_attrs["llm:source"] == "user" else trial.params,
            "replies": [call.reply for call in get_calls(trial) if call.reply is not None],
        }
        for trial in study.trials
    )
    path.write_text("".join(json.dumps(step) + "\n" for step in steps), encoding="utf-8")


class Replay:
    """A function model that gives each trial its recorded replies, while the run stays on course.

    A reply is only valid after the history that it answered. So the numeric search's choices are
    taken from the recording too, and any other difference stops the run.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._steps = list(map(json.loads, path.read_text(encoding="utf-8").splitlines()))
        self._replies: list[str] = []

    def __call__(self, prompt: str, schema: dict[str, Any]) -> str:
        self._require(bool(self._replies), "the sampler asks a question that it did not ask then")
        return self._replies.pop(0)

    def follow(self, objective: Callable[[Trial], float], trial: Trial) -> float:
        self._require(trial.number < len(self._steps), "the run goes on for longer")
        step = self._steps[trial.number]
        self._replies = list(step["replies"])
        if step["params"]:
            trial.relative_params.update(step["params"])
        value = objective(trial)
        self._require(not self._replies, f"trial {trial.number} asks fewer questions")
        self._require(
            math.isclose(value, step["value"], rel_tol=1e-6),
            f"trial {trial.number} scores {value}, not {step['value']}",
        )
        return value

    def check_end(self, study: Study) -> None:
        self._require(len(study.trials) == len(self._steps), "the run ends sooner")

    def _require(self, holds: bool, difference: str) -> None:
        if not holds:
            raise ModelSetupError(
                f"The replay has left {self._path.name}: {difference}. Use the versions that "
                "docs/papers.md names, or record the run again with --model record."
            )

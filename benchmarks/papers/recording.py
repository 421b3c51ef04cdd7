"""Runs on model-written replies: recording one through files, and replaying it with no model."""

import json
from pathlib import Path
import time
from typing import Any

from optuna import Study

from benchmarks.replay import Replay
from benchmarks.replay import steps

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
    path.write_text("".join(json.dumps(step) + "\n" for step in steps(study)), encoding="utf-8")


def load(path: Path) -> Replay:
    lines = path.read_text(encoding="utf-8").splitlines()
    return Replay([json.loads(line) for line in lines], path.name)

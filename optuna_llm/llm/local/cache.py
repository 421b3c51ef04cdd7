"""The folder that keeps weights and priors between runs."""

from collections.abc import Callable
from contextlib import suppress
import hashlib
import json
import os
from pathlib import Path
from typing import Any
import uuid


def cache_folder() -> Path:
    if chosen := os.environ.get("OPTUNA_LLM_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "optuna-llm"


def remember(key: tuple[object, ...], compute: Callable[[], Any]) -> Any:
    """The JSON value stored under the key; computed and stored if it is missing or damaged."""
    entry = cache_folder() / "answers" / f"{_digest(key)}.json"
    with suppress(OSError, ValueError, TypeError, RecursionError):
        value, checksum = json.loads(entry.read_bytes())
        if checksum == _digest([key, value]):
            return value
    value = compute()
    with suppress(OSError):  # A read-only cache costs time, but must not end a study.
        entry.parent.mkdir(parents=True, exist_ok=True)
        draft = entry.with_name(f"{uuid.uuid4().hex}.partial")
        draft.write_text(json.dumps([value, _digest([key, value])]))
        draft.replace(entry)
    return value


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=ascii).encode()).hexdigest()

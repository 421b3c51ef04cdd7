"""The folder that keeps weights and beliefs between runs."""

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
    entry = cache_folder() / "answers" / f"{hashlib.sha256(ascii(key).encode()).hexdigest()}.json"
    with suppress(OSError, ValueError):
        return json.loads(entry.read_bytes())
    value = compute()
    with suppress(OSError):  # A read-only cache costs time, but must not end a study.
        entry.parent.mkdir(parents=True, exist_ok=True)
        draft = entry.with_name(f"{uuid.uuid4().hex}.partial")
        draft.write_text(json.dumps(value))
        draft.replace(entry)
    return value

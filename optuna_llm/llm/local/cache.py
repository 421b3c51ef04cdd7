"""The folder that keeps weights and beliefs between runs."""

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


def load(key: str) -> Any:
    """What was stored under the key, or ``None`` if that is missing or damaged."""
    try:
        return json.loads(_entry(key).read_bytes())
    except (OSError, ValueError):
        return None


def store(key: str, value: Any) -> None:
    entry = _entry(key)
    draft = entry.with_name(f"{uuid.uuid4().hex}.partial")
    with suppress(OSError):  # A read-only cache costs time, but must not end a study.
        entry.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(json.dumps(value))
        draft.replace(entry)


def _entry(key: str) -> Path:
    return cache_folder() / "beliefs" / f"{hashlib.sha256(key.encode()).hexdigest()}.json"

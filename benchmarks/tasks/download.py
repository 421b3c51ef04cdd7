"""Get a data file from its makers or from the user's folder, and check that it is the one."""

from dataclasses import dataclass
import hashlib
from http.client import HTTPException
import os
from pathlib import Path
import tempfile
from urllib.request import urlopen


class MissingDataError(RuntimeError):
    """A data file is absent or altered. The message says what to fetch."""


@dataclass(frozen=True)
class Repository:
    """Files on GitHub, at one commit."""

    name: str
    commit: str
    folder: str  # where they are kept, under the data folder
    root: str = ""  # where they lie in the repository

    def fetch(self, file: str, sha256: str, data_dir: Path | None) -> Path:
        url = f"https://raw.githubusercontent.com/{self.name}/{self.commit}/{self.root}{file}"
        return fetch(url, f"{self.folder}/{file}", sha256, data_dir)


def fetch(url: str, name: str, sha256: str, data_dir: Path | None) -> Path:
    """The path of `name` under `data_dir`, or else under the user's cache, downloaded once."""
    path = (data_dir or _cache_dir()) / name
    if path.is_file() and _digest(path.read_bytes()) == sha256:
        return path

    remedy = f"Fetch {url} (SHA-256 {sha256}) and save it as {path}."
    if data_dir is not None:
        problem = "has the wrong checksum" if path.exists() else "is missing"
        raise MissingDataError(f"{name} {problem}. {remedy}")
    try:
        with urlopen(url, timeout=60) as response:
            content = response.read()
    except (OSError, HTTPException) as error:
        raise MissingDataError(f"{name} could not be downloaded: {error}. {remedy}") from error
    if _digest(content) != sha256:
        raise MissingDataError(f"The download of {name} has the wrong checksum. {remedy}")

    path.parent.mkdir(parents=True, exist_ok=True)
    # Renamed into place, so that another process never reads half a file.
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as partial:
        partial.write(content)
    os.replace(partial.name, path)
    return path


def _cache_dir() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "optuna-llm"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()

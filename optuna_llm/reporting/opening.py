"""Opening a storage that must exist already. Optuna would make an empty one of a mistyped name."""

from pathlib import Path

from optuna.storages import BaseStorage
from optuna.storages import JournalStorage
from optuna.storages import RDBStorage
from optuna.storages.journal import JournalFileBackend


def open_existing(location: str) -> BaseStorage:
    """The storage at a database URL, or in a SQLite or journal file."""
    try:
        return _open_url(location) if "://" in location else _open_file(Path(location))
    except Exception as error:  # Each driver has its own, which may quote a password.
        raise ValueError(
            f"Found no Optuna storage there ({type(error).__name__}). "
            "Give the URL or the file that the studies were run with, such as sqlite:///runs.db."
        ) from error


def _open_url(url: str) -> BaseStorage:
    from sqlalchemy import make_url  # as slow to import as Optuna, which also puts it off

    if (parts := make_url(url)).get_backend_name() == "sqlite":
        Path(parts.database or "").stat()
    return RDBStorage(url, skip_table_creation=True)


def _open_file(path: Path) -> BaseStorage:
    with path.open("rb") as file:
        start = file.read(16)
    if start.startswith(b"SQLite format"):
        return _open_url(f"sqlite:///{path}")
    if start and not start.startswith(b'{"op_code"'):
        raise ValueError("This is not a journal file.")
    return JournalStorage(JournalFileBackend(str(path)))

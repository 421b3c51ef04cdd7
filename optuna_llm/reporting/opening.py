"""Opening the storage that a command line names.

Each database driver has its own errors, which may quote a password, so only their type is shown.
"""

from pathlib import Path

from optuna.storages import BaseStorage
from optuna.storages import JournalStorage
from optuna.storages import RDBStorage
from optuna.storages import get_storage
from optuna.storages.journal import JournalFileBackend


def open_or_create(url: str) -> BaseStorage:
    try:
        return get_storage(url)
    except Exception as error:
        raise ValueError(
            f"Cannot open the storage ({type(error).__name__}). "
            "Give a database URL such as sqlite:///runs.db, in a folder that exists."
        ) from error


def open_existing(location: str) -> BaseStorage:
    """The storage at a database URL, or in a SQLite or journal file."""
    try:
        return _open_url(location) if "://" in location else _open_file(Path(location))
    except Exception as error:
        raise ValueError(
            f"Found no Optuna storage there ({type(error).__name__}). "
            "Give the URL or the file that the studies were run with, such as sqlite:///runs.db."
        ) from error


def _open_url(url: str) -> BaseStorage:
    from sqlalchemy import make_url  # as slow to import as Optuna, which also puts it off

    if (parts := make_url(url)).get_backend_name() == "sqlite":
        Path(parts.database or "").stat()  # or SQLite would make a file of a mistyped name
    return RDBStorage(url, skip_table_creation=True)


def _open_file(path: Path) -> BaseStorage:
    with path.open("rb") as file:
        start = file.read(16)
    if start.startswith(b"SQLite format"):
        return _open_url(f"sqlite:///{path}")
    if start and not start.startswith(b'{"op_code"'):
        raise ValueError("This is not a journal file.")
    return JournalStorage(JournalFileBackend(str(path)))

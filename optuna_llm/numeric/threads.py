"""Small matrices are fastest on one thread. On busy cores, BLAS's own threads cost tenfold."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from threading import Lock

from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

# The limit holds for the whole process. Threads that take turns also fight less over the GIL.
_lock = Lock()


@contextmanager
def one_thread() -> Iterator[None]:
    with _lock, _blas().limit(limits=1):
        yield


@cache
def _blas() -> ThreadpoolController:
    import_module("scipy.linalg")  # brings a BLAS of its own, which must be loaded to be found
    return ThreadpoolController().select(user_api="blas")

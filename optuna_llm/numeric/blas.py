"""Keeping BLAS's threads out of the way: on busy cores they slow small matrices tenfold."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextlib import nullcontext
from functools import cache
from importlib import import_module
import threading

import numpy as np
import scipy  # loads its parts on first use, which keeps our own import quick
from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

from optuna_llm.numeric.domain import Array


@contextmanager
def one_thread() -> Iterator[None]:
    """Not under ``n_jobs``: the limit is the whole process's, and would slow other objectives."""
    is_alone = threading.current_thread() is threading.main_thread()
    with _blas().limit(limits=1) if is_alone else nullcontext():
        yield


def matmul(a: Array, b: Array) -> Array:
    """``a @ b`` on SciPy's BLAS, which L-BFGS-B uses. NumPy's threads would fight with its own."""
    return np.asarray(scipy.linalg.blas.dgemm(1, b.T, a.T).T) if a.size and b.size else a @ b


@cache
def _blas() -> ThreadpoolController:
    import_module("scipy.linalg")  # brings a BLAS of its own, which must be loaded to be found
    return ThreadpoolController().select(user_api="blas")

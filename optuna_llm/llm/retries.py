"""How long a request may take, and when it is sent again.

The clients' own retries are switched off: they would go on, and be billed, after we had given up.
"""

from collections.abc import Callable
from concurrent.futures import Future
from concurrent.futures import wait
from contextvars import copy_context
from threading import Thread
from time import sleep
from typing import TypeVar

from optuna_llm.llm import faults

T = TypeVar("T")

PAUSES = (1.0, 2.0)  # seconds before each retry, unless the server names its own
_MAX_PAUSE = 60.0


def persist(send: Callable[[], T], timeout: float, pauses: tuple[float, ...]) -> T:
    for default in pauses:
        try:
            return within(timeout, send)
        except Exception as error:
            pause = _retry_after(error, default)
            if not (faults.is_worth_retrying(error) and pause <= _MAX_PAUSE):
                raise
        sleep(pause)
    return within(timeout, send)


def within(seconds: float | None, call: Callable[[], T]) -> T:
    """A client's timeout restarts with every byte, and a user's client may have none at all."""
    if seconds is None:
        return call()
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    # An executor would wait for a hung call at exit. LangChain's callbacks live in the context.
    Thread(target=copy_context().run, args=[run], daemon=True).start()
    if not wait([future], seconds).done:
        raise TimeoutError(f"no reply within {seconds:g} seconds")
    return future.result()


def _retry_after(error: Exception, default: float) -> float:
    try:
        return max(0.0, float(error.response.headers["retry-after"]))  # type: ignore[attr-defined]
    except (AttributeError, KeyError, ValueError):
        return default

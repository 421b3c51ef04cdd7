"""Telling a fault that may pass from one that the user must fix, and retrying the former.

The clients' own retries are switched off: they would go on, and be billed, after we had given up.
"""

from collections.abc import Callable
from collections.abc import Iterable
from concurrent.futures import Future
from concurrent.futures import wait
from contextvars import copy_context
from threading import Thread
from time import sleep
from typing import TypeVar

from optuna_llm.credentials import redact
from optuna_llm.errors import ModelError
from optuna_llm.errors import ModelSetupError

T = TypeVar("T")

TIMED_OUT = "The request timed out."
PAUSES = (1.0, 2.0)  # seconds before each retry, unless the server names its own
_MAX_PAUSE = 60.0

_CHECK_KEY = "Check the API key, such as OPENAI_API_KEY or ANTHROPIC_API_KEY"
_CHECK_ACCESS = "Check that the API key may use this model"
_CHECK_NAME = "Check the name in `model=`, and `base_url=` (OpenAI-compatible ones end in /v1)"
_CHECK_SETTINGS = "Check the model's name and settings"
_CHECK_BILLING = "Check the account's billing and spend limits"

_FIX_BY_STATUS = {
    400: _CHECK_SETTINGS,
    401: _CHECK_KEY,
    402: _CHECK_BILLING,
    403: _CHECK_ACCESS,
    404: _CHECK_NAME,
    405: _CHECK_NAME,
    422: _CHECK_SETTINGS,
}
_FIX_BY_CLUE = {
    # An empty account comes as a 429, like a rate limit, or as a 400.
    "insufficient_quota": _CHECK_BILLING,
    "spend_limit": _CHECK_BILLING,
    "credit_balance": _CHECK_BILLING,
    "credit balance": _CHECK_BILLING,
    "API usage limits": _CHECK_BILLING,
    # LangChain's names for every provider's errors, not all of which carry a status.
    "ModelAuthenticationError": _CHECK_KEY,
    "ModelPermissionDeniedError": _CHECK_ACCESS,
    "ModelNotFoundError": _CHECK_NAME,
    "ModelInvalidRequestError": _CHECK_SETTINGS,
    # Anthropic's client raises these before it sends anything.
    "no API key or authorization credentials": _CHECK_KEY,
    "` is not supported for": _CHECK_SETTINGS,
}
# These come as a 400 too, but concern one prompt and not the setup.
_ABOUT_THE_PROMPT = (
    "ContextOverflowError",
    "context length",
    "context size",
    "content_filter",
    "content_policy",
    "invalid_prompt",
)


def explain(error: Exception, secrets: Iterable[str] = ()) -> ModelError | ModelSetupError:
    """Our own exception for a client's, with no key in its message."""
    message = redact(f"{type(error).__name__}: {error}", secrets)[:500]
    if fix := _fix(error):
        return ModelSetupError(f"The model cannot be used. {fix}. ({message})")
    return ModelError(f"{TIMED_OUT} ({message})" if _is_timeout(error) else message)


def may_concern_the_schema(error: Exception) -> bool:
    return _fix(error) == _CHECK_SETTINGS


def with_retries(send: Callable[[], T], timeout: float, pauses: tuple[float, ...]) -> T:
    for default in pauses:
        try:
            return with_timeout(timeout, send)
        except Exception as error:
            pause = _retry_after(error, default)
            if not (_is_worth_retrying(error) and pause <= _MAX_PAUSE):
                raise
        sleep(pause)
    return with_timeout(timeout, send)


def with_timeout(seconds: float | None, call: Callable[[], T]) -> T:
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


def _is_worth_retrying(error: Exception) -> bool:
    """A timeout is not: the provider may still be writing, and billing, its first reply."""
    status = _status(error)
    may_pass = status in (408, 409, 429) or status >= 500 or getattr(error, "is_retryable", False)
    return may_pass and not (_is_timeout(error) or _fix(error))


def _fix(error: Exception) -> str | None:
    text = f"{_kinds(error)} {error} {getattr(error, 'body', '')}"  # Only the body has the code.
    if any(clue in text for clue in _ABOUT_THE_PROMPT):
        return None
    fixes = (fix for clue, fix in _FIX_BY_CLUE.items() if clue in text)
    return next(fixes, None) or _FIX_BY_STATUS.get(_status(error))


def _is_timeout(error: Exception) -> bool:
    return "Timeout" in _kinds(error) and not _status(error)


def _kinds(error: Exception) -> str:
    """Classes are matched by name, because no client has to be installed."""
    return " ".join(kind.__name__ for kind in type(error).__mro__)


def _status(error: Exception) -> int:
    status = getattr(error, "status_code", None)
    return status if isinstance(status, int) else 0

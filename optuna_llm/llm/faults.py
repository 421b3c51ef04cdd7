"""Telling a fault that may pass from one that the user must fix, and retrying the former.

The clients' own retries are switched off: they would go on, and be billed, after we had given up.
"""

from collections.abc import Callable
from collections.abc import Iterable
from concurrent.futures import Future
from concurrent.futures import wait
from contextvars import copy_context
import re
from threading import Thread
from time import sleep
from typing import Any
from typing import TypeVar

from optuna_llm.credentials import redact
from optuna_llm.errors import ModelError
from optuna_llm.errors import ModelSetupError
from optuna_llm.llm.providers import PROVIDERS

T = TypeVar("T")

TIMED_OUT = "The request timed out."
PAUSES = (1.0, 2.0)  # seconds before each retry, unless the server names its own
_MAX_PAUSE = 60.0

_KEYS = (
    "A provider's own, such as OPENAI_API_KEY, is not sent to another `base_url`. Give that "
    "server's key as `api_key=`, or in OPTUNA_LLM_API_KEY"
)
_FIXES = {
    "key": f"Check the API key. {_KEYS}",
    "access": f"Check that the API key is right, and may use this model. {_KEYS}",
    "name": "Check the name in `model=`, and `base_url=` (OpenAI-compatible ones end in /v1)",
    "settings": "Check the model's name and settings",
    "billing": "Check the account's billing and spend limits",
}
_CAUSE_BY_STATUS = {
    400: "settings",
    401: "key",
    402: "billing",
    403: "access",
    404: "name",
    405: "name",
    422: "settings",
}
# A gateway or a function may pass on any provider's error.
_CAUSE_BY_WORDS = {
    **{words: cause for row in PROVIDERS.values() for words, cause in row.errors.items()},
    # LangChain's names for every provider's errors, not all of which carry a status.
    "ContextOverflowError": "prompt",
    "ModelAuthenticationError": "key",
    "ModelPermissionDeniedError": "access",
    "ModelNotFoundError": "name",
    "ModelInvalidRequestError": "settings",
}
_LOST_CONNECTION = re.compile(r"Connect|NetworkError|RemoteProtocolError")
_RETRY_DELAY = re.compile(r"retryDelay\W+([\d.]+)s")  # Gemini's, in the body


def explain(error: Exception, secrets: Iterable[str] = ()) -> ModelError | ModelSetupError:
    """Our own exception for a client's, with no key in its message."""
    message = redact(f"{type(error).__name__}: {error}", secrets)[:500]
    if fix := _FIXES.get(_cause(error)):
        return ModelSetupError(f"The model cannot be used. {fix}. ({message})")
    return ModelError(f"{TIMED_OUT} ({message})" if _is_timeout(error) else message)


def may_concern_the_schema(error: Exception) -> bool:
    return _cause(error) == "settings"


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


def _retry_after(error: Any, default: float) -> float:
    if delay := _RETRY_DELAY.search(str(error)):
        return float(delay[1])
    headers = getattr(getattr(error, "response", error), "headers", None)
    try:
        return max(0.0, float((headers or _botocore(error)["HTTPHeaders"])["retry-after"]))
    except (KeyError, ValueError):
        return default


def _is_worth_retrying(error: Exception) -> bool:
    """A timeout is not: the provider may still be writing, and billing, its first reply."""
    if _is_timeout(error) or _cause(error):
        return False
    if status := _status(error):
        return status in (408, 409, 429) or status >= 500
    return getattr(error, "is_retryable", False) or bool(_LOST_CONNECTION.search(_kinds(error)))


def _cause(error: Exception) -> str:
    """What is wrong with the request, if anything. A fault of one prompt is none of the setup."""
    text = f"{_kinds(error)} {error} {getattr(error, 'body', '')}"  # Only the body has the code.
    causes = [cause for words, cause in _CAUSE_BY_WORDS.items() if words in text]
    if "prompt" in causes:
        return "prompt"
    return causes[0] if causes else _CAUSE_BY_STATUS.get(_status(error), "")


def _is_timeout(error: Exception) -> bool:
    return "Timeout" in _kinds(error) and not _status(error)


def _kinds(error: Exception) -> str:
    """Classes are matched by name, because no client has to be installed."""
    return " ".join(kind.__name__ for kind in type(error).__mro__)


def _status(error: Exception) -> int:
    places = [getattr(error, "status_code", None), _botocore(error).get("HTTPStatusCode")]
    places += [getattr(each, "code", None) for each in (error, error.__cause__)]  # Google's
    return next((status for status in places if isinstance(status, int) and status >= 400), 0)


def _botocore(error: Exception) -> dict[str, Any]:
    response = getattr(error, "response", None)
    return dict(response.get("ResponseMetadata", {})) if isinstance(response, dict) else {}

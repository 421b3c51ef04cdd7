"""Telling a fault that may pass from one that the user must fix."""

from collections.abc import Callable
from collections.abc import Iterable
from concurrent.futures import Future
from concurrent.futures import wait
from threading import Thread
from typing import TypeVar

from optuna_llm.credentials import redact
from optuna_llm.errors import ModelError
from optuna_llm.errors import ModelSetupError

T = TypeVar("T")

_CHECK_KEY = "Check the API key, such as OPENAI_API_KEY or ANTHROPIC_API_KEY"
_CHECK_NAME = "Check the name in `model=`, and `base_url=` (OpenAI-compatible ones end in /v1)"
_CHECK_BILLING = "Check the account's billing"
_FIX_BY_STATUS = {
    400: "Check the model's name and settings",
    401: _CHECK_KEY,
    402: _CHECK_BILLING,
    403: "Check that the API key may use this model",
    404: _CHECK_NAME,
    405: _CHECK_NAME,
    422: "Check the model's name and settings",
}
_FIX_BY_TEXT = {
    "insufficient_quota": _CHECK_BILLING,  # comes as a 429, like a rate limit
    "Could not resolve authentication": _CHECK_KEY,
}
# These come as a 400 too, but concern one prompt and not the setup.
_ABOUT_THE_PROMPT = ("ContextOverflow", "content_filter", "content_policy", "invalid_prompt")


def explain(error: Exception, secrets: Iterable[str] = ()) -> ModelError | ModelSetupError:
    """Our own exception for a client's, with no key in its message."""
    text = f"{type(error).__name__}: {error}"
    message = redact(text, secrets)[:500]
    status = getattr(error, "status_code", 0)
    fixes = (fix for clue, fix in _FIX_BY_TEXT.items() if clue in text)
    fix = next(fixes, None) or _FIX_BY_STATUS.get(status)
    if fix and not any(clue in text for clue in _ABOUT_THE_PROMPT):
        return ModelSetupError(f"The provider refused the request. {fix}. It said: {message}")
    return ModelError(message)


def within(seconds: float | None, call: Callable[[], T]) -> T:
    """A client's timeout restarts with every byte, and a user's client may have none at all."""
    if seconds is None:
        return call()
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    Thread(target=run, daemon=True).start()  # An executor would wait for a hung call at exit.
    if not wait([future], seconds).done:
        raise TimeoutError(f"no reply within {seconds:g} seconds")
    return future.result()

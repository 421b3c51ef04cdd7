"""Why a trial failed or was pruned, which Optuna logs but neither stores nor tells a sampler."""

from collections.abc import Sequence
import inspect
import sys
import textwrap

from optuna import TrialPruned

from optuna_llm.credentials import redact

_MAX_LENGTH = 1000


def find_cause(secrets: Sequence[str] = ()) -> str | None:
    """Called within ``after_trial``: the objective's exception, or what was wrong with its value.

    By then ``optimize`` has left its ``except`` block, and it logs the error only once the trial
    is closed to writing. So the error is read from its local variables.
    """
    frame = inspect.currentframe()
    while frame and frame.f_code.co_name != "_tell_with_warning":
        frame = frame.f_back
    if not (frame and frame.f_back):
        return None
    if complaint := frame.f_locals.get("values_conversion_failure_message"):
        return _tidy(complaint, secrets)
    # Under ask and tell, the user's own `except` block is still open.
    error = frame.f_back.f_locals.get("func_err", sys.exception())
    return describe(error, secrets) if error else None


def describe(error: BaseException, secrets: Sequence[str] = ()) -> str | None:
    """``"Type: message"`` without credentials, or ``None`` for a bare ``TrialPruned()``."""
    if message := str(error).strip():
        return _tidy(f"{type(error).__name__}: {message}", secrets)
    return None if isinstance(error, TrialPruned) else type(error).__name__


def _tidy(text: str, secrets: Sequence[str]) -> str:
    return textwrap.shorten(redact(text, secrets), _MAX_LENGTH, placeholder=" ...")

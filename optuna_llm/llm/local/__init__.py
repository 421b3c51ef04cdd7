"""The embedded back end, which runs a model on this machine."""

from optuna_llm.llm.local.model import DEFAULT_MODEL
from optuna_llm.llm.local.model import LocalModel

__all__ = ["DEFAULT_MODEL", "LocalModel"]

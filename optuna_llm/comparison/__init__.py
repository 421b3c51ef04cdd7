"""Samplers side by side on one objective."""

from optuna_llm.comparison.comparing import compare
from optuna_llm.comparison.result import Comparison

__all__ = ["Comparison", "compare"]

"""Optuna samplers driven by a language model."""

from optuna_llm import visualization
from optuna_llm.comparison import compare
from optuna_llm.diagnostics import report_curves
from optuna_llm.diagnostics import report_cv
from optuna_llm.errors import ModelError
from optuna_llm.errors import ModelSetupError
from optuna_llm.errors import OptunaLLMWarning
from optuna_llm.llm.budget import Budget
from optuna_llm.samplers import old_pickles
from optuna_llm.samplers.acquisition import LLMAcquisitionSampler
from optuna_llm.samplers.annealing import LLMAnnealingSampler
from optuna_llm.samplers.artifacts import get_artifact
from optuna_llm.samplers.artifacts import suggest_artifact
from optuna_llm.samplers.base import LLMSampler
from optuna_llm.samplers.greedy import LLMGreedySampler
from optuna_llm.samplers.guided import LLMGuidedSampler
from optuna_llm.samplers.opro import OPROLiteSampler
from optuna_llm.study.records import get_calls

old_pickles.supply_old_names()

__all__ = [
    "Budget",
    "LLMAcquisitionSampler",
    "LLMAnnealingSampler",
    "LLMGreedySampler",
    "LLMGuidedSampler",
    "LLMSampler",
    "ModelError",
    "ModelSetupError",
    "OPROLiteSampler",
    "OptunaLLMWarning",
    "compare",
    "get_artifact",
    "get_calls",
    "report_curves",
    "report_cv",
    "suggest_artifact",
    "visualization",
]

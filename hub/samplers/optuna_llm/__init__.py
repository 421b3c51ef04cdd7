from optuna_llm import Budget
from optuna_llm import LLMAcquisitionSampler
from optuna_llm import LLMAnnealingSampler
from optuna_llm import LLMGreedySampler
from optuna_llm import LLMGuidedSampler
from optuna_llm import OPROLiteSampler
from optuna_llm import report_curves
from optuna_llm import report_cv

__all__ = [
    "Budget",
    "LLMAcquisitionSampler",
    "LLMAnnealingSampler",
    "LLMGreedySampler",
    "LLMGuidedSampler",
    "OPROLiteSampler",
    "report_curves",
    "report_cv",
]

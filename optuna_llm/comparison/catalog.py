"""Samplers by name."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any
import warnings

from optuna.exceptions import ExperimentalWarning
from optuna.samplers import BaseSampler
from optuna.samplers import CmaEsSampler
from optuna.samplers import GPSampler
from optuna.samplers import RandomSampler
from optuna.samplers import TPESampler

from optuna_llm.samplers.acquisition import LLMAcquisitionSampler
from optuna_llm.samplers.annealing import LLMAnnealingSampler
from optuna_llm.samplers.greedy import LLMGreedySampler
from optuna_llm.samplers.guided import LLMGuidedSampler
from optuna_llm.samplers.opro import OPROLiteSampler

SamplerFactory = Callable[..., BaseSampler]


def _cmaes(*, seed: int) -> BaseSampler:
    # CMA-ES knows no categories, so TPE chooses them. The margin keeps integers from freezing.
    with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
        return CmaEsSampler(
            seed=seed,
            with_margin=True,
            independent_sampler=TPESampler(seed=seed),
            warn_independent_sampling=False,
        )


def _gp(*, seed: int) -> BaseSampler:
    # The process leaves out conditional parameters, which would otherwise be drawn at random.
    tpe = TPESampler(seed=seed)
    return GPSampler(seed=seed, independent_sampler=tpe, warn_independent_sampling=False)


def _smac(*, seed: int) -> BaseSampler:
    from optuna_llm.comparison.smac_sampler import SMACSampler

    return SMACSampler(seed=seed)


LLM_SAMPLERS: dict[str, SamplerFactory] = {
    "guided": LLMGuidedSampler,
    "greedy": LLMGreedySampler,
    "annealing": LLMAnnealingSampler,
    "opro": OPROLiteSampler,
    "acquisition": LLMAcquisitionSampler,
}
BASELINES: dict[str, SamplerFactory] = {
    "tpe": TPESampler,
    "random": RandomSampler,
    "cmaes": _cmaes,
    "gp": _gp,
    "smac": _smac,
}
NAMES = (*LLM_SAMPLERS, *BASELINES)
_MODULE_OF_EXTRA = {"cmaes": "cmaes", "gp": "torch", "smac": "smac"}


def sampler_factory(name: str, **llm_options: Any) -> SamplerFactory:
    """A function from ``seed=`` to the named sampler. Baselines ignore ``llm_options``."""
    if name in LLM_SAMPLERS:
        return partial(LLM_SAMPLERS[name], **llm_options)
    if name not in BASELINES:
        raise ValueError(f"There is no sampler named {name!r}. Choose from {', '.join(NAMES)}.")
    # Checked now, because GPSampler would miss torch only after its startup trials.
    if (module := _MODULE_OF_EXTRA.get(name)) and find_spec(module) is None:
        raise ImportError(
            f"The {name} sampler needs {module}. "
            f'In your copy of optuna-llm, run: pip install ".[{name}]"'
        )
    return BASELINES[name]

"""The samplers to compare: by name, by class, or from a function of a seed."""

from collections.abc import Callable
from collections.abc import Iterable
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
import hashlib
from importlib.util import find_spec
import inspect
from typing import Any
import warnings

from optuna.exceptions import ExperimentalWarning
from optuna.samplers import BaseSampler
from optuna.samplers import CmaEsSampler
from optuna.samplers import GPSampler
from optuna.samplers import RandomSampler
from optuna.samplers import TPESampler

from optuna_llm.credentials import redact
from optuna_llm.llm.local import DEFAULT_MODEL
from optuna_llm.samplers.acquisition import LLMAcquisitionSampler
from optuna_llm.samplers.annealing import LLMAnnealingSampler
from optuna_llm.samplers.base import LLMSampler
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
SINGLE_OBJECTIVE = ("cmaes", "smac")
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


Samplers = Iterable[str | type[BaseSampler]] | Mapping[str, str | SamplerFactory]


@dataclass(frozen=True)
class SamplerSpec:
    label: str
    factory: SamplerFactory
    settings: str  # as in `StudyKey`
    model: str | None


def make_sampler(factory: SamplerFactory, seed: int) -> BaseSampler:
    parameters = inspect.signature(factory).parameters.values()
    by_keyword = any(p.name == "seed" or p.kind == p.VAR_KEYWORD for p in parameters)
    sampler = factory(seed=seed) if by_keyword else factory(seed)
    if not isinstance(sampler, BaseSampler):
        raise TypeError(f"A function in samplers must make a sampler, but gave {sampler!r}.")
    return sampler


def read_samplers(samplers: Samplers, **options: Any) -> list[SamplerSpec]:
    """``options`` are the ``model``, ``base_url``, ``api_key`` and ``task`` of our samplers."""
    if isinstance(samplers, str):
        samplers = [name.strip() for name in samplers.split(",")]
    if not isinstance(samplers, Mapping):
        samplers = {_label(sampler): sampler for sampler in samplers}
    if not samplers:
        raise ValueError('There is nothing to compare. Pass samplers such as ["guided", "tpe"].')
    return [_read_sampler(label, sampler, options) for label, sampler in samplers.items()]


def _read_sampler(label: str, sampler: object, options: dict[str, Any]) -> SamplerSpec:
    if isinstance(sampler, str):
        factory = sampler_factory(sampler, **options)
    elif isinstance(sampler, type) and issubclass(sampler, LLMSampler):
        # Only those given, as a subclass may fix the others itself.
        given = {name: value for name, value in options.items() if value is not None}
        factory = partial(sampler, **given)
    elif callable(sampler):
        factory = sampler
    else:
        raise _needs_factory(sampler)

    example = make_sampler(factory, seed=0)
    kind = next((name for name, cls in LLM_SAMPLERS.items() if cls is sampler), sampler)
    settings: list[str | None] = [kind if isinstance(kind, str) else type(example).__name__]
    model = None
    if isinstance(example, LLMSampler):
        model = _model_name(example.model)
        chosen = None if model == f"local:{DEFAULT_MODEL}" else model
        settings += [chosen, example.base_url, example.task or None]
    # Storages hold this digest, so a change to it would keep their studies from resuming.
    digest = hashlib.sha256(repr(settings).encode()).hexdigest()[:8]
    return SamplerSpec(label, factory, digest, model and redact(model))


def _model_name(model: object) -> str:
    if isinstance(model, str):
        return model
    for attribute in ("model_name", "model", "model_id", "__name__"):  # LangChain's, a function's
        name = getattr(model, attribute, None)
        if isinstance(name, str):
            return name
    return type(model).__name__


def _label(sampler: object) -> str:
    if isinstance(sampler, str):
        return sampler
    if isinstance(sampler, type):
        return sampler.__name__
    raise _needs_factory(sampler)


def _needs_factory(sampler: object) -> TypeError:
    kind = type(sampler).__name__ if isinstance(sampler, BaseSampler) else "TPESampler"
    return TypeError(
        "Each seed needs a sampler of its own, so pass a name, a class, or a label and a "
        f'function: samplers={{"mine": lambda seed: {kind}(seed=seed), "tpe": "tpe"}}'
    )

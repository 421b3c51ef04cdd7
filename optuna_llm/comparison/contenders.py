"""What a user passes as ``samplers``, in one form."""

from collections.abc import Iterable
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
import inspect
import os
from typing import Any

from optuna.samplers import BaseSampler

from optuna_llm.comparison.catalog import LLM_SAMPLERS
from optuna_llm.comparison.catalog import SamplerFactory
from optuna_llm.comparison.catalog import sampler_factory
from optuna_llm.comparison.fingerprint import fingerprint
from optuna_llm.samplers.base import LLMSampler

Samplers = Iterable[str | type[BaseSampler]] | Mapping[str, str | SamplerFactory]


@dataclass(frozen=True)
class Contender:
    label: str
    factory: SamplerFactory
    settings: str  # a fingerprint of all that shapes its choices


def make_sampler(factory: SamplerFactory, seed: int) -> BaseSampler:
    parameters = inspect.signature(factory).parameters.values()
    by_keyword = any(p.name == "seed" or p.kind == p.VAR_KEYWORD for p in parameters)
    sampler = factory(seed=seed) if by_keyword else factory(seed)
    if not isinstance(sampler, BaseSampler):
        raise TypeError(f"A function in samplers must make a sampler, but gave {sampler!r}.")
    return sampler


def read_contenders(samplers: Samplers, **options: Any) -> list[Contender]:
    """``options`` are the ``model``, ``base_url`` and ``task`` of language-model samplers."""
    if isinstance(samplers, str):
        samplers = [name.strip() for name in samplers.split(",")]
    if not isinstance(samplers, Mapping):
        samplers = {_label(sampler): sampler for sampler in samplers}
    if not samplers:
        raise ValueError('There is nothing to compare. Pass samplers such as ["guided", "tpe"].')
    return [_contender(label, sampler, options) for label, sampler in samplers.items()]


def _contender(label: str, sampler: object, options: dict[str, Any]) -> Contender:
    default_model = os.environ.get("OPTUNA_LLM_MODEL")
    model, base_url, task = options["model"] or default_model, options["base_url"], options["task"]
    sampler = next((name for name, kind in LLM_SAMPLERS.items() if kind is sampler), sampler)
    if isinstance(sampler, str):
        llm_settings = [model, base_url, task] if sampler in LLM_SAMPLERS else []
        settings = fingerprint(sampler, *llm_settings)
        return Contender(label, sampler_factory(sampler, **options), settings)
    if isinstance(sampler, type) and issubclass(sampler, LLMSampler):
        # Only those given, as a subclass may fix the others itself.
        given = {name: value for name, value in options.items() if value is not None}
        settings = fingerprint(sampler, model, *filter(None, [base_url, task]))
        return Contender(label, partial(sampler, **given), settings)
    if not callable(sampler):
        raise _needs_factory(sampler)
    asks_model = isinstance(make_sampler(sampler, seed=0), LLMSampler)
    return Contender(label, sampler, fingerprint(sampler, default_model if asks_model else None))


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

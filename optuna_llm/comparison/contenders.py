"""What a user passes as ``samplers``, in one form."""

from collections.abc import Iterable
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
import hashlib
import inspect
import os
from typing import Any

from optuna.samplers import BaseSampler

from optuna_llm.comparison.catalog import LLM_SAMPLERS
from optuna_llm.comparison.catalog import SamplerFactory
from optuna_llm.comparison.catalog import sampler_factory
from optuna_llm.samplers.base import LLMSampler

Samplers = Iterable[str | type[BaseSampler]] | Mapping[str, str | SamplerFactory]


@dataclass(frozen=True)
class Contender:
    label: str
    factory: SamplerFactory
    settings: str  # as in `Entry`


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
    if isinstance(example, LLMSampler):
        settings += [_model_name(example.model), example.base_url, example.task or None]
    # Storages hold this digest, so a change to it would keep their studies from resuming.
    return Contender(label, factory, hashlib.sha256(repr(settings).encode()).hexdigest()[:8])


def _model_name(model: object) -> str | None:
    """``None`` is the embedded model."""
    if model is None:
        return os.environ.get("OPTUNA_LLM_MODEL")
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

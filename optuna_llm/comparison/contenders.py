"""What a user passes as ``samplers``, in one form."""

from collections.abc import Iterable
from collections.abc import Mapping
from dataclasses import dataclass
import inspect
import os
from typing import Any

from optuna.samplers import BaseSampler

from optuna_llm.comparison.catalog import LLM_SAMPLERS
from optuna_llm.comparison.catalog import SamplerFactory
from optuna_llm.comparison.catalog import sampler_factory
from optuna_llm.comparison.fingerprint import fingerprint

Samplers = Iterable[str | type[BaseSampler]] | Mapping[str, str | SamplerFactory]


@dataclass(frozen=True)
class Contender:
    label: str
    factory: SamplerFactory
    settings: str  # a fingerprint of all that shapes its choices

    def make(self, seed: int) -> BaseSampler:
        by_keyword = "seed" in inspect.signature(self.factory).parameters
        sampler = self.factory(seed=seed) if by_keyword else self.factory(seed)
        if not isinstance(sampler, BaseSampler):
            raise TypeError(f"{self.label!r} must make a sampler, but gave {sampler!r}.")
        return sampler


def read_contenders(
    samplers: Samplers, *, model: Any, base_url: str | None, task: str | None
) -> list[Contender]:
    if isinstance(samplers, str):
        samplers = [name.strip() for name in samplers.split(",")]
    if not isinstance(samplers, Mapping):
        samplers = {_label(sampler): sampler for sampler in samplers}
    if not samplers:
        raise ValueError('There is nothing to compare. Pass samplers such as ["guided", "tpe"].')

    options = {"model": model, "base_url": base_url, "task": task}
    given = {name: value for name, value in options.items() if value is not None}
    default_model = os.environ.get("OPTUNA_LLM_MODEL") or None
    contenders = []
    for label, sampler in samplers.items():
        sampler = _NAME_OF_CLASS.get(getattr(sampler, "__name__", ""), sampler)
        if isinstance(sampler, str):
            factory = sampler_factory(sampler, **given)
            shaping = (model or default_model, _address(base_url), task)
            settings = fingerprint(sampler, *(shaping if sampler in LLM_SAMPLERS else ()))
        elif callable(sampler):
            factory = sampler
            asks_model = type(Contender(label, factory, "").make(0)).__name__ in _NAME_OF_CLASS
            settings = fingerprint(factory, default_model if asks_model else None)
        else:
            raise _needs_factory(sampler)
        contenders.append(Contender(label, factory, settings))
    return contenders


_NAME_OF_CLASS = {class_name: name for name, class_name in LLM_SAMPLERS.items()}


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


def _address(url: str | None) -> str | None:
    """The URL without its credentials, as a new key does not make a new server."""
    return url and url.partition("?")[0].rpartition("@")[2].rpartition("://")[2].rstrip("/")

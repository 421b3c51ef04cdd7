"""A sampler pickles as its class and its constructor's arguments, and is built again from them.

The arguments are plain data with no key, so a pickle outlives any change inside this package.
"""

import copy
from dataclasses import MISSING
from dataclasses import asdict
from dataclasses import dataclass
from dataclasses import fields
from pkgutil import resolve_name
from typing import Any

from pydantic import SecretStr

from optuna_llm.llm.chat_settings import ChatSettings
from optuna_llm.prompts.code import Code
from optuna_llm.samplers import old_pickles

_MODELS = ("model", "advisor")


def reduce(sampler: Any) -> tuple[Any, ...]:
    """The state is the arguments, with any attributes that a user's subclass has added."""
    cls = type(sampler)
    derived = _derived_attributes(cls)
    state = {name: value for name, value in sampler.__getstate__().items() if name not in derived}
    if sampler.api_key:
        arguments = {field.name for field in fields(_our_class(cls))} - {"api_key"}
        others = {name: value for name, value in state.items() if name not in arguments}
        state |= _without(sampler.api_key.get_secret_value(), others)
    state["code"] = str(sampler.code)
    if sampler.budget:
        state["budget"] = asdict(sampler.budget)
    for name in _MODELS:
        if hasattr(state.get(name), "invoke") or isinstance(state.get(name), ChatSettings):
            state[name] = asdict(ChatSettings.of(state[name]))
    is_ours = cls is _our_class(cls)
    return object.__new__, (_PublicName(cls.__name__) if is_ours else cls,), state


def restore(sampler: Any, state: dict[str, Any]) -> None:
    """An argument that is newer than the pickle takes its default."""
    if "seed" in state and "_model" in state:  # A copy's state is whole.
        vars(sampler).update(state)
        return
    cls = _our_class(type(sampler))
    if "seed" not in state:
        state = old_pickles.upgrade(state, {field.name for field in fields(cls)})
    for field in fields(cls):
        make = field.default_factory
        setattr(sampler, field.name, field.default if make is MISSING else make())
    vars(sampler).update(state)
    sampler.code = Code(sampler.code or "")
    for name in _MODELS:
        if isinstance(state.get(name), dict):
            setattr(sampler, name, ChatSettings(**state[name]))
    cls.__post_init__(sampler)  # A subclass's own has run, and the state holds what it made.


def duplicate(sampler: Any, memo: dict[int, Any] | None = None) -> Any:
    """A copy, deep if given a ``memo``. It stays in this process, so it keeps keys and clients."""
    twin = object.__new__(type(sampler))
    state = {name: value for name, value in sampler.__getstate__().items() if name != "_history"}
    if memo is not None:
        memo[id(sampler)] = twin
        for name in _MODELS:
            if hasattr(state.get(name), "invoke"):
                memo[id(state[name])] = state[name]
        state = copy.deepcopy(state, memo)
    twin.__setstate__(state)
    return twin


@dataclass(frozen=True)
class _PublicName:
    """Unpickles as the class that ``optuna_llm`` exports, whichever module defines it by then."""

    name: str

    def __reduce__(self) -> tuple[Any, ...]:
        return resolve_name, (f"optuna_llm:{self.name}",)


def _our_class(cls: type) -> Any:
    return next(base for base in cls.__mro__ if base.__module__.startswith("optuna_llm."))


def _derived_attributes(cls: type) -> set[str]:
    """What this package works out from the arguments, as seen on a sampler built with none."""
    bare: Any = object.__new__(cls)
    restore(bare, {"model": lambda prompt, schema: "", "seed": 0})
    ours = _our_class(cls)
    return {*vars(bare), *dir(ours)} - {field.name for field in fields(ours)}


def _without(key: str, value: Any) -> Any:
    """A subclass may have kept the key too, alone or among its options."""
    if type(value) is dict:
        return {name: _without(key, part) for name, part in value.items()}
    text = value.get_secret_value() if isinstance(value, SecretStr) else value
    return None if isinstance(text, str) and text.strip() == key else value

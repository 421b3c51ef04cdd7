"""Reading the samplers that version 0.1.0 pickled, as their inner objects and not their arguments.

Those objects are only read here, so their classes are free to change or go.
"""

from functools import partial
from importlib import import_module
import sys
from types import ModuleType
from typing import Any

_OLD_NAMES = {
    "llm.budget": "Budget",
    "llm.clients": "connect",
    "llm.function": "FunctionModel",
    "llm.hosted": "HostedModel",
    "llm.local.model": "LocalModel",
    "llm.local.weights": "Weights",
    "llm.recipes": "_wrap",
    "samplers.climb": "Rules",
    "study.diagnostics": "Diagnostics",
}
_OLD_DEFAULT_TIMEOUT = 120.0


class _Gone:
    """Holds the attributes of an object whose class no longer exists."""


def supply_old_names() -> None:
    """``pickle.load`` imports every name in a pickle before a sampler gets to see its state."""
    for path, name in _OLD_NAMES.items():
        path = f"optuna_llm.{path}"
        try:
            module = import_module(path)
        except ModuleNotFoundError:
            module = sys.modules[path] = ModuleType(path)
        vars(module).setdefault(name, _Gone)


def upgrade(old: dict[str, Any], arguments: set[str]) -> dict[str, Any]:
    """Today's state. Most arguments were kept as they came, under a leading underscore."""
    state = {name[1:] if name[1:] in arguments else name: value for name, value in old.items()}
    state["diagnostics"] = vars(state["diagnostics"])["_shown"]
    state["budget"] = state["budget"] and vars(state["budget"])
    rules = state.pop("_rules", None)
    if "n_rounds" in arguments:
        state["n_rounds"] = vars(rules)["n_rounds"]
    state["_addresses"] = {}
    for role in ("advisor", "model"):  # The model's base_url is the sampler's.
        if state.get(role) is not None:
            backend = vars(state[role])
            state[role], state["base_url"] = _model(backend)
            state["_addresses"][role] = backend.get("_destination", "")
            timeout = backend.get("timeout", backend.get("_timeout"))
            if timeout and backend.get("_timeout") != _OLD_DEFAULT_TIMEOUT:
                state["timeout"] = timeout
    return state


def _model(backend: dict[str, Any]) -> tuple[Any, str | None]:
    """The ``model`` and ``base_url`` that a back end was made from."""
    if "function" in backend:
        return backend["function"], None
    if "_weights" in backend:
        weights = vars(backend["_weights"])
        name, path = weights["_name"], weights["path"].as_posix()
        was_cached = f"/models/{name}" in path
        return f"local:{name if was_cached else path}", None
    if len(backend["_recipe"].args) == 3:
        name, base_url, _ = backend["_recipe"].args
        return name, base_url
    return _chat_settings(backend["_recipe"]), None


def _chat_settings(recipe: "partial[Any]") -> dict[str, Any]:
    if recipe.args:
        wrapper, inner = recipe.args
        return _chat_settings(wrapper) | {"bound": _chat_settings(inner)}
    return {"cls": recipe.func, "settings": recipe.keywords, "bound": None}

"""Building LangChain chat models from recipes that hold no key, and so are safe to pickle."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
import json
import os
from typing import TYPE_CHECKING
from typing import Any

from optuna_llm import credentials
from optuna_llm.errors import ModelSetupError

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

N_RETRIES = 2

_KEY_VARIABLES = {
    "openai": ("OPENAI_API_KEY",),
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
}


def connect(name: str, base_url: str | None, timeout: float) -> "BaseChatModel":
    """A chat model for ``"provider:model"``. With a ``base_url``, a bare name means OpenAI's."""
    provider = name.partition(":")[0]
    if base_url and not (":" in name and _is_provider(provider)):
        provider, name = "openai", f"openai:{name}"
    options: dict[str, Any] = {"timeout": timeout, "max_retries": N_RETRIES}
    if base_url:
        options["base_url"] = base_url
    if base_url and provider == "openai":
        options["use_responses_api"] = False  # Few compatible servers have it.
    if (variables := _KEY_VARIABLES.get(provider)) and not any(map(os.environ.get, variables)):
        if not base_url:
            raise ModelSetupError(f"{name} needs an API key. Set {variables[0]}.")
        options["api_key"] = "none"  # The clients insist on one.

    try:
        from langchain.chat_models import init_chat_model

        return init_chat_model(name, **options)  # type: ignore[no-any-return]
    except ImportError as error:
        fix = f'".[{provider}]" in the optuna-llm checkout' if variables else "langchain"
        raise ModelSetupError(f"{name} needs a package: pip install {fix}. ({error})") from None
    except Exception as error:
        raise ModelSetupError(
            f'Cannot use the model {name!r}. Name it as "provider:model", such as "openai:..." or '
            f'"anthropic:...", or as "local:path/model.gguf". ({credentials.redact(str(error))})'
        ) from None


def recipe_for(chat: "BaseChatModel") -> Callable[[], "BaseChatModel"]:
    """Rebuilds a user's chat model from its plain settings; keys come from the environment."""
    settings = {}
    for name in chat.model_fields_set:
        with suppress(TypeError, ValueError):  # Clients, callbacks and secrets are not JSON.
            text = json.dumps({name: (value := getattr(chat, name))})
            is_secret = credentials.is_credential(name, value) or credentials.redact(text) != text
            if not (is_secret or "header" in text or "query" in text):
                settings[name] = value
    return partial(type(chat), **settings)


def secrets_of(chat: "BaseChatModel") -> list[str]:
    """What a server might echo in an error message."""
    keys = [v.get_secret_value() for v in vars(chat).values() if hasattr(v, "get_secret_value")]
    return [*keys, *map(str, (getattr(chat, "default_headers", None) or {}).values())]


def _is_provider(prefix: str) -> bool:
    if prefix in (*_KEY_VARIABLES, "azure_openai"):
        return True
    return prefix.isidentifier() and find_spec(f"langchain_{prefix}") is not None

"""Building a LangChain chat model, so that a key goes only to its own provider."""

from importlib.util import find_spec
import os
from typing import Any

from pydantic import ValidationError

from optuna_llm.credentials import redact
from optuna_llm.errors import ModelSetupError
from optuna_llm.llm.chat_settings import ChatSettings
from optuna_llm.llm.providers import BY_MODEL_FAMILY
from optuna_llm.llm.providers import PROVIDERS
from optuna_llm.llm.providers import Options
from optuna_llm.llm.providers import Provider
from optuna_llm.llm.providers import provider_of

_NO_KEY = "none"  # Given no key at all, a client takes the one in the environment.


def from_name(name: str, base_url: str | None, key: str | None, timeout: float) -> Any:
    prefix, model = split_name(name)
    if base_url and not name.startswith(f"{prefix}:"):
        prefix = "openai"  # A server's own names, such as "llama3:8b", get OpenAI's protocol.
    provider = PROVIDERS.get(prefix, Provider(name=prefix))
    if base_url and prefix not in PROVIDERS:
        raise ModelSetupError(
            f"base_url does not work with {name!r}. For an OpenAI-compatible server, name it "
            f'"openai:{model}". Otherwise pass your own LangChain chat model.'
        )
    try:
        options = provider.limits(timeout) | _credentials(provider, base_url, key)
        if base_url:
            options |= provider.with_url(base_url)

        from langchain.chat_models import init_chat_model

        return init_chat_model(model, model_provider=provider.name or None, **options)
    except ImportError as error:
        fix = "Install langchain and its package for this provider"
        if provider.extra:
            fix = f'Run pip install ".[{provider.extra}]" in the optuna-llm checkout'
        raise ModelSetupError(f"{name} needs a package. {fix}. ({error})") from None
    except Exception as error:
        reason = _cause_of(error, key)
    if not prefix:
        reason = (
            'Name it as "provider:model", such as "openai:..." or "anthropic:...", or as '
            f'"local:path/model.gguf". ({reason})'
        )
    raise ModelSetupError(f"Cannot use the model {name!r}. {reason}")


def from_settings(settings: ChatSettings, key: str | None) -> Any:
    """A user's chat model, after a pickle has left out its key."""
    provider, url = provider_of(settings.innermost.cls), settings.innermost.url
    has_own_key = _has_key(provider) or not provider.name
    if has_own_key and _is_own_address(provider, url):
        key = None
    try:
        return settings.build(**_credentials(provider, url, key))
    except Exception as error:
        reason = _cause_of(error, key)
    raise ModelSetupError(f"Cannot build a {settings.innermost.cls.__name__}. {reason}")


def split_name(name: str) -> tuple[str, str]:
    """The provider that a name gives or implies, if any, and the model's name there."""
    prefix, colon, model = name.partition(":")
    if colon and prefix in PROVIDERS:
        return prefix, model
    if colon and prefix.isidentifier() and find_spec(f"langchain_{prefix}"):
        return prefix, model
    return BY_MODEL_FAMILY.get(name.partition("-")[0], Provider()).name, name


def _cause_of(error: Exception, key: str | None) -> str:
    text = str(error)
    if isinstance(error, ValidationError):  # Its text also shows the arguments, with the key.
        text = " ".join(part["msg"].removeprefix("Value error, ") for part in error.errors())
    return " ".join(redact(text, [key or ""]).split())


def _credentials(provider: Provider, url: str | None, key: str | None) -> Options:
    if not _is_own_address(provider, url):
        if provider.without_key and not key:
            return provider.without_key()
        return provider.with_key(key or _NO_KEY) | _without_own_headers(provider, key or _NO_KEY)
    if key:
        return provider.with_key(key)
    if provider.key_variables and not _has_key(provider):
        if url:  # The provider's variable may name a server that needs no key.
            return provider.with_key(_NO_KEY)
        raise ModelSetupError(
            f"It needs an API key. Set {provider.key_variables[0]}, or pass `api_key=`."
        )
    return {}


def _has_key(provider: Provider) -> bool:
    return any(os.environ.get(name) for name in provider.key_variables)


def _is_own_address(provider: Provider, url: str | None) -> bool:
    own = [provider.api_url, *(os.environ.get(name, "") for name in provider.url_variables)]
    return not url or url.rstrip("/") in [address.rstrip("/") for address in own]


def _without_own_headers(provider: Provider, key: str) -> Options:
    """Headers from the environment may hold a key too. They can only be overwritten."""
    lines = os.environ.get(provider.headers_variable, "").splitlines()
    names = [line.partition(":")[0].strip() for line in lines if ":" in line]
    for_key = {"authorization": f"Bearer {key}", "x-api-key": key, "api-key": key}
    headers = {name: for_key.get(name.lower(), "") for name in names}
    return {"default_headers": headers} if headers else {}

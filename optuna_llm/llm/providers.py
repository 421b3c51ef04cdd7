"""From a model's name to a LangChain chat model."""

from importlib.util import find_spec
import os
from typing import TYPE_CHECKING
from typing import Any

from optuna_llm.credentials import redact
from optuna_llm.errors import ModelSetupError

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

_KEY_VARIABLES = {
    "openai": ("OPENAI_API_KEY",),
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
}
_PROVIDER_BY_FAMILY = {"gpt": "openai", "claude": "anthropic"}


def connect(name: str, base_url: str | None, key: str | None, timeout: float) -> "BaseChatModel":
    name = _with_provider(name, base_url)
    provider = name.partition(":")[0]
    options = _access(name, provider, base_url, key)
    options |= {"timeout": timeout, "max_retries": 0}
    try:
        from langchain.chat_models import init_chat_model

        return init_chat_model(name, **options)  # type: ignore[no-any-return]
    except ImportError as error:
        fix = "Install langchain and its package for this provider"
        if provider in _KEY_VARIABLES:
            fix = f'Run pip install ".[{provider}]" in the optuna-llm checkout'
        raise ModelSetupError(f"{name} needs a package. {fix}. ({error})") from None
    except Exception as error:
        reason = redact(str(error)).strip().partition("\n")[0]
        raise ModelSetupError(
            f'Cannot use the model {name!r}. Name it as "provider:model", such as "openai:..." or '
            f'"anthropic:...", or as "local:path/model.gguf". ({reason})'
        ) from None


def named_provider(name: str) -> str | None:
    """The provider that a name gives or implies. A server's own name has none."""
    prefix, colon, _ = name.partition(":")
    if colon and _is_provider(prefix):
        return prefix
    return _PROVIDER_BY_FAMILY.get(name.partition("-")[0])


def _access(name: str, provider: str, base_url: str | None, key: str | None) -> dict[str, Any]:
    """The options that say where the model is, and which key goes there."""
    variables = _KEY_VARIABLES.get(provider, ())
    if not base_url:
        if variables and not key and not any(map(os.environ.get, variables)):
            raise ModelSetupError(f"{name} needs an API key. Set {variables[0]}.")
        return {"api_key": key} if key else {}
    # Without a key the clients would send the one in the environment.
    options: dict[str, Any] = {"base_url": base_url, "api_key": key or "none"}
    if provider == "openai":
        options["use_responses_api"] = False  # Few compatible servers have it.
    return options


def _with_provider(name: str, base_url: str | None) -> str:
    """A server's own names, such as ``"llama3:8b"``, are asked for in OpenAI's protocol."""
    named = named_provider(name)
    if named and name.startswith(f"{named}:"):
        return name
    provider = "openai" if base_url else named
    return f"{provider}:{name}" if provider else name


def _is_provider(prefix: str) -> bool:
    if prefix in (*_KEY_VARIABLES, "azure_openai"):
        return True
    return prefix.isidentifier() and find_spec(f"langchain_{prefix}") is not None

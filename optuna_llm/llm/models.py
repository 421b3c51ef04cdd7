"""From the user's ``model=`` to a back end."""

from functools import partial
import math
import os
from typing import TYPE_CHECKING
from typing import TypeAlias
from typing import cast
from urllib.parse import urlsplit

from optuna_llm.llm import clients
from optuna_llm.llm import recipes
from optuna_llm.llm import retries
from optuna_llm.llm.function import FunctionModel
from optuna_llm.llm.function import ModelFunction
from optuna_llm.llm.hosted import HostedModel
from optuna_llm.llm.local import DEFAULT_MODEL
from optuna_llm.llm.local import LocalModel
from optuna_llm.llm.question import Model

if TYPE_CHECKING:
    from langchain_core.language_models import LanguageModelLike

ModelLike: TypeAlias = "str | LanguageModelLike | ModelFunction"

DEFAULT_TIMEOUT = 120.0


def resolve(model: "ModelLike | None", base_url: str | None, timeout: float | None) -> Model:
    if timeout is not None and not 0 < timeout < math.inf:
        raise ValueError(f"timeout must be a positive, finite number of seconds. Got {timeout!r}.")
    model = _or_default(model)
    seconds = timeout or DEFAULT_TIMEOUT

    if isinstance(model, str) and not model.startswith("local:"):
        if base_url:
            _check_url(base_url)
        recipe = partial(clients.connect, model.strip(), base_url, seconds)
        return HostedModel(recipe(), recipe, seconds, retries.PAUSES)
    if base_url:
        raise ValueError('base_url needs the name of a model on that server: model="openai:NAME".')
    if isinstance(model, str):
        return LocalModel(model.removeprefix("local:"), timeout)
    if hasattr(model, "invoke"):
        chat = cast("LanguageModelLike", model)
        return HostedModel(chat, recipes.recipe_for(chat), seconds)  # It brings its own retries.
    if callable(model):
        return FunctionModel(model, timeout)
    raise TypeError(
        'model takes a name such as "anthropic:..." or "local:...", a LangChain chat model, or a '
        f"function (prompt, schema) -> str. Got a {type(model).__name__}."
    )


def server_of(second: ModelLike, first: "ModelLike | None", base_url: str | None) -> str | None:
    """A second model is on the first one's server, unless its name has another provider."""
    first = _or_default(first)
    if not (isinstance(first, str) and isinstance(second, str)) or second.startswith("local:"):
        return None
    provider = clients.named_provider(second.strip())
    return base_url if provider in (None, clients.named_provider(first.strip())) else None


def _or_default(model: "ModelLike | None") -> ModelLike:
    if model is not None:
        return model
    return os.environ.get("OPTUNA_LLM_MODEL", "").strip() or f"local:{DEFAULT_MODEL}"


def _check_url(base_url: str) -> None:
    url = urlsplit(base_url)
    if url.scheme not in ("http", "https") or not url.hostname:
        raise ValueError('base_url must be a full URL, such as "http://localhost:11434/v1".')
    if url.username or url.password or url.query:
        raise ValueError(
            "base_url may not hold a user, password or query, as it goes into pickles. "
            "Set OPENAI_API_KEY or ANTHROPIC_API_KEY instead."
        )

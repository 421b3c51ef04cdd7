"""From the user's ``model=`` to a back end."""

from dataclasses import dataclass
import math
import os
from pathlib import Path
from typing import TYPE_CHECKING
from typing import Any
from typing import TypeAlias
from typing import TypeGuard
from urllib.parse import urlsplit

from pydantic import SecretStr

from optuna_llm.errors import ModelSetupError
from optuna_llm.llm import connecting
from optuna_llm.llm import faults
from optuna_llm.llm.chat_settings import ChatSettings
from optuna_llm.llm.function import FunctionModel
from optuna_llm.llm.function import ModelFunction
from optuna_llm.llm.hosted import HostedModel
from optuna_llm.llm.local import DEFAULT_MODEL
from optuna_llm.llm.local import LocalModel
from optuna_llm.llm.question import Model
from optuna_llm.llm.question import Question
from optuna_llm.llm.question import Reply

if TYPE_CHECKING:
    from langchain_core.language_models import LanguageModelLike

ModelLike: TypeAlias = "str | LanguageModelLike | ModelFunction | LocalModel"

DEFAULT_TIMEOUT = 120.0
NO_MODEL = "none"


@dataclass(frozen=True)
class Server:
    """The sampler's ``base_url`` and ``api_key``."""

    url: str | None
    api_key: SecretStr | None

    @property
    def key(self) -> str | None:
        if self.api_key:
            return self.api_key.get_secret_value()
        return os.environ.get("OPTUNA_LLM_API_KEY", "").strip() or None


def in_full(model: "ModelLike | None") -> ModelLike:
    """The model in a form that means the same in another process, folder and environment."""
    if model is None:
        model = os.environ.get("OPTUNA_LLM_MODEL", "").strip() or f"local:{DEFAULT_MODEL}"
    if not isinstance(model, str):
        return model
    if model.startswith("local:"):
        path = Path(model.removeprefix("local:")).expanduser()
        return f"local:{path.resolve()}" if path.is_file() else model
    return NO_MODEL if model.strip().lower() == NO_MODEL else model.strip()


def as_secret(api_key: str | SecretStr | None) -> SecretStr | None:
    if not isinstance(api_key, str | SecretStr | None):
        raise TypeError(f"api_key takes text. Got a {type(api_key).__name__}.")
    return (SecretStr(api_key.strip()) if isinstance(api_key, str) else api_key) or None


def connect(
    model: ModelLike, server: Server | None, timeout: float | None, address: str | None = None
) -> Model:
    if timeout is not None and not 0 < timeout < math.inf:
        raise ValueError(f"timeout must be a positive, finite number of seconds. Got {timeout!r}.")
    seconds = timeout or DEFAULT_TIMEOUT
    url = server.url if server else None

    def build() -> Any:
        key = server.key if server else None
        if isinstance(model, ChatSettings):
            return connecting.from_settings(model, key)
        return connecting.from_name(model, url, key, seconds) if isinstance(model, str) else model

    if _is_hosted_name(model):
        if url:
            _check_url(url)
        return HostedModel(model, build, seconds, faults.PAUSES, address)
    if server and (server.url or server.api_key):
        argument = "base_url" if server.url else "api_key"
        raise ValueError(f'{argument} needs the name of a model on a server: model="openai:NAME".')
    if model == NO_MODEL:
        return _MissingModel(NO_MODEL, 'With model="none" there is no model to ask.')
    if isinstance(model, LocalModel):
        return model
    if isinstance(model, str):
        return LocalModel(model.removeprefix("local:"), timeout)
    if isinstance(model, ChatSettings) or hasattr(model, "invoke"):  # It has its own retries.
        return HostedModel(ChatSettings.of(model).name, build, seconds, address=address)
    if callable(model):
        return FunctionModel(model, timeout)
    raise TypeError(
        'model takes a name such as "anthropic:..." or "local:...", a LangChain chat model, or a '
        f"function (prompt, schema) -> str. Got a {type(model).__name__}."
    )


def reconnect(
    model: ModelLike, server: Server | None, timeout: float | None, address: str
) -> Model:
    """An unpickled model complains only when it is asked, so that its study opens anywhere."""
    try:
        return connect(model, server, timeout, address)
    except ModelSetupError as error:
        return _MissingModel(str(model), str(error))


def shares_server(second: ModelLike, first: "ModelLike | None", base_url: str | None) -> bool:
    """Whether a second model has the first one's address, and so may have its key."""
    if not (_is_hosted_name(first) and _is_hosted_name(second)):
        return False
    provider, _ = connecting.split_name(second)
    return provider == connecting.split_name(first)[0] if provider else bool(base_url)


@dataclass(frozen=True)
class _MissingModel:
    name: str
    reason: str

    is_priced = True

    def answer(self, question: Question) -> Reply:
        raise ModelSetupError(self.reason)


def _is_hosted_name(model: object) -> TypeGuard[str]:
    return isinstance(model, str) and model != NO_MODEL and not model.startswith("local:")


def _check_url(base_url: str) -> None:
    url = urlsplit(base_url)
    if url.scheme not in ("http", "https") or not url.hostname:
        raise ValueError('base_url must be a full URL, such as "http://localhost:11434/v1".')
    if url.username or url.password or url.query:
        raise ValueError(
            "base_url may not hold a user, password or query, as it goes into pickles. "
            "Pass the key as api_key instead."
        )

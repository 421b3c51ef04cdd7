"""Telling a chat model's settings, which a pickle may hold, from its secrets, which it may not."""

from collections.abc import Iterator
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from hashlib import sha256
import json
import re
from typing import Any

from optuna_llm.credentials import is_credential
from optuna_llm.credentials import redact
from optuna_llm.llm.providers import provider_of

_URL = re.compile(r"(base_url|api_url|api_base|endpoint|endpoint_url)$")
_DESTINATION = re.compile(r"(url|api_base|endpoint|host|region|region_name|^model|model_name)$")


def unwrap(chat: Any) -> Any:
    """The chat model inside ``.bind()``, ``.with_config()`` and ``.with_retry()``."""
    return unwrap(chat.bound) if _is_wrapper(chat) else chat


@dataclass(frozen=True)
class ChatSettings:
    """A chat model's class and plain settings, and those of the model that it wraps."""

    cls: type
    settings: dict[str, Any]
    bound: dict[str, Any] | None

    @classmethod
    def of(cls, chat: Any) -> "ChatSettings":
        if isinstance(chat, cls):
            return chat
        given = {name: getattr(chat, name) for name in getattr(chat, "model_fields_set", ())}
        bound = vars(cls.of(chat.bound)) if _is_wrapper(chat) else None
        return cls(type(chat), _plain(given), bound)

    @property
    def innermost(self) -> "ChatSettings":
        return ChatSettings(**self.bound).innermost if self.bound else self

    @property
    def url(self) -> str | None:
        urls = (str(value) for name, value in self.settings.items() if value and _URL.search(name))
        return next(urls, None)

    @property
    def name(self) -> str:
        chat = self.innermost
        prefix = provider_of(chat.cls).name or chat.cls.__name__
        return f"{prefix}:{model_name(chat.settings)}".removesuffix(":")

    def build(self, **access: Any) -> Any:
        if self.bound:
            return self.cls(**self.settings, bound=ChatSettings(**self.bound).build(**access))
        return self.cls(**self.settings | access)


def model_name(settings: Mapping[str, Any]) -> str:
    name = settings.get("model_name") or settings.get("model") or settings.get("model_id")
    return name.removeprefix("models/") if isinstance(name, str) else ""


def address_digest(chat: Any) -> str:
    """Where requests go. The address itself may hold a password.

    Pickles store this, and are held to as much of it as they have. So it may only be added to.
    """
    chat = unwrap(chat)
    names = [v for k, v in vars(chat).items() if _DESTINATION.search(k) and isinstance(v, str)]
    # Only the SDK's client knows an address that it took from the environment.
    client = getattr(chat, "root_client", None) or getattr(chat, "_client", None)
    parts: list[object] = [[str(getattr(client, "base_url", "")), sorted(names)]]
    if path := provider_of(type(chat)).address:
        parts.append(str(reduce(lambda obj, name: getattr(obj, name, ""), path.split("."), chat)))
    return "".join(sha256(repr(part).encode()).hexdigest() for part in parts)


def secrets_in(value: Any, is_secret: bool = False) -> Iterator[str]:
    """A chat model's keys and header values, any of which a server might echo."""
    if hasattr(value, "get_secret_value"):
        yield value.get_secret_value()
    elif isinstance(value, str) and is_secret:
        yield from value.split()
    elif isinstance(value, Mapping):
        for name, part in value.items():
            yield from secrets_in(part, is_secret or _is_secret(str(name), part))
    elif isinstance(value, list | tuple):
        for part in value:
            yield from secrets_in(part, is_secret)
    elif hasattr(value, "invoke"):
        yield from secrets_in(vars(value))


def _plain(settings: Mapping[Any, Any]) -> dict[Any, Any]:
    return {
        name: _plain(value) if isinstance(value, Mapping) else value
        for name, value in settings.items()
        if not _is_secret(str(name), value) and (isinstance(value, Mapping) or _is_plain(value))
    }


def _is_plain(value: Any) -> bool:
    try:
        text = json.dumps(value)
    except (TypeError, ValueError):  # clients, callbacks and SecretStr
        return False
    return redact(text) == text and not any(secrets_in(value))


def _is_secret(name: str, value: Any) -> bool:
    return is_credential(name, value) or name.endswith(("headers", "query"))


def _is_wrapper(chat: Any) -> bool:
    return "bound" in vars(chat)

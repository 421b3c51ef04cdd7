"""From a LangChain message to a reply, with its cost by genai-prices' bundled list.

Only the raw message is used: LangChain's parsers close unfinished JSON and validate nothing.
"""

from collections.abc import Mapping
import json
from typing import TYPE_CHECKING
from typing import Any

from optuna_llm.credentials import REDACTED
from optuna_llm.errors import ModelSetupError
from optuna_llm.llm import chat_settings
from optuna_llm.llm.question import Reply

if TYPE_CHECKING:
    from langchain_core.language_models import LanguageModelLike
    from langchain_core.messages import AIMessage

_CACHE_WRITES = ("cache_creation", "ephemeral_5m_input_tokens", "ephemeral_1h_input_tokens")
_CUT_OFF = "it was cut off at the token limit; be brief"
_FLAW_BY_FINISH_REASON = {
    "length": _CUT_OFF,
    "context_exceeded": _CUT_OFF,
    "refusal": "the model refused",
    "content_filter": "the provider's content filter blocked it",
}
_MIN_KEY_LENGTH = 16  # A placeholder key such as "ollama" may also be a choice in a reply.


def to_reply(message: "AIMessage", chat: "LanguageModelLike") -> Reply:
    if not hasattr(message, "usage_metadata"):
        raise ModelSetupError(
            f"The model returned a {type(message).__name__} and not a message. Pass the chat "
            "model itself, without a parser or with_structured_output."
        )
    text = json.dumps(message.tool_calls[0]["args"]) if message.tool_calls else str(message.text)
    for secret in chat_settings.secrets_in(chat):
        if len(secret) >= _MIN_KEY_LENGTH:
            text = text.replace(secret, REDACTED)

    metadata, usage = message.response_metadata, message.usage_metadata
    reason = metadata.get("normalized_finish_reason") or metadata.get("finish_reason", "")
    flaw = _FLAW_BY_FINISH_REASON.get(reason)
    if not usage or not usage["input_tokens"]:  # The clients fill in missing counts with zeros.
        return Reply(text, flaw=flaw)
    cost = cost_usd(chat_settings.unwrap(chat), usage)
    return Reply(text, usage["input_tokens"], usage["output_tokens"], cost, flaw)


def from_unfinished(completion: dict[str, Any]) -> "AIMessage":
    """OpenAI's client raises on a reply that did not finish, though it was billed."""
    from langchain_core.messages import AIMessage

    choice, used = completion["choices"][0], completion.get("usage") or {}
    cached = used.get("prompt_tokens_details") or {}
    return AIMessage(
        choice["message"].get("content") or "",
        response_metadata={"finish_reason": choice["finish_reason"]},
        usage_metadata={
            "input_tokens": used.get("prompt_tokens") or 0,
            "output_tokens": used.get("completion_tokens") or 0,
            "total_tokens": used.get("total_tokens") or 0,
            "input_token_details": {
                "cache_read": cached.get("cached_tokens") or 0,
                "cache_creation": cached.get("cache_write_tokens") or 0,
            },
        },
    )


def cost_usd(chat: object, usage: Mapping[str, Any]) -> float | None:
    """``None`` for a model with no known price, which is not the same as free."""
    from genai_prices import Usage
    from genai_prices import calc_price

    # OpenAI's service tiers put a prefix on these keys.
    details = {k: v or 0 for k, v in usage.get("input_token_details", {}).items()}
    tokens = Usage(
        input_tokens=usage["input_tokens"],
        output_tokens=usage["output_tokens"],
        cache_read_tokens=sum(v for k, v in details.items() if k.endswith("cache_read")),
        cache_write_tokens=sum(v for k, v in details.items() if k.endswith(_CACHE_WRITES)),
        cache_write_1h_tokens=details.get("ephemeral_1h_input_tokens", 0),
    )
    name = getattr(chat, "model_name", None) or getattr(chat, "model", "")
    try:
        return float(calc_price(tokens, str(name), provider_id=_provider(chat)).total_price)
    except (LookupError, ValueError):
        return None


def _provider(chat: object) -> str:
    packages = (cls.__module__.partition(".")[0] for cls in type(chat).__mro__)
    package = next((name for name in packages if name.startswith("langchain_")), "")
    return package.removeprefix("langchain_")

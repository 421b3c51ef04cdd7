"""From a LangChain message to a reply, with its cost by genai-prices' bundled list.

Only the raw message is used: LangChain's parsers close unfinished JSON and validate nothing.
"""

from collections.abc import Mapping
from contextlib import suppress
import json
import re
from typing import TYPE_CHECKING
from typing import Any

from optuna_llm.credentials import REDACTED
from optuna_llm.errors import ModelSetupError
from optuna_llm.llm import chat_settings
from optuna_llm.llm.providers import provider_of
from optuna_llm.llm.question import Reply

if TYPE_CHECKING:
    from langchain_core.language_models import LanguageModelLike
    from langchain_core.messages import AIMessage

_CACHE_WRITES = ("cache_creation", "ephemeral_5m_input_tokens", "ephemeral_1h_input_tokens")
_CUT_OFF = "it was cut off at the token limit; be brief"
_FLAW_BY_FINISH_REASON = {
    "length": _CUT_OFF,
    "max_tokens": _CUT_OFF,
    "context_exceeded": _CUT_OFF,
    "refusal": "the model refused",
    "content_filter": "the provider's content filter blocked it",
}
_FINISH_KEYS = ("normalized_finish_reason", "finish_reason", "done_reason", "stop_reason")
_WORD_DIGITS_OR_SIGNS = re.compile(r"[^\w\s]?[^\W\d_]+|\d{1,3}|[^\w\s]+")  # a token or more each
_MIN_KEY_LENGTH = 16  # A placeholder key such as "ollama" may also be a choice in a reply.


def to_reply(message: "AIMessage", chat: "LanguageModelLike", prompt: str) -> Reply:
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
    reason = next((metadata[key] for key in _FINISH_KEYS if metadata.get(key)), "")
    flaw = _FLAW_BY_FINISH_REASON.get(reason)
    if not usage or not usage["input_tokens"]:  # The clients fill in missing counts with zeros.
        return Reply(text, flaw=flaw)
    if _was_truncated(prompt, usage["input_tokens"]):
        flaw = (
            f"the server read only {usage['input_tokens']} tokens of the prompt, and needs a "
            "longer context (for Ollama, set OLLAMA_CONTEXT_LENGTH)"
        )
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
    name = chat_settings.model_name(vars(chat))
    for price_list in provider_of(type(chat)).price_lists:
        if price_list or ":" not in name:  # "deepseek-r1:8b" is no model of DeepSeek's API.
            with suppress(LookupError, ValueError):
                return float(calc_price(tokens, name, provider_id=price_list).total_price)
    return None


def _was_truncated(prompt: str, n_read: int) -> bool:
    """Some servers cut a prompt to their context, or to half of it, and only the count tells."""
    is_round = n_read > 1000 and abs(n_read - 1024 * round(n_read / 1024)) <= 4
    return is_round and n_read < len(_WORD_DIGITS_OR_SIGNS.findall(prompt))

"""From a LangChain message to a reply.

Only the raw message is used: LangChain's parsers close unfinished JSON and validate nothing.
"""

import json
from typing import TYPE_CHECKING
from typing import Any

from optuna_llm.credentials import REDACTED
from optuna_llm.errors import ModelSetupError
from optuna_llm.llm import prices
from optuna_llm.llm import recipes
from optuna_llm.llm.question import Reply

if TYPE_CHECKING:
    from langchain_core.language_models import LanguageModelLike
    from langchain_core.messages import AIMessage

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
    for secret in recipes.secrets_in(chat):
        if len(secret) >= _MIN_KEY_LENGTH:
            text = text.replace(secret, REDACTED)

    metadata, usage = message.response_metadata, message.usage_metadata
    reason = metadata.get("normalized_finish_reason") or metadata.get("finish_reason", "")
    flaw = _FLAW_BY_FINISH_REASON.get(reason)
    if not usage or not usage["input_tokens"]:  # The clients fill in missing counts with zeros.
        return Reply(text, flaw=flaw)
    cost = prices.cost_usd(recipes.unwrap(chat), usage)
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

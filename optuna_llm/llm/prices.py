"""What a chat model's reply cost, by genai-prices' bundled list."""

from collections.abc import Mapping
from typing import Any

_CACHE_WRITES = ("cache_creation", "ephemeral_5m_input_tokens", "ephemeral_1h_input_tokens")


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

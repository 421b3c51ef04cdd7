"""What differs between providers, in one table. Each rule is from a client's source or an API's.

A provider that LangChain has and this table lacks is treated as ``Provider()`` describes.
"""

from collections.abc import Callable
from collections.abc import Mapping
from dataclasses import dataclass
from dataclasses import field
import math
from typing import Any
from typing import Literal
from urllib.parse import urlsplit

Options = dict[str, Any]
Cause = Literal["key", "billing", "settings", "prompt"]

_OLLAMA_REPLY_TOKENS = 4096


@dataclass(frozen=True, kw_only=True)
class Provider:
    """How to drive one LangChain chat model.

    Attributes:
        name: Its prefix in ``model=``, and in LangChain's ``init_chat_model``.
        chat_class: The name of its class, by which a user's own chat model is recognised.
        extra: This package's extra that installs it.
        key_variables: Where its key is. None are listed if the client may do without one.
        headers_variable: Holds headers that the client would send to any address.
        api_url: Its own API. Only there, and where ``url_variables`` say, may its key go.
        address: The attributes that lead to an address which the client chose by itself.
        limits: Constructor options for a timeout in seconds, and for no retries.
        with_url: Constructor options for a ``base_url``.
        with_key: Constructor options that send this key, and none from the environment.
        without_key: Constructor options that send no real key, if a made-up one will not do.
        per_request: Options of ``invoke``, given the chat model and the prompt.
        rejected_bounds: Keywords to leave out of a schema. The prompt states them too.
        takes_strict: Whether structured output has a strict mode.
        price_lists: Where genai-prices may have a model, in order. ``None`` goes by its name.
        errors: Words in an error that tell its cause better than its HTTP status does.
    """

    name: str = ""
    chat_class: str = ""
    extra: str = ""
    key_variables: tuple[str, ...] = ()
    headers_variable: str = ""
    api_url: str = ""
    url_variables: tuple[str, ...] = ()
    address: str = ""
    limits: Callable[[float], Options] = lambda seconds: {"timeout": seconds, "max_retries": 0}
    with_url: Callable[[str], Options] = lambda url: {"base_url": url}
    with_key: Callable[[str], Options] = lambda key: {"api_key": key}
    without_key: Callable[[], Options] | None = None
    per_request: Callable[[Any, str], Options] = lambda chat, prompt: {}
    rejected_bounds: tuple[str, ...] = ()
    takes_strict: bool = True
    price_lists: tuple[str | None, ...] = ()
    errors: Mapping[str, Cause] = field(default_factory=dict)


def _bedrock_unsigned() -> Options:
    """A made-up key is refused over HTTP, and with none botocore looks for the user's."""
    from botocore import UNSIGNED
    from botocore.config import Config

    return {"api_key": "", "config": Config(signature_version=UNSIGNED)}


def _ollama_request(chat: Any, prompt: str) -> Options:
    """Ollama cuts a prompt to its context without a word, so ask for one that holds it."""
    import ollama

    options = {name: getattr(chat, name, None) for name in ollama.Options.model_fields}
    n_tokens = len(prompt.encode()) // 2 + _OLLAMA_REPLY_TOKENS
    # In powers of two, because each new size reloads the model.
    options["num_ctx"] = max(chat.num_ctx or 0, 2 ** math.ceil(math.log2(n_tokens)))
    given = {name: value for name, value in options.items() if value is not None}
    return {"options": given, "stream": False}  # Each piece of a stream restarts the timeout.


def _openrouter_request(chat: Any, prompt: str) -> Options:
    # For a small model, the middle of a long prompt would be left out.
    whole_prompt = {"id": "context-compression", "enabled": False}
    options: Options = {"plugins": chat.plugins or [whole_prompt]}
    if chat.max_retries == 0:
        options["retries"] = None  # The SDK would still retry for an hour.
    return options


_TABLE = (
    Provider(
        name="openai",
        chat_class="ChatOpenAI",
        extra="openai",
        key_variables=("OPENAI_API_KEY",),
        headers_variable="OPENAI_CUSTOM_HEADERS",
        api_url="https://api.openai.com/v1",
        url_variables=("OPENAI_BASE_URL", "OPENAI_API_BASE"),
        # Few compatible servers have the Responses API.
        with_url=lambda url: {"base_url": url, "use_responses_api": False},
        price_lists=("openai", None, "openrouter"),
        errors={
            "insufficient_quota": "billing",  # with a 429, like a rate limit
            "spend_limit": "billing",
            "credit_balance": "billing",
            "context length": "prompt",
            "context size": "prompt",
            "invalid_prompt": "prompt",
            "content_policy": "prompt",
        },
    ),
    Provider(
        name="anthropic",
        chat_class="ChatAnthropic",
        extra="anthropic",
        key_variables=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        headers_variable="ANTHROPIC_CUSTOM_HEADERS",
        api_url="https://api.anthropic.com",
        url_variables=("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL"),
        price_lists=("anthropic", None, "openrouter"),
        errors={
            "credit balance": "billing",
            "API usage limits": "billing",
            "no API key or authorization credentials": "key",
            "` is not supported for": "settings",
        },
    ),
    Provider(
        name="azure_openai",
        chat_class="AzureChatOpenAI",
        extra="openai",
        # Without one of these, the client would send OPENAI_API_KEY to Azure.
        key_variables=("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"),
        headers_variable="OPENAI_CUSTOM_HEADERS",
        url_variables=("AZURE_OPENAI_ENDPOINT",),
        with_url=lambda url: (
            {"base_url": url, "azure_endpoint": None}
            if "/openai" in urlsplit(url).path
            else {"azure_endpoint": url}
        ),
        with_key=lambda key: {"api_key": key, "azure_ad_token": None},
        price_lists=("azure", "openai"),
        errors={"content_filter": "prompt"},
    ),
    Provider(
        name="google_genai",
        chat_class="ChatGoogleGenerativeAI",
        extra="gemini",
        api_url="https://generativelanguage.googleapis.com",
        url_variables=("GOOGLE_GEMINI_BASE_URL",),
        address="client._api_client._http_options.base_url",
        # In Vertex AI's mode the client prefers the environment's credentials to a given key.
        with_key=lambda key: {"api_key": key, "vertexai": False},
        price_lists=("google",),
        errors={"API_KEY_INVALID": "key"},  # with a 400
    ),
    Provider(
        name="bedrock_converse",
        chat_class="ChatBedrockConverse",
        extra="bedrock",
        url_variables=("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "AWS_ENDPOINT_URL"),
        address="client.meta.endpoint_url",
        limits=lambda seconds: {"timeout": math.ceil(seconds), "max_retries": 0},
        without_key=_bedrock_unsigned,
        rejected_bounds=(
            *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
            *("minItems", "maxItems", "minLength", "maxLength"),
        ),
        takes_strict=False,
        price_lists=("aws",),
        errors={
            "UnrecognizedClientException": "key",
            "NoCredentialsError": "key",
            "InvalidEndpointConfigurationError": "settings",
        },
    ),
    Provider(
        name="ollama",
        chat_class="ChatOllama",
        extra="ollama",
        api_url="https://ollama.com",
        url_variables=("OLLAMA_HOST",),
        address="_client._client.base_url",
        limits=lambda seconds: {"client_kwargs": {"timeout": seconds}},
        with_key=lambda key: {
            "sync_client_kwargs": {"headers": {"authorization": f"Bearer {key}"}}
        },
        per_request=_ollama_request,
        takes_strict=False,
        errors={"invalid JSON schema in format": "settings"},  # with a 500
    ),
    Provider(
        name="openrouter",
        chat_class="ChatOpenRouter",
        extra="openrouter",
        key_variables=("OPENROUTER_API_KEY",),
        api_url="https://openrouter.ai/api/v1",
        url_variables=("OPENROUTER_API_BASE",),
        limits=lambda seconds: {"timeout": math.ceil(1000 * seconds), "max_retries": 0},
        per_request=_openrouter_request,
        price_lists=("openrouter",),
        errors={"flagged": "prompt"},  # by moderation, with a 403
    ),
)

PROVIDERS = {provider.name: provider for provider in _TABLE}
# LangChain's own "bedrock:" is an older client, which cuts replies at 1,024 tokens.
PROVIDERS["bedrock"] = PROVIDERS["bedrock_converse"]

BY_MODEL_FAMILY = {"gpt": PROVIDERS["openai"], "claude": PROVIDERS["anthropic"]}


def provider_of(chat_class: type) -> Provider:
    """Goes by LangChain's class, from which a user's may derive."""
    base = next((c for c in chat_class.__mro__ if c.__module__.startswith("langchain_")), object)
    package = base.__module__.partition(".")[0].removeprefix("langchain_")
    rows = (provider for provider in _TABLE if provider.chat_class == base.__name__)
    return next(rows, Provider(price_lists=(package,)))

"""Any LangChain chat model as a model.

Only the raw reply is used: LangChain's parsers close unfinished JSON and validate nothing.
"""

from functools import partial
import json
import re
from typing import TYPE_CHECKING
from typing import Any

from optuna_llm.credentials import REDACTED
from optuna_llm.credentials import redact
from optuna_llm.errors import ModelSetupError
from optuna_llm.llm import faults
from optuna_llm.llm import prices
from optuna_llm.llm import recipes
from optuna_llm.llm import retries
from optuna_llm.llm.question import Question
from optuna_llm.llm.question import Reply

if TYPE_CHECKING:
    from langchain_core.language_models import LanguageModelLike
    from langchain_core.messages import AIMessage

_FLAWS = {
    "length": "it was cut off at the token limit; be brief",
    "context_exceeded": "it was cut off at the token limit; be brief",
    "refusal": "the model refused",
    "content_filter": "the provider's content filter blocked it",
}
# The clients close every object, which would leave an artifact's dict fields empty for ever.
_OPEN_OBJECT = re.compile(r'"(additional|pattern)Properties": (true|\{)')
_MIN_KEY_LENGTH = 16  # A placeholder key such as "ollama" may also be a choice in a reply.


class HostedModel:
    """Holds a chat model, and a recipe that stands in for it in a pickle."""

    def __init__(
        self,
        chat: "LanguageModelLike",
        recipe: recipes.Recipe,
        timeout: float,
        pauses: tuple[float, ...] = (),
    ) -> None:
        self._chat: LanguageModelLike | None = chat
        self._recipe = recipe
        self._destination = recipes.destination(chat)
        self._timeout = timeout
        self._pauses = pauses
        self._rejected_schemas: set[str] = set()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_chat": None, "_rejected_schemas": set()}

    def __deepcopy__(self, memo: dict[int, Any]) -> "HostedModel":
        return self  # scikit-learn's clone must not cost the user their client.

    @property
    def is_priced(self) -> bool:
        usage = {"input_tokens": 1, "output_tokens": 1}
        return prices.cost_usd(recipes.unwrap(self._connect()), usage) is not None

    def answer(self, question: Question) -> Reply:
        chat = self._connect()
        try:
            message = self._ask(question)
        except Exception as error:
            fault = faults.explain(error, recipes.secrets_in(chat))
        else:
            return _read(chat, message)
        raise fault  # out here, so that it is not chained to an error that holds the headers

    def _connect(self) -> "LanguageModelLike":
        if self._chat is None:
            self._chat = self._rebuild()
        return self._chat

    def _rebuild(self) -> "LanguageModelLike":
        try:
            chat: LanguageModelLike = self._recipe()
        except Exception as error:
            raise ModelSetupError(
                "Keys and clients are left out of pickles, and the model could not be rebuilt. "
                "Set the key in this process's environment, or create the sampler here. "
                f"({redact(str(error))})"
            ) from None
        if recipes.destination(chat) != self._destination:
            raise ModelSetupError(
                "The unpickled model would not reach the original's address, which came from the "
                "environment or held a secret. Pass a plain base_url, or create the sampler here."
            )
        return chat

    def _ask(self, question: Question) -> Any:
        """With the schema if the server takes it. The prompt states the format in any case."""
        schema = json.dumps(question.schema)
        if schema not in self._rejected_schemas and not _OPEN_OBJECT.search(schema):
            options = _structured_output_options(self._connect(), question.schema)
            try:
                return self._send(question.prompt, options)
            except Exception as error:
                if not (options and faults.may_concern_the_schema(error)):
                    raise
        message = self._send(question.prompt, {})
        self._rejected_schemas.add(schema)
        return message

    def _send(self, prompt: str, options: dict[str, Any]) -> Any:
        send = partial(self._connect().invoke, prompt, **options)
        try:
            return retries.persist(send, self._timeout, self._pauses)
        except Exception as error:
            if not type(error).__name__.endswith("FinishReasonError"):
                raise
            return _unfinished_message(error.response.json())  # type: ignore[attr-defined]


def _structured_output_options(chat: Any, schema: dict[str, Any]) -> dict[str, Any]:
    """What ``with_structured_output`` binds. Its own chain would bypass the user's wrappers."""
    from langchain_core.language_models import BaseChatModel

    # Anything else, such as a chain of fallbacks, may hold several providers' models.
    if not isinstance(inner := recipes.unwrap(chat), BaseChatModel):
        return {}
    try:
        chain: Any = inner.with_structured_output(schema, method="json_schema", strict=True)
        return dict(chain.first.kwargs)
    except (AttributeError, NotImplementedError, TypeError, ValueError):
        return {}


def _unfinished_message(completion: dict[str, Any]) -> "AIMessage":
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


def _read(chat: "LanguageModelLike", message: "AIMessage") -> Reply:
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
    flaw = _FLAWS.get(
        metadata.get("normalized_finish_reason") or metadata.get("finish_reason", "")
    )
    if not usage or not usage["input_tokens"]:  # The clients fill in missing counts with zeros.
        return Reply(text, flaw=flaw)
    cost = prices.cost_usd(recipes.unwrap(chat), usage)
    return Reply(text, usage["input_tokens"], usage["output_tokens"], cost, flaw)

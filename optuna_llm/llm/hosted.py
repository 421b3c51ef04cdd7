"""Any LangChain chat model as a model."""

from collections.abc import Callable
from functools import partial
import json
import re
from typing import TYPE_CHECKING
from typing import Any

from optuna_llm.errors import ModelSetupError
from optuna_llm.llm import chat_settings
from optuna_llm.llm import faults
from optuna_llm.llm import replies
from optuna_llm.llm.providers import provider_of
from optuna_llm.llm.question import Question
from optuna_llm.llm.question import Reply

if TYPE_CHECKING:
    from langchain_core.language_models import LanguageModelLike

# The clients close every object, which would leave an artifact's dict fields empty for ever.
_OPEN_OBJECT = re.compile(r'"(additional|pattern)Properties": (true|\{)')


class HostedModel:
    """A chat model that is built when first needed.

    Args:
        address: For an unpickled model, the digest of where the original's requests went.
    """

    def __init__(
        self,
        name: str,
        build: Callable[[], "LanguageModelLike"],
        timeout: float,
        pauses: tuple[float, ...] = (),
        address: str | None = None,
    ) -> None:
        self.name = name
        self._build = build
        self._chat = None if address else build()
        self.address = address or chat_settings.address_digest(self._chat)
        self._timeout = timeout
        self._pauses = pauses
        self._rejected_schemas: set[str] = set()

    def __deepcopy__(self, memo: dict[int, Any]) -> "HostedModel":
        return self  # scikit-learn's clone must not cost the user their client.

    @property
    def is_priced(self) -> bool:
        usage = {"input_tokens": 1, "output_tokens": 1}
        return replies.cost_usd(chat_settings.unwrap(self._connect()), usage) is not None

    def answer(self, question: Question) -> Reply:
        chat = self._connect()
        try:
            message = self._ask(question)
        except Exception as error:
            fault = faults.explain(error, chat_settings.secrets_in(chat))
        else:
            return replies.to_reply(message, chat, question.prompt)
        raise fault  # out here, so that it is not chained to an error that holds the headers

    def _connect(self) -> "LanguageModelLike":
        if self._chat is None:
            self._chat = self._rebuild()
        return self._chat

    def _rebuild(self) -> "LanguageModelLike":
        try:
            chat = self._build()
        except ModelSetupError as error:
            raise ModelSetupError(
                f"{error} (A pickle holds no key. This process takes one from the provider's "
                "variable or OPTUNA_LLM_API_KEY.)"
            ) from None
        if not chat_settings.address_digest(chat).startswith(self.address):
            raise ModelSetupError(
                "The unpickled model would not reach the original's address, which came from the "
                "environment or held a secret. Pass a plain base_url, or create the sampler here."
            )
        return chat

    def _ask(self, question: Question) -> Any:
        """With the schema if the server takes it. The prompt states the format in any case."""
        schema = json.dumps(question.schema)
        if schema not in self._rejected_schemas and not _OPEN_OBJECT.search(schema):
            options = _structured_output_options(self._connect(), schema)
            try:
                return self._send(question.prompt, options)
            except Exception as error:
                if not (options and faults.may_concern_the_schema(error)):
                    raise
        message = self._send(question.prompt, {})
        self._rejected_schemas.add(schema)
        return message

    def _send(self, prompt: str, options: dict[str, Any]) -> Any:
        chat = self._connect()
        inner = chat_settings.unwrap(chat)
        options = provider_of(type(inner)).per_request(inner, prompt) | options
        send = partial(chat.invoke, prompt, **options)
        try:
            return faults.with_retries(send, self._timeout, self._pauses)
        except Exception as error:
            if not type(error).__name__.endswith("FinishReasonError"):
                raise
            completion = error.response.json()  # type: ignore[attr-defined]
            return replies.from_unfinished(completion)


def _structured_output_options(chat: Any, schema_json: str) -> dict[str, Any]:
    """What ``with_structured_output`` binds. Its own chain would bypass the user's wrappers."""
    from langchain_core.language_models import BaseChatModel

    # Anything else, such as a chain of fallbacks, may hold several providers' models.
    if not isinstance(inner := chat_settings.unwrap(chat), BaseChatModel):
        return {}
    provider = provider_of(type(inner))

    def without_bounds(node: dict[str, Any]) -> dict[str, Any]:
        bounds = [k for k in provider.rejected_bounds if isinstance(node.get(k), int | float)]
        return {keyword: value for keyword, value in node.items() if keyword not in bounds}

    schema = json.loads(schema_json, object_hook=without_bounds)
    strict: dict[str, Any] = {"strict": True} if provider.takes_strict else {}
    try:
        chain: Any = inner.with_structured_output(schema, method="json_schema", **strict)
        return dict(chain.first.kwargs)
    except (AttributeError, NotImplementedError, TypeError, ValueError):
        return {}

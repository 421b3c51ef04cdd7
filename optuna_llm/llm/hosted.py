"""Any LangChain chat model as a model.

Only the raw reply is used: LangChain's parsers close unfinished JSON and validate nothing.
"""

from collections.abc import Callable
from collections.abc import Mapping
from contextlib import suppress
import json
from typing import TYPE_CHECKING
from typing import Any

from optuna_llm.credentials import redact
from optuna_llm.errors import ModelSetupError
from optuna_llm.llm import clients
from optuna_llm.llm import faults
from optuna_llm.llm import prices
from optuna_llm.llm.question import Question
from optuna_llm.llm.question import Reply

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage

_FLAWS = {
    "length": "it was cut off at the token limit; be brief",
    "context_exceeded": "it was cut off at the token limit; be brief",
    "refusal": "the model refused",
    "content_filter": "the provider's content filter blocked it",
}


class HostedModel:
    """Holds a chat model, and a recipe that stands in for it in a pickle."""

    def __init__(
        self, chat: "BaseChatModel", recipe: Callable[[], "BaseChatModel"], deadline: float
    ) -> None:
        self._chat: BaseChatModel | None = chat
        self._recipe = recipe
        self._deadline = deadline
        self._takes_schemas = True

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_chat": None}

    def __deepcopy__(self, memo: dict[int, Any]) -> "HostedModel":
        return self  # scikit-learn's clone must not cost the user their client.

    @property
    def is_priced(self) -> bool:
        return (
            prices.cost_usd(self._connect(), {"input_tokens": 1, "output_tokens": 1}) is not None
        )

    def answer(self, question: Question) -> Reply:
        chat = self._connect()
        try:
            message = faults.within(self._deadline, lambda: self._invoke(chat, question))
        except Exception as error:
            if type(error).__name__.endswith("FinishReasonError"):
                return self._read_unfinished(error.response.json())  # type: ignore[attr-defined]
            raise faults.explain(error, clients.secrets_of(chat)) from None
        text = json.dumps(message.tool_calls[0]["args"]) if message.tool_calls else message.text
        finish = message.response_metadata.get("normalized_finish_reason", "")
        return self._reply(str(text), finish, message.usage_metadata)

    def _connect(self) -> "BaseChatModel":
        if self._chat is None:
            try:
                self._chat = self._recipe()
            except Exception as error:
                raise ModelSetupError(
                    "Keys are left out of pickles, and the model could not be rebuilt without "
                    f"one. Set it in this process's environment. ({redact(str(error))})"
                ) from None
        return self._chat

    def _invoke(self, chat: "BaseChatModel", question: Question) -> "AIMessage":
        structured = None
        with suppress(AttributeError, NotImplementedError, TypeError, ValueError):
            structured = chat.with_structured_output(
                question.schema, method="json_schema", strict=True, include_raw=True
            )
        if structured and self._takes_schemas:
            try:
                return structured.invoke(question.prompt)["raw"]  # type: ignore[index, no-any-return]
            except Exception as error:
                if getattr(error, "status_code", None) not in (400, 422):
                    raise
        # The server rejects this schema, or all of them. The prompt states the format too.
        message = chat.invoke(question.prompt)
        self._takes_schemas = False
        return message

    def _read_unfinished(self, completion: dict[str, Any]) -> Reply:
        """OpenAI's client raises on a reply that did not finish, though it was billed."""
        choice, used = completion["choices"][0], completion.get("usage")
        usage = used and {
            "input_tokens": used["prompt_tokens"],
            "output_tokens": used["completion_tokens"],
        }
        return self._reply(choice["message"].get("content") or "", choice["finish_reason"], usage)

    def _reply(self, text: str, finish: str, usage: Mapping[str, Any] | None) -> Reply:
        if not usage:
            return Reply(text, flaw=_FLAWS.get(finish))
        cost = prices.cost_usd(self._connect(), usage)
        return Reply(text, usage["input_tokens"], usage["output_tokens"], cost, _FLAWS.get(finish))

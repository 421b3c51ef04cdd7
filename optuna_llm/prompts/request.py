"""A request to a model: the text, and the fields that the reply must fill."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from optuna_llm.llm.question import Question
from optuna_llm.llm.question import Reply
from optuna_llm.llm.question import ValueRequest
from optuna_llm.prompts.parsing import BadReply
from optuna_llm.prompts.parsing import find_object

MAX_REPLY = 100_000
MAX_RATIONALE = 600
REPLY_FORMAT = "Reply with one JSON object and nothing else:"


@dataclass(frozen=True)
class Field:
    """One property of a reply.

    Attributes:
        key: Its name.
        sketch: Its shape in words, for models that ignore schemas.
        schema: Its JSON schema.
        read: Validates the model's value, or raises ``BadReply``.
        value_request: The same request for a model that is too small for the prompt.
    """

    key: str
    sketch: str
    schema: dict[str, Any]
    read: Callable[[Any], Any]
    value_request: ValueRequest | None = None


class Request:
    def __init__(self, text: str, *fields: Field) -> None:
        self._fields = fields
        # A brief explanation, not "reasoning", which some providers refuse to write out.
        sketch = "".join(f', "{field.key}": {field.sketch}' for field in fields)
        self.prompt = (
            f"{text}\n\n{REPLY_FORMAT}\n"
            f'{{"rationale": <a brief explanation for the user, at most two sentences>{sketch}}}'
        )

    def question(self, seed: int, complaint: str | None = None) -> Question:
        schemas = {field.key: dict(field.schema) for field in self._fields}
        definitions = {k: v for s in schemas.values() for k, v in s.pop("$defs", {}).items()}
        schema = {"title": "reply", **strict_object({"rationale": {"type": "string"}, **schemas})}
        if definitions:
            schema["$defs"] = definitions
        again = f"\n\nYour last reply was rejected: {complaint}. Try again." if complaint else ""
        value_requests = tuple(
            field.value_request for field in self._fields if field.value_request
        )
        return Question(self.prompt + again, schema, value_requests, seed)

    def read(self, given: Reply) -> dict[str, Any]:
        """The rationale and each field's validated value, by key."""
        if given.flaw:
            raise BadReply(given.flaw)
        if given.values is not None:
            answer = given.values | {"rationale": one_line(given.values.get("rationale", ""))}
            if "rationales" in answer:
                answer["rationales"] = list(map(one_line, answer["rationales"]))
            return answer
        text = given.text
        if len(text) > MAX_REPLY:
            raise BadReply(f"it is longer than {MAX_REPLY} characters")
        reply = find_object(text, self._fields[-1].key)
        # A model without structured output may leave out the wrapping and send the value bare.
        values = {field.key: field.read(reply.get(field.key, reply)) for field in self._fields}
        return {"rationale": one_line(str(reply.get("rationale") or "")), **values}

    def is_answered(self, answer: dict[str, Any]) -> bool:
        """A small model gives nothing where it has no opinion."""
        return all(answer.get(field.key) is not None for field in self._fields)


def strict_object(properties: dict[str, Any]) -> dict[str, Any]:
    """All required and nothing else allowed: the form that every provider's strict mode takes."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def one_line(text: str) -> str:
    printable = "".join(filter(str.isprintable, " ".join(text.split())))
    # A spreadsheet would run a cell of the dashboard's CSV that starts like a formula.
    return ("'" + printable if printable.startswith(tuple("=+-@")) else printable)[:MAX_RATIONALE]

"""What a back end is given, and what it gives back."""

from collections.abc import Callable
from collections.abc import Sequence
from dataclasses import dataclass
from dataclasses import field
from typing import Any
from typing import Protocol

from optuna_llm.space import Configuration
from optuna_llm.space import Space


@dataclass(frozen=True)
class ValueRequest:
    """One part of a reply, asked for in the form that suits a model too small to follow a prompt.

    Attributes:
        key: The reply's property to fill.
        context: What the values are for, in a line or two, if that is known.
        space: The values to recall.
        count: The length of the ranked list to give, or ``None`` for a single object.
        incumbent: When given, the answer varies this instead of starting afresh.
        is_new: Whether a configuration is worth giving.
        branches: A past configuration for each set of parameters that were used together.
        chosen: The trial's values that are settled already.
        code: The objective's source, if the user gave it.
    """

    key: str
    context: str
    space: Space
    count: int | None = None
    incumbent: Configuration | None = None
    is_new: Callable[[Configuration], bool] = field(default=lambda configuration: True)
    branches: Sequence[Configuration] = ()
    chosen: Configuration = field(default_factory=dict)
    code: str = ""


@dataclass(frozen=True)
class Question:
    prompt: str
    schema: dict[str, Any]
    value_requests: tuple[ValueRequest, ...] = ()
    seed: int = 0


@dataclass(frozen=True)
class Reply:
    """A model's text and what it cost. Unknown amounts are ``None``, never zero."""

    text: str
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    flaw: str | None = None  # why the text must not be used: cut off, refused
    prompt: str | None = None  # what was really sent, where that is not the question's prompt
    # Valid values by key, in place of text to parse. A configuration may lack the parameters on
    # which the model has no opinion, and "rationales" may give each of several its own.
    values: dict[str, Any] | None = None


class Model(Protocol):
    @property
    def name(self) -> str:
        """For people to read. It holds no secret."""

    @property
    def is_priced(self) -> bool:
        """Whether replies carry their cost."""

    def answer(self, question: Question) -> Reply:
        """Raise ``ModelError`` for a fault that may pass, ``ModelSetupError`` for any other."""

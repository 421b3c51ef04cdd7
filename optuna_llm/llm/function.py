"""A plain function as a model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from optuna_llm.errors import ModelSetupError
from optuna_llm.llm import faults
from optuna_llm.llm.question import Question
from optuna_llm.llm.question import Reply

ModelFunction = Callable[[str, dict[str, Any]], str]

_CONTRACT = "A function model takes (prompt: str, schema: dict) and returns the reply as a str."


@dataclass(frozen=True, repr=False)
class FunctionModel:
    function: ModelFunction
    timeout: float | None

    is_priced = False

    @property
    def name(self) -> str:
        """Never a ``repr``, which may show a key among the function's arguments."""
        function = self.function.func if isinstance(self.function, partial) else self.function
        return str(getattr(function, "__name__", type(function).__name__))

    def answer(self, question: Question) -> Reply:
        ask = partial(self.function, question.prompt, question.schema)
        try:
            text = faults.with_timeout(self.timeout, ask)
        except ModelSetupError:
            raise
        except (TypeError, NameError, ImportError) as error:  # A bug does not pass with time.
            raise ModelSetupError(f"{_CONTRACT} Yours raised {faults.explain(error)}") from error
        except Exception as error:
            raise faults.explain(error) from None
        if not isinstance(text, str | None):
            raise ModelSetupError(f"{_CONTRACT} Yours returned a {type(text).__name__}.")
        return Reply(text or "")  # SDKs give None as the text of a refusal.

"""What a sampler stores on a trial. docs/records.md describes the format."""

from collections.abc import Iterable
from collections.abc import Mapping
from dataclasses import dataclass
from dataclasses import field
from dataclasses import replace
from itertools import count
from typing import Any
from typing import Literal

from optuna.trial import FrozenTrial

from optuna_llm.space import Configuration

FORMAT = 2
PREFIX = "llm:"
RECORD_KEY = "llm:record"
ERROR_KEY = "llm:error"
CALL_KEY = "llm:call:{}"
ARTIFACT_PREFIX = "llm:artifact:"
AMOUNTS = ("input_tokens", "output_tokens", "cost_usd")

Source = Literal["model", "numeric", "fallback", "user"]
_PRECEDENCE = ("fallback", "model", "numeric", "user")


@dataclass(frozen=True)
class Record:
    """A decision and its reasons.

    Attributes:
        source: Who chose the trial.
        rationale: Why.
        sampler: The class that decided.
        params: The configuration proposed, which may hold more than the objective asked for.
        late: Values chosen one by one, for parameters that ``params`` lacked or did not fit.
        incumbent: The number of the trial that this one set out to beat.
        advised_by: The number of the trial whose call gave this one's configuration, if another.
        details: What only one policy needs, such as its weights. They are stored beside the rest.
    """

    source: Source
    rationale: str = ""
    sampler: str = ""
    params: Configuration = field(default_factory=dict)
    late: Configuration = field(default_factory=dict)
    incumbent: int | None = None
    advised_by: int | None = None
    details: dict[str, Any] = field(default_factory=dict)

    def with_details(self, **details: Any) -> "Record":
        return replace(self, details=self.details | details)

    def following(self, earlier: "Record | None") -> "Record":
        """One record for a trial with two decisions, such as its parameters and an artifact."""
        if earlier is None:
            return self
        return replace(
            self,
            source=min(self.source, earlier.source, key=_PRECEDENCE.index),
            rationale=" ".join(dict.fromkeys([earlier.rationale, self.rationale])).strip(),
            params=earlier.params | self.params,
            details=earlier.details | self.details,
            incumbent=earlier.incumbent if self.incumbent is None else self.incumbent,
        )


@dataclass(frozen=True)
class Call:
    """One question to a model. With neither a reply nor an error, it has not come back.

    Attributes:
        prompt: The exact text sent.
        reply: The exact text received.
        error: Why no reply came, or why the reply was rejected.
        input_tokens: As the provider counted them; ``None`` when unknown.
        output_tokens: Likewise, thinking included.
        cost_usd: An estimate from the provider's list prices; ``None`` when unknown.
        model: The model's name; ``None`` in a study of format 1.
    """

    prompt: str
    reply: str | None = None
    error: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    model: str | None = None

    @property
    def is_open(self) -> bool:
        return self.reply is None and self.error is None


def read_record(trial: FrozenTrial) -> Record | None:
    if (stored := _unwrap(trial, RECORD_KEY)) is None:
        return None
    common = {name: stored.pop(name) for name in Record.__annotations__ if name in stored}
    return Record(**common, details=stored)


def get_calls(trial: FrozenTrial) -> list[Call]:
    """Return the exact prompts and replies behind a trial, rejected ones included.

    Example:
        .. code-block:: python

            for call in get_calls(study.best_trial):
                print(call.prompt, call.reply)
    """
    calls = []
    for index in count():
        if (fields := _unwrap(trial, CALL_KEY.format(index))) is None:
            break
        calls.append(Call(**fields))
    return calls


def usage(calls: list[Call]) -> dict[str, float]:
    """Total ``input_tokens``, ``output_tokens`` and ``cost_usd``, leaving out unknown ones."""
    known = {
        name: [amount for call in calls if (amount := getattr(call, name)) is not None]
        for name in AMOUNTS
    }
    return {name: sum(amounts) for name, amounts in known.items() if amounts}


def count_tokens(amounts: Mapping[str, float]) -> int:
    """Input and output together, of a :func:`usage`."""
    return int(amounts.get("input_tokens", 0) + amounts.get("output_tokens", 0))


def spend(trials: Iterable[FrozenTrial]) -> dict[str, float]:
    """The :func:`usage` of whole trials, counting a retried trial's calls once."""
    return usage([call for trial in trials for call in get_calls(trial)])


def wrap(item: Record | Call, number: int) -> dict[str, Any]:
    fields = dict(vars(item))
    details = fields.pop("details", {})
    return {"format": FORMAT, "trial": number, **fields, **details}


def _unwrap(trial: FrozenTrial, key: str) -> dict[str, Any] | None:
    stored = trial.system_attrs.get(key)
    # Optuna copies attrs to a retried trial; the number shows whose they are.
    if stored is None or stored["trial"] != trial.number:
        return None
    if stored["format"] > FORMAT:
        raise ValueError("This study was written by a newer optuna-llm. Upgrade to open it.")
    return {name: value for name, value in stored.items() if name not in ("format", "trial")}

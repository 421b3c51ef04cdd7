"""A cap on what a study may spend on its model."""

from collections.abc import Sequence
from dataclasses import dataclass
import math
from numbers import Real

from optuna_llm.llm.faults import TIMED_OUT
from optuna_llm.study.records import Call

_CHARACTERS_PER_TOKEN = 3


@dataclass(frozen=True, kw_only=True)
class Budget:
    """Limits for a whole study, across workers and restarts. Past one, it goes on numerically.

    Spending is summed from the study's trials before every call. Rejected replies count, and so
    do calls that are under way or timed out. The size of those is unknown, so it is taken to equal
    the largest so far: ``tokens`` and ``usd`` can be passed by as much as they exceed that guess.

    Args:
        calls: Questions to the model, failed ones included. Retries after a rate limit or server
            error are part of the same call.
        tokens: Input plus output tokens. Where a model reports none, they are estimated from
            the length of the text.
        usd: Dollars at list price. The model must have a known price, and is not asked again
            after a reply that came without its usage.
    """

    calls: int | None = None
    tokens: int | None = None
    usd: float | None = None

    def __post_init__(self) -> None:
        for name, limit in vars(self).items():
            if limit is not None and not (isinstance(limit, Real) and float(limit) >= 0):
                raise ValueError(f"Budget({name}=) takes a number, zero or more. Got {limit!r}.")

    def covers(self, calls: Sequence[Call]) -> bool:
        """Whether the limits hold for these calls, of which some have yet to come back."""
        unknown = [call for call in calls if call.is_open or TIMED_OUT in (call.error or "")]
        answered = [call for call in calls if call.reply is not None]
        tokens = [_tokens(call) for call in answered]
        tokens += [max([*tokens, _tokens(call)]) for call in unknown]
        usd = [math.inf if call.cost_usd is None else call.cost_usd for call in answered]
        usd += [max(usd, default=1e-9)] * len(unknown)
        amounts = ((self.calls, len(calls)), (self.tokens, sum(tokens)), (self.usd, sum(usd)))
        return all(limit is None or amount <= limit for limit, amount in amounts)


def _tokens(call: Call) -> int:
    if call.input_tokens is None or call.output_tokens is None:
        return len(call.prompt + (call.reply or "")) // _CHARACTERS_PER_TOKEN
    return call.input_tokens + call.output_tokens

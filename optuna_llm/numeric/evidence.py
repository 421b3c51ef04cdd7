"""What the trials so far tell the numeric search."""

from dataclasses import dataclass

from optuna_llm.numeric.domain import Array
from optuna_llm.numeric.domain import Domain


@dataclass(frozen=True)
class Evidence:
    domain: Domain
    points: Array  # finished trials, oldest first
    losses: Array  # finite, lower is better, on any scale
    constraints: Array | None  # each finished trial's largest constraint; feasible up to 0
    pending: Array  # trials that have no result to learn from, but must not be repeated
    pinned: Array  # one point: the coordinates that the next trial must have, NaN where free

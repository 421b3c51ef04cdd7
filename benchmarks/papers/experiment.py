"""What a task file describes: the problems to solve, and the rows of the paper's table."""

from collections.abc import Callable
from collections.abc import Mapping
from dataclasses import dataclass
from dataclasses import field
from typing import Any
from typing import Literal

from optuna import Trial
from optuna.trial import FrozenTrial

from benchmarks.tasks.task import Direction
from optuna_llm.comparison.catalog import LLM_SAMPLERS
from optuna_llm.comparison.catalog import SamplerFactory
from optuna_llm.space import Configuration

Size = Literal["paper", "small"]


@dataclass(frozen=True)
class Problem:
    name: str
    description: str  # what a user would pass as `task=`; it gives no hint at good values
    objective: Callable[[Trial], float]  # never sees the test set
    test: Callable[[FrozenTrial], float] | None = None  # called once, on a finished study's best
    direction: Direction = "maximize"
    start: Configuration | None = None  # every sampler's first trial
    n_random_starts: int = 0  # the same for every sampler with the same seed


@dataclass(frozen=True)
class Row:
    sampler: str | SamplerFactory  # a name from the catalogue, or a baseline of the task's own
    n_trials: int  # at most, counting the starts
    options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def asks_model(self) -> bool:
        return self.sampler in LLM_SAMPLERS


@dataclass(frozen=True)
class Experiment:
    problems: list[Problem]
    rows: dict[str, Row]
    references: Mapping[str, float] = field(default_factory=dict)  # test scores with no search
    catastrophe: float | None = None  # a trial that scores less counts as catastrophic


START = Row("random", n_trials=1)


def climbing(sampler: str, n_trials: int = 40, **options: Any) -> Row:
    """A sampler of the first paper, whose run ends where the paper's does."""
    return Row(sampler, n_trials, {"on_plateau": "stop", **options})

"""The search space that a study's trials have revealed."""

from collections.abc import Mapping
from collections.abc import Sequence
from itertools import pairwise

from optuna.distributions import BaseDistribution
from optuna.distributions import FloatDistribution
from optuna.distributions import IntDistribution
from optuna.trial import FrozenTrial

from optuna_llm.space import Space

_N_RECENT = 10


def learn_space(declared: Mapping[str, BaseDistribution], trials: Sequence[FrozenTrial]) -> Space:
    """Every branch's parameters, each with the range that the objective gave it last."""
    space = dict(declared)
    for trial in trials:
        space.update(trial.distributions)
    for name, latest in space.items():
        if isinstance(latest, FloatDistribution | IntDistribution):
            recent = [
                t.distributions[name] for t in trials[-_N_RECENT:] if name in t.distributions
            ]
            space[name] = _widest(latest, recent)
    return Space(space)


def _widest(
    latest: FloatDistribution | IntDistribution, recent: Sequence[BaseDistribution]
) -> BaseDistribution:
    """A range that changed once was edited. One that keeps changing follows another parameter."""
    ranges = [(d.low, d.high) for d in recent if isinstance(d, type(latest))]
    if sum(old != new for old, new in pairwise(ranges)) < 2:
        return latest
    low, high = min(low for low, _ in ranges), max(high for _, high in ranges)
    return type(latest)(low, high, log=latest.log, step=latest.step)  # type: ignore[arg-type]

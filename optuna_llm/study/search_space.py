"""The search space that a study's trials have revealed."""

from collections.abc import Mapping
from collections.abc import Sequence
from itertools import pairwise

from optuna.distributions import BaseDistribution
from optuna.distributions import FloatDistribution
from optuna.distributions import IntDistribution

from optuna_llm.space import Space
from optuna_llm.study.observation import Observation

_N_RECENT = 12


def learn_space(declared: Mapping[str, BaseDistribution], trials: Sequence[Observation]) -> Space:
    """Every branch's parameters, each with the range that the objective gave it last."""
    space = dict(declared)
    latest = {trial.branch: trial for trial in trials}.values()
    for trial in latest:  # the names, in their order of appearance
        space.update(trial.distributions)
    for trial in sorted(latest, key=lambda trial: trial.number):  # and their latest ranges
        space.update(trial.distributions)
    for name, d in space.items():
        if isinstance(d, FloatDistribution | IntDistribution) and is_dependent(name, trials):
            lows, highs = zip(*_ranges(name, trials), strict=True)
            space[name] = type(d)(min(lows), max(highs), log=d.log, step=d.step)  # type: ignore[arg-type]
    return Space(space)


def is_dependent(name: str, trials: Sequence[Observation]) -> bool:
    """A range that changed once was edited. One that keeps changing follows another parameter."""
    return sum(old != new for old, new in pairwise(_ranges(name, trials[-_N_RECENT:]))) > 1


def _ranges(name: str, trials: Sequence[Observation]) -> list[tuple[float, float]]:
    given = (trial.distributions.get(name) for trial in trials)
    return [(d.low, d.high) for d in given if isinstance(d, (FloatDistribution, IntDistribution))]

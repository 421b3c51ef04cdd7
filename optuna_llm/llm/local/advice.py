"""From beliefs to the configurations that a cue asks for, and a word on where they came from."""

from collections.abc import Iterator
from collections.abc import Mapping
import itertools

import numpy as np

from optuna_llm.llm.local.prior import ParamPrior
from optuna_llm.llm.question import ValueRequest
from optuna_llm.space import Configuration

Advice = Configuration | list[Configuration]

_N_TRIES = 100
_N_VARIED = 2
_N_NAMED = 5


def advise(
    cue: ValueRequest, beliefs: Mapping[str, ParamPrior], rng: np.random.Generator
) -> Advice:
    """The best guess and then draws, or variations of the incumbent. Repeats only if it must."""
    chosen: list[Configuration] = []
    for _ in range(1 if cue.count is None else cue.count):
        tries = _proposals(cue, beliefs, rng)
        first = next(tries)
        fresh = (c for c in itertools.chain([first], tries) if c not in chosen and cue.is_new(c))
        chosen.append(next(fresh, first))
    return chosen[0] if cue.count is None else chosen


def _proposals(
    cue: ValueRequest, beliefs: Mapping[str, ParamPrior], rng: np.random.Generator
) -> Iterator[Configuration]:
    """Ever bolder, so that a new configuration turns up even where beliefs are narrow."""
    guess, incumbent = _usual(cue, beliefs), cue.incumbent or {}
    if not incumbent:
        yield guess
    start = {name: incumbent.get(name, value) for name, value in guess.items()}
    for doubt in np.linspace(0, 1, _N_TRIES):
        drawn = cue.space.decode(np.array([b.draw(rng, doubt) for b in beliefs.values()]))
        n_varied = _N_VARIED + round(doubt * len(start)) if incumbent else len(start)
        varied = [list(start)[i] for i in rng.permutation(len(start))[:n_varied]]
        proposal = start | {name: drawn[name] for name in varied}
        if proposal != incumbent:
            yield proposal
    yield start


def explain(cue: ValueRequest, beliefs: Mapping[str, ParamPrior], given: Advice) -> str:
    """Said by us, since a small model's own account of its reasons would be invented."""
    usual, names = _usual(cue, beliefs), list(beliefs)
    first = given[0] if isinstance(given, list) else given
    if incumbent := cue.incumbent:
        names = [name for name in names if incumbent.get(name, first[name]) != first[name]]
        method = f"The incumbent, with {_listed(names) or 'nothing'} redrawn at random."
    elif first != usual:
        method = "Drawn at random around the usual values."
    else:
        method = "The usual values for such a task."
    if cue.count:
        method += " Any alternatives are random draws."
    names.sort(key=lambda name: -beliefs[name].confidence)
    known = [f"{name} {_short(usual[name])}" for name in names if not beliefs[name].is_flat]
    unknown = [name for name in names if beliefs[name].is_flat]
    lists = {"From memory:": known, "No opinion on": unknown}
    return " ".join([method, *(f"{label} {_listed(xs)}." for label, xs in lists.items() if xs)])


def _usual(cue: ValueRequest, beliefs: Mapping[str, ParamPrior]) -> Configuration:
    guess = cue.space.decode(np.array([belief.guess() for belief in beliefs.values()]))
    return guess | {name: v for name, v in cue.space.centre.items() if beliefs[name].is_flat}


def _short(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def _listed(names: list[str]) -> str:
    shown = ", ".join(name[:50] for name in names[:_N_NAMED])
    return f"{shown} and {len(names) - _N_NAMED} more" if len(names) > _N_NAMED else shown

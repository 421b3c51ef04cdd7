"""From beliefs to the configurations that a cue asks for, and a word on where they came from."""

from collections import defaultdict
from collections.abc import Iterator
from collections.abc import Mapping
import itertools

import numpy as np

from optuna_llm.llm.local.belief import Belief
from optuna_llm.llm.question import Cue
from optuna_llm.space import Configuration

_N_TRIES = 100
_N_VARIED = 2
_N_NAMED = 5
_CONFIDENT = 0.3


def advise(
    cue: Cue, beliefs: Mapping[str, Belief], rng: np.random.Generator
) -> Configuration | list[Configuration]:
    """The best guess and then draws, or variations of the incumbent. Repeats only if it must."""
    chosen: list[Configuration] = []
    for _ in range(1 if cue.count is None else cue.count):
        tries = _proposals(cue, beliefs, rng)
        first = next(tries)
        fresh = (c for c in itertools.chain([first], tries) if c not in chosen and cue.is_new(c))
        chosen.append(next(fresh, first))
    return chosen[0] if cue.count is None else chosen


def _proposals(
    cue: Cue, beliefs: Mapping[str, Belief], rng: np.random.Generator
) -> Iterator[Configuration]:
    """Ever bolder, so that a new configuration turns up even where beliefs are narrow."""
    guess = cue.space.decode(np.array([belief.guess() for belief in beliefs.values()]))
    guess |= {name: value for name, value in cue.space.centre.items() if beliefs[name].is_flat}
    incumbent = cue.incumbent or {}
    if not incumbent:
        yield guess
    start = {name: incumbent.get(name, value) for name, value in guess.items()}
    for doubt in np.linspace(0, 1, _N_TRIES):
        drawn = cue.space.decode(
            np.array([belief.draw(rng, doubt) for belief in beliefs.values()])
        )
        n_varied = _N_VARIED + round(doubt * len(start)) if incumbent else len(start)
        varied = [list(start)[i] for i in rng.permutation(len(start))[:n_varied]]
        proposal = start | {name: drawn[name] for name in varied}
        if proposal != incumbent:
            yield proposal
    yield start


def explain(cue: Cue, beliefs: Mapping[str, Belief]) -> str:
    """Said by us, since a small model's own account of its reasons would be invented."""
    names_by_verdict = defaultdict(list)
    for name, belief in sorted(beliefs.items(), key=lambda item: -item[1].confidence):
        names_by_verdict[_verdict(belief)].append(name[:40])
    sentences = [f"{verdict} {_listed(names)}." for verdict, names in names_by_verdict.items()]
    method = "The incumbent, varied with usual values" if cue.incumbent else "Usual values"
    return " ".join([f"{method} for such a task, from memory.", *sentences])


def _verdict(belief: Belief) -> str:
    if belief.is_flat:
        return "Knows none in range for"
    return "Confident of" if belief.confidence > _CONFIDENT else "Less sure of"


def _listed(names: list[str]) -> str:
    shown = ", ".join(names[:_N_NAMED])
    return f"{shown} and {len(names) - _N_NAMED} more" if len(names) > _N_NAMED else shown

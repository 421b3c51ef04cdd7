"""From beliefs to the configurations that a cue asks for, and a word on where they came from."""

from collections.abc import Iterator
from collections.abc import Mapping
import itertools
import textwrap

import numpy as np

from optuna_llm.llm.local.belief import Belief
from optuna_llm.llm.question import Cue
from optuna_llm.space import Configuration

_N_TRIES = 100
_N_VARIED = 2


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
    incumbent = cue.incumbent or {}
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


def explain(cue: Cue, beliefs: Mapping[str, Belief]) -> str:
    known = [name for name, belief in beliefs.items() if not belief.is_flat]
    unknown = [name for name, belief in beliefs.items() if belief.is_flat]
    sentences = [
        "Redrew a few of the current values." if cue.incumbent else "",
        f"Recalled usual values for {_listed(known)}." if known else "",
        f"Knows no usual value in range for {_listed(unknown)}." if unknown else "",
    ]
    return " ".join(filter(None, sentences))


def _listed(names: list[str]) -> str:
    shown = ", ".join(textwrap.shorten(name, 40, placeholder="…") for name in names[:6])
    return f"{shown} and {len(names) - 6} more" if len(names) > 6 else shown

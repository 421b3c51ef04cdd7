"""Choosing a parameter that the trial's proposal lacks: it is new, or its range has changed."""

from dataclasses import replace
from typing import Any

import numpy as np
from optuna.distributions import CategoricalDistribution

from optuna_llm.numeric import search
from optuna_llm.numeric.data import SearchData
from optuna_llm.samplers.context import CENTRE
from optuna_llm.samplers.context import N_CLAIMS
from optuna_llm.samplers.context import TrialContext
from optuna_llm.space import Configuration
from optuna_llm.space import nearest
from optuna_llm.study.records import Record
from optuna_llm.study.snapshot import Snapshot


def claim(turn: TrialContext, name: str) -> Any:
    """Choose and store a value, then check that no twin has taken it meanwhile."""
    before = turn.snapshot
    if not (record := before.current.record):
        record = Record("numeric", "A space-filling point." if before.running else CENTRE)
        turn.announce(record)
    for _ in range(N_CLAIMS):
        value = _choose(before, name)
        turn.write(replace(record, late=record.late | {name: value}))
        now = before.refreshed()
        if _is_taken(before, name, value) or not _is_taken(now, name, value):
            break
        before = now
    return value


def _choose(snapshot: Snapshot, name: str) -> Any:
    """The value nearest the proposal, or the centre, or else one that no twin has taken."""
    space, record = snapshot.space, snapshot.current.record
    distribution, proposal = space[name], record.params if record else {}
    wanted = []
    if name in proposal and not isinstance(distribution, CategoricalDistribution):
        wanted.append(nearest(distribution, proposal[name]))
    elif snapshot.current.number == 0 or not any(name in t.planned for t in snapshot.trials):
        wanted.append(space.centre[name])
    if wanted and not _is_taken(snapshot, name, wanted[0]):
        return wanted[0]
    nothing, free = np.empty((0, 1)), np.array([np.nan])
    taken = space.encode(_twins(snapshot, name))
    evidence = SearchData(space.domain, nothing, nothing[:, 0], None, taken, free)
    return space.decode(search.fill_space(evidence, snapshot.rng))[name]


def _is_taken(snapshot: Snapshot, name: str, value: Any) -> bool:
    return any(twin[name] == value for twin in _twins(snapshot, name))


def _twins(snapshot: Snapshot, name: str) -> list[Configuration]:
    """The configurations of other trials that equal the current one so far."""
    so_far = snapshot.current.params.items()
    planned = (t.params if t.is_finished else t.planned for t in snapshot.trials)
    return [c for c in planned if name in c and all(c.get(k) == v for k, v in so_far)]

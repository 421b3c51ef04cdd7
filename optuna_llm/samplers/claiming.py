"""Making a choice this trial's own, so that no two workers run the same.

Optuna's storages have no compare-and-set. So a worker writes first and reads second: of two that
collide, at least one sees the other and gives way.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from optuna.distributions import CategoricalDistribution

from optuna_llm.numeric import search
from optuna_llm.numeric.domain import MARGIN
from optuna_llm.prompts.request import one_line
from optuna_llm.samplers.context import CENTRE
from optuna_llm.samplers.context import GUESS
from optuna_llm.samplers.context import TrialContext
from optuna_llm.space import Configuration
from optuna_llm.space import nearest
from optuna_llm.study.records import Record
from optuna_llm.study.snapshot import Snapshot

_N_CLAIMS = 100
_MAX_INSET = 0.05  # of a range, for a value that was proposed outside it


def claim_configuration(context: TrialContext, record: Record) -> Record:
    """Store a proposal, or another if some worker has made the same one meanwhile."""
    earlier = context.snapshot.current.record
    for _ in range(_N_CLAIMS):
        context.write(claimed := record.following(earlier))
        now = context.refreshed()
        if now is context or now.is_new(record.params) or not context.is_new(record.params):
            break
        # Not the best point, which every worker that lost would go for again.
        points = search.shortlist(now.data, now.rng, 4 * len(now.snapshot.running) + 1)
        if len(points):
            record = replace(record, params=now.snapshot.space.decode(now.rng.choice(points)))
        record = replace(
            record, source="numeric", rationale="Another worker took the first choice."
        )
        context = now
    context.announce(claimed)
    return claimed


def claim_value(context: TrialContext, name: str, recalled: Configuration) -> Any:
    """Choose and store a parameter that the proposal lacks: it is new, or its range changed."""
    record = context.snapshot.current.record
    if not record:
        record = Record("numeric", CENTRE)
        if context.snapshot.running:
            record = Record("numeric", "A space-filling point.")
        elif context.knowledge.priors or context.knowledge.sources:
            record = Record("user", GUESS)
        context.announce(record)
    for _ in range(_N_CLAIMS):
        is_recalled = name in recalled and not _is_taken(context.snapshot, name, recalled[name])
        value = recalled[name] if is_recalled else _choose(context, name)
        context.write(replace(record, late=record.late | {name: value}))
        now = context.refreshed()
        if _is_taken(context.snapshot, name, value) or not _is_taken(now.snapshot, name, value):
            break
        context = now
    if is_recalled:
        rationale = one_line(f"{record.rationale} The model gave {name}={value}.")
        record = replace(record, rationale=rationale, late=record.late | {name: value})
        context.write(record)
        context.writer.show_record(record)
    return value


def known_value(context: TrialContext, name: str) -> Configuration:
    """What the priors or an earlier study suggest for a parameter that has just come to light."""
    guesses = context.knowledge.guesses(context.snapshot.space)
    own = guesses[context.snapshot.current.number :][:1]  # The first trials run them in turn.
    return next((guess for guess in own + guesses if name in guess), {})


def _choose(context: TrialContext, name: str) -> Any:
    """The value nearest the proposal, or the centre, or else one that no twin has taken."""
    snapshot = context.snapshot
    space, record = snapshot.space, snapshot.current.record
    distribution, proposal = space[name], record.params if record else {}
    wanted: list[Any] = []
    if name in proposal and not isinstance(distribution, CategoricalDistribution):
        wanted.append(nearest(distribution, proposal[name]))
        if space.domain.step[0] == 0 and record and record.source != "model":
            # Only a model or a user may ask for a bound itself.
            inset = context.rng.uniform(MARGIN, _MAX_INSET)
            point = space.encode([{name: wanted.pop()}])[0].clip(inset, 1 - inset)
            wanted.append(space.decode(point)[name])
    elif snapshot.current.number == 0 or not any(name in t.planned for t in snapshot.trials):
        wanted.append(known_value(context, name).get(name, space.centre[name]))
    if wanted and not _is_taken(snapshot, name, wanted[0]):
        return wanted[0]
    taken = space.encode(_twins(snapshot, name))
    value = space.decode(search.fill_space(space.domain, taken, context.rng))[name]
    points, counts = np.unique(taken[(taken >= 0) & (taken <= 1)], return_counts=True)
    if len(points) and _is_taken(snapshot, name, value):
        # All are taken. The least used leaves most room to differ in the parameters that follow.
        return space.decode(context.rng.choice(points[counts == counts.min()], size=1))[name]
    return value


def _is_taken(snapshot: Snapshot, name: str, value: Any) -> bool:
    return any(twin[name] == value for twin in _twins(snapshot, name))


def _twins(snapshot: Snapshot, name: str) -> list[Configuration]:
    """The configurations of other trials that equal the current one so far."""
    so_far = snapshot.current.params.items()
    planned = (t.params if t.is_finished else t.planned for t in snapshot.trials)
    return [c for c in planned if name in c and all(c.get(k) == v for k, v in so_far)]

"""From trials to the arrays that the numeric search learns from and must not repeat."""

from collections import defaultdict
from collections.abc import Iterator
from collections.abc import Sequence

import numpy as np
from optuna.distributions import CategoricalDistribution

from optuna_llm.numeric.branches import Branches
from optuna_llm.numeric.data import SearchData
from optuna_llm.numeric.domain import Array
from optuna_llm.numeric.domain import Mask
from optuna_llm.space import Configuration
from optuna_llm.space import Space
from optuna_llm.space import is_number
from optuna_llm.study.observation import Observation
from optuna_llm.study.search_space import is_dependent
from optuna_llm.study.snapshot import Snapshot

_N_RECENT = 25


def gather(snapshot: Snapshot, points: Array) -> SearchData:
    """``points`` are those of the snapshot's finished trials."""
    space, finished, running = snapshot.space, snapshot.finished, snapshot.running
    points, drawn = points.copy(), space.encode([t.params for t in running])
    is_cut_short = _are_cut_short(finished)
    telling = points[~is_cut_short], drawn[~np.isnan(drawn).all(axis=1)]
    branches = Branches(space.domain, np.concatenate(telling))
    for column in branches.added:
        points[np.isnan(points[:, column]) & ~is_cut_short, column] = 0.5

    # Where a proposal did not fit its range, the search must learn what that proposal leads to.
    clipped = [i for i, t in enumerate(finished) if t.clipped]
    excluded = np.concatenate([points[clipped], space.encode(list(_used_up(space, finished)))])
    points[clipped] = space.encode([finished[i].params | finished[i].clipped for i in clipped])

    # A running trial has not drawn all of its proposal yet, and would else stand for a region.
    planned = encode_unchecked(space, [space.centre | t.planned for t in running])
    pending = np.where(np.isnan(drawn), branches.view(planned), drawn)
    pinned = encode_unchecked(space, [snapshot.pinned])[0]
    results, may_repeat = snapshot.results, _may_repeat(finished, is_cut_short)
    excluded = np.concatenate([excluded, points[~may_repeat]])
    return SearchData(space.domain, branches, points, results, pending, excluded, pinned)


def encode_unchecked(space: Space, configurations: list[Configuration]) -> Array:
    """Optuna checks an enqueued value only when the objective asks for it."""
    numeric = {name for name, d in space.items() if not isinstance(d, CategoricalDistribution)}
    valid = [
        {name: value for name, value in c.items() if name not in numeric or is_number(value)}
        for c in configurations
    ]
    with np.errstate(invalid="ignore", divide="ignore"):
        return space.encode(valid)


def _are_cut_short(trials: Sequence[Observation]) -> Mask:
    """Whether each trial may have ended between two suggestions, and so shows no branch."""
    name_sets = [t.params.keys() for t in {t.branch: t for t in trials}.values()]
    is_part = {t.branch: t for t in trials if not t.is_complete}
    parts = {b for b, t in is_part.items() if any(t.params.keys() < names for names in name_sets)}
    return np.array(
        [t.branch in parts and not (t.is_complete or t.was_pruned_on_reports) for t in trials],
        dtype=bool,
    )


def _may_repeat(trials: Sequence[Observation], is_cut_short: Mask) -> Mask:
    """Whether other trials may begin as each of these did.

    A failure may be a bug between two suggestions, since mended. So it rules its values out only
    once the objective has been seen to work, only for a while, and not if they have worked.
    """
    first_success = next((i for i, t in enumerate(trials) if t.is_complete), len(trials))
    start = max(first_success, len(trials) - _N_RECENT)
    may_repeat = is_cut_short.copy()
    for index in (np.flatnonzero(is_cut_short[start:]) + start).tolist():
        values = trials[index].params.items()
        may_repeat[index] = any(t.is_complete and values <= t.params.items() for t in trials)
    return may_repeat


def _used_up(space: Space, trials: Sequence[Observation]) -> Iterator[Configuration]:
    """Partial configurations that leave only a dependent range whose values are all tried."""
    for name in (name for name in space if is_dependent(name, trials)):
        tried: dict[str, set[float]] = defaultdict(set)
        for trial in trials:
            if trial.is_complete and name in trial.params:
                rest = {k: v for k, v in trial.params.items() if k != name}
                (values := tried[repr(rest)]).add(trial.params[name])
                narrower = Space({name: trial.distributions[name]})
                if len(values) >= narrower.domain.n_values.prod():
                    yield rest

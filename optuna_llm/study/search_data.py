"""From trials to the arrays that the numeric search learns from and must not repeat."""

from collections import defaultdict
from collections.abc import Iterator
from collections.abc import Sequence

import numpy as np
from optuna.distributions import CategoricalDistribution

from optuna_llm.numeric.branches import Branches
from optuna_llm.numeric.data import SearchData
from optuna_llm.numeric.domain import Array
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
    telling = points[_show_their_branch(finished)], drawn[~np.isnan(drawn).all(axis=1)]
    branches = Branches(space.domain, np.concatenate(telling))

    def whole(trials: Sequence[Observation], known: Array) -> Array:
        """An interrupted trial's point would else stand for a whole region."""
        planned = encode_unchecked(space, [space.centre | t.planned for t in trials])
        return np.where(np.isnan(known), branches.view(planned), known)

    if failed := [i for i, t in enumerate(finished) if t.has_failed]:
        points[failed] = whole([finished[i] for i in failed], points[failed])
    for column in branches.added:
        points[np.isnan(points[:, column]), column] = 0.5

    # Where a proposal did not fit its range, the search must learn what that proposal leads to.
    clipped = [i for i, t in enumerate(finished) if t.clipped]
    excluded = np.concatenate([points[clipped], space.encode(list(_used_up(space, finished)))])
    points[clipped] = space.encode([finished[i].params | finished[i].clipped for i in clipped])

    pending = whole(running, drawn) if running else drawn
    pinned = encode_unchecked(space, [snapshot.pinned])[0]
    return SearchData(space.domain, branches, points, snapshot.results, pending, excluded, pinned)


def encode_unchecked(space: Space, configurations: list[Configuration]) -> Array:
    """Optuna checks an enqueued value only when the objective asks for it."""
    numeric = {name for name, d in space.items() if not isinstance(d, CategoricalDistribution)}
    valid = [
        {name: value for name, value in c.items() if name not in numeric or is_number(value)}
        for c in configurations
    ]
    with np.errstate(invalid="ignore", divide="ignore"):
        return space.encode(valid)


def _show_their_branch(trials: Sequence[Observation]) -> list[bool]:
    """Whether each trial can be believed to have drawn all the parameters of its branch.

    A failure may be a bug between two suggestions, since mended. So it is believed only once the
    objective has been seen to work, and only for a while.
    """
    first_success = next((i for i, t in enumerate(trials) if t.is_complete), len(trials))
    start = max(first_success, len(trials) - _N_RECENT)
    return [t.is_complete or (i > start and bool(t.params)) for i, t in enumerate(trials)]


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

"""Which parameters a configuration would use, learnt from the trials of a conditional space."""

from dataclasses import dataclass

import numpy as np

from optuna_llm.numeric.domain import Array
from optuna_llm.numeric.domain import Domain
from optuna_llm.numeric.domain import Mask


@dataclass(frozen=True)
class _Gate:
    """A parameter is used while its parent lies in one of these intervals."""

    parent: int
    starts: Array
    ends: Array

    def opens(self, points: Array) -> Mask:
        parent = points[:, [self.parent]]
        return np.asarray(((self.starts <= parent) & (parent <= self.ends)).any(axis=1))


class Branches:
    """For each parameter that some trials lack, one other parameter that explains when."""

    def __init__(self, domain: Domain, points: Array) -> None:
        used = ~np.isnan(points)
        conditional = np.flatnonzero(used.any(axis=0) & ~used.all(axis=0)).tolist()
        gates = {column: _find_gate(domain, points, used, column) for column in conditional}
        self._gates = {column: gate for column, gate in gates.items() if gate}

        # Not a branch at all, but a parameter that the user added to the objective one day.
        self.added = [
            c for c in conditional if not gates[c] and used[used[:, c].argmax() :, c].all()
        ]

    def view(self, points: Array) -> Array:
        """The points with NaN for each parameter that they would not use."""
        points = points.copy()
        for column, gate in self._gates.items():
            points[~gate.opens(points), column] = np.nan
        return points

    def are_whole(self, points: Array) -> Mask:
        """Whether each point has every parameter that it would use."""
        is_used = ~np.isnan(self.view(np.nan_to_num(points, nan=0.5)))
        return np.asarray(~(is_used & np.isnan(points)).any(axis=1))


def _find_gate(domain: Domain, points: Array, used: Mask, column: int) -> _Gate | None:
    with_it, without_it = used[:, column], ~used[:, column]
    possible = used[with_it].all(axis=0) & used[without_it].any(axis=0)
    # The fewer values a parent has, the less likely it is to fit by chance.
    for parent in sorted(np.flatnonzero(possible).tolist(), key=lambda p: domain.n_values[p]):
        on = np.unique(points[with_it, parent])
        off = points[without_it & used[:, parent], parent]
        if domain.unordered[parent]:
            if not np.isin(off, on).any():
                return _Gate(parent, on - 1e-9, on + 1e-9)
        elif not ((on[0] <= off) & (off <= on[-1])).any():
            below = off[off < on[0]].max(initial=-np.inf)
            above = off[off > on[-1]].min(initial=np.inf)
            return _Gate(parent, (on[:1] + below) / 2, (on[-1:] + above) / 2)
    return None

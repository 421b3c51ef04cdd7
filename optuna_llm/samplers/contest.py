"""Whether the model or the numeric search should choose the next trial, by how each has done.

The model leads while it gains. Each of its trials that does not adds to its penalty: 1 if it
still beats all trials that the model did not choose, up to 3 if it beats none. Past a limit the
search leads, until it has stalled for a number of trials that grows with the penalty. One real
gain clears the penalty.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from optuna_llm.numeric.domain import Array
from optuna_llm.study.observation import Observation
from optuna_llm.study.snapshot import Snapshot

_MAX_PENALTY = 5
_PATIENCE_BASE = 1.3  # to the power of the penalty, in trials
_MAX_STREAK = 10  # of the model's trials, after which the search may show what it can do
_N_EARLY = 10  # trials, whose spread says how large a gain can be
_N_COMPARED = 3  # the search's latest trials, whose mean gain the model must match


@dataclass(frozen=True)
class Contest:
    snapshot: Snapshot

    @property
    def is_model_winning(self) -> bool:
        latest = self.snapshot.finished[-_MAX_STREAK:]
        if sum(trial.source == "model" for trial in latest) == _MAX_STREAK:
            return False
        is_search_gaining = latest and _is_the_searchs(latest[-1]) and 0 < self._gains[-1] < np.inf
        return self._penalty < _MAX_PENALTY and not is_search_gaining

    def has_search_stalled(self, min_patience: float = 1) -> bool:
        snapshot = self.snapshot
        # The search can go on for ever with gains that matter to nobody.
        early = snapshot.results.shortfalls[:_N_EARLY]
        negligible = np.median(early[early < np.inf]) / 1000 if (early < np.inf).any() else 0
        events = [snapshot.finished[i] for i in np.flatnonzero(self._gains > negligible)[-1:]]
        latest = max((t.number for t in [*events, *snapshot.consultations[-1:]]), default=0)
        n_stalled = snapshot.current.number - latest - 1
        return n_stalled >= max(min_patience, _PATIENCE_BASE ** min(self._penalty, 100))

    @cached_property
    def _penalty(self) -> float:
        snapshot = self.snapshot
        ranks = np.argsort(snapshot.results.ranking)
        rivals = np.sort(ranks[[trial.source != "model" for trial in snapshot.finished]])
        standings = np.searchsorted(rivals, ranks) / (len(rivals) + 0.5)
        first_result = snapshot.results.is_scored.argmax() if snapshot.finished else 0
        search_gains: list[float] = []
        penalty = 0.0
        for index, trial in enumerate(snapshot.finished):
            gain = self._gains[index]
            if index == first_result:  # Until then, the objective itself may have been at fault.
                penalty, search_gains = 0, []
            if trial.source == "model":
                has_won = gain > 0 and gain >= np.mean(search_gains[-_N_COMPARED:] or 0)
                penalty = 0 if has_won else penalty + 1 + 2 * standings[index]
            elif trial.was_answered and (trial.source == "fallback" or not trial.late):
                penalty += 3  # The model's reply was of no use.
            elif _is_the_searchs(trial) and gain < np.inf and index != first_result:
                search_gains.append(gain)
        # Parallel workers must not all follow a model that has yet to prove itself.
        return penalty + sum(trial.source == "model" for trial in snapshot.alive) / 2

    @cached_property
    def _gains(self) -> Array:
        """How far each finished trial moved the best result, which the first does infinitely."""
        results = self.snapshot.results
        if results.n_objectives > 1:
            is_member = (results.scaled_losses[:, None] == results.front).all(axis=2)
            is_first = (is_member & (is_member.cumsum(axis=0) == 1)).any(axis=1)
            return np.where(is_first & results.is_feasible, 1.0, 0.0)
        # Before any trial is feasible, coming closer to that is a gain.
        ranks = np.argsort(results.ranking) / max(len(results), 1)
        losses = np.where(results.is_feasible, results.shortfalls, 1 + ranks)
        best = np.minimum.accumulate(np.where(results.is_scored, losses, 2))
        return -np.diff(best, prepend=np.inf)


def _is_the_searchs(trial: Observation) -> bool:
    return trial.source in ("numeric", "fallback")

"""One trial while it is being decided: what is known, the numeric search, and its record."""

from dataclasses import dataclass
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from optuna import Study
from optuna.logging import get_logger

from optuna_llm.numeric import search
from optuna_llm.numeric.data import SearchData
from optuna_llm.numeric.novelty import repeats
from optuna_llm.space import Configuration
from optuna_llm.study.history import History
from optuna_llm.study.knowledge import Knowledge
from optuna_llm.study.observation import Observation
from optuna_llm.study.records import Call
from optuna_llm.study.records import Record
from optuna_llm.study.search_data import encode_unchecked
from optuna_llm.study.search_data import gather
from optuna_llm.study.snapshot import Snapshot
from optuna_llm.study.storage import TrialWriter

CENTRE = "The centre of the space."
GUESS = "A first guess from your priors or earlier studies."

_N_OPENING_TRIALS = 3

logger = get_logger("optuna.optuna_llm")  # under Optuna's, so that its verbosity holds


@dataclass(frozen=True)
class TrialContext:
    study: Study
    history: History
    snapshot: Snapshot
    rng: np.random.Generator
    sampler: str  # the name of its class
    knowledge: Knowledge
    calls: list[Call]  # this trial's, so far

    @cached_property
    def writer(self) -> TrialWriter:
        return TrialWriter(self.study, self.snapshot.current.trial)

    @cached_property
    def data(self) -> SearchData:
        snapshot, knowledge = self.snapshot, self.knowledge
        data = gather(snapshot, self.history.encode(snapshot.space, snapshot.finished))
        costs = (
            np.array(list(map(knowledge.cost_of, snapshot.finished))) if knowledge.cost else None
        )
        return replace(data, priors=knowledge.fit(snapshot.space), costs=costs)

    def refreshed(self) -> "TrialContext":
        """This context if no other worker can have written since, and else a new one."""
        old = self.snapshot
        trials = self.history.read_others(self.study, old.current.number)
        if len(trials) == len(old.trials) + 1 and all(t.is_finished for t in old.trials):
            return self
        return replace(self, snapshot=Snapshot.of(old.space, old.current, trials, old.pinned))

    def is_new(self, params: Configuration) -> bool:
        point = encode_unchecked(self.snapshot.space, [params | self.snapshot.pinned])
        return not repeats(point, self.data)[0]

    def would_repeat(
        self, params: Configuration | None = None, artifacts: dict[str, Any] | None = None
    ) -> bool:
        """Whether these choices, with those already made, would complete a copy of another trial.

        Parameters and artifacts are chosen one after the other, and only the last has to differ.
        """
        snapshot = self.snapshot
        if params is not None and not snapshot.artifact_names:
            return not self.is_new(params)
        chosen = snapshot.current.artifacts | (artifacts or {})
        if not snapshot.artifact_names <= chosen.keys():
            return False
        values = (params or snapshot.current.planned).items()
        return any(t.artifacts == chosen and t.params.items() <= values for t in snapshot.trials)

    def first_guess(self) -> Record | None:
        """The next of what the user's priors and earlier studies suggest, early in a study."""
        space = self.snapshot.space
        guesses = self.knowledge.guesses(space) if self._n_tried < _N_OPENING_TRIALS else []
        for guess in guesses:
            if guess and self.is_new(space.centre | guess):
                return Record("user", GUESS, params=space.centre | guess)
        return None

    def search(self) -> Record:
        """The numeric search's choice, which opens with the centre of the space."""
        space = self.snapshot.space
        if self._n_tried < _N_OPENING_TRIALS and self.is_new(space.centre):
            return Record("numeric", CENTRE, params=space.centre)
        point = search.propose(self.data, self.rng)
        return Record("numeric", "The numeric search's best bet.", params=space.decode(point))

    def complete(self, partial: Configuration) -> Configuration:
        """Let the numeric search choose the values that a model left out."""
        snapshot = self.snapshot
        if partial.keys() >= snapshot.space.keys():
            return partial
        narrowed = replace(self, snapshot=replace(snapshot, pinned=partial | snapshot.pinned))
        return (narrowed.first_guess() or narrowed.search()).params | partial

    @property
    def _n_tried(self) -> int:
        return len(self.snapshot.finished) + len(self.snapshot.running)

    def write(self, record: Record) -> None:
        self.writer.write_record(replace(record, sampler=self.sampler))

    def announce(self, record: Record) -> None:
        self.writer.show_record(record)
        if record.source == "model":
            number = self.snapshot.current.number
            logger.info("Trial %d is the model's choice. %s", number, record.rationale)


def proposal(rationale: str, incumbent: Observation | None) -> Record:
    """The record of a model's choice that sets out to beat ``incumbent``."""
    return Record("model", rationale, incumbent=incumbent.number if incumbent else None)

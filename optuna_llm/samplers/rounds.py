"""Where a propose-evaluate-accept run stands, replayed from its trials."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from optuna_llm.study.observation import Front
from optuna_llm.study.observation import Observation


@dataclass(frozen=True)
class Rules:
    """How trials group into rounds, and when the run ends."""

    n_attempts: int  # at most, in one round
    side_by_side: bool = False  # whether a round goes on after an acceptance
    n_skips: int | None = None  # rounds in a row without an acceptance that make a plateau
    n_rounds: int | None = None


class Climb:
    """Trials of any origin can become the incumbent, but only the model's fill the rounds.

    Attributes:
        accepted: Whether each finished trial was accepted, by number.
        setbacks: Each completed attempt that was no gain, after the incumbent that it met.
        round_number: That of the open round, from 1.
        open_round: The attempts of the round that trial ``upcoming`` would join.
        is_over: Whether the run has reached its plateau or its last round.
    """

    def __init__(self, rules: Rules, sampler: str, upcoming: int) -> None:
        self._rules, self._sampler, self._upcoming = rules, sampler, upcoming
        self._n_skipped = 0
        self.front = Front()
        self.accepted: dict[int, bool] = {}
        self.setbacks: list[tuple[Observation, Observation]] = []
        self.round_number = 1
        self.open_round: list[Observation] = []
        self.is_over = False

    def replay(self, trials: Iterable[Observation], *, past_the_end: bool) -> Self:
        for trial in trials:
            if self.is_over and not past_the_end:
                break
            attempt = trial.number < self._upcoming and is_attempt(trial, self._sampler)
            if trial.is_finished:
                self._judge(trial, attempt)
            if attempt:
                self._enter(trial)
        return self

    @property
    def verdicts(self) -> dict[int, str]:
        return {n: "accepted" if accepted else "rejected" for n, accepted in self.accepted.items()}

    def _judge(self, trial: Observation, attempt: bool) -> None:
        incumbent = self.front.incumbent
        self.accepted[trial.number] = self.front.offer(trial)
        if attempt and incumbent and trial.is_complete and not self.accepted[trial.number]:
            self.setbacks.append((incumbent, trial))
        if trial.record and trial.record.details.get("tolerated"):
            self.front = Front([trial])
            self.accepted[trial.number] = True

    def _enter(self, trial: Observation) -> None:
        self.open_round.append(trial)
        is_won = self.accepted.get(trial.number) and not self._rules.side_by_side
        if is_won or len(self.open_round) == self._rules.n_attempts:
            self._close_round()

    def _close_round(self) -> None:
        is_skipped = all(self.accepted.get(trial.number) is False for trial in self.open_round)
        self._n_skipped = self._n_skipped + 1 if is_skipped else 0
        if self._n_skipped == self._rules.n_skips or self.round_number == self._rules.n_rounds:
            self.is_over = True
        self.round_number += 1
        self.open_round = []


def is_attempt(trial: Observation, sampler: str) -> bool:
    """Trial 0 is the seed. Two bad replies use up an attempt, and an outage does not."""
    if trial.number == 0:
        return False
    if not trial.record:
        return not (trial.is_finished or trial.params)  # Another worker is deciding it.
    return trial.record.sampler == sampler and trial.was_answered

"""Where a propose-evaluate-accept run stands, replayed from its trials."""

from collections.abc import Sequence
from dataclasses import dataclass

from optuna_llm.study.front import Front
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
        rounds: The rounds that are full.
        open_round: The attempts of the round that trial ``upcoming`` would join.
    """

    def __init__(
        self, trials: Sequence[Observation], rules: Rules, sampler: str, upcoming: int
    ) -> None:
        self._rules = rules
        self.front = Front()
        self.accepted: dict[int, bool] = {}
        self.setbacks: list[tuple[Observation, Observation]] = []
        self.rounds: list[list[Observation]] = []
        self.open_round: list[Observation] = []
        for trial in trials:
            attempt = trial.number < upcoming and is_attempt(trial, sampler)
            if trial.is_finished:
                self._judge(trial, attempt)
            if attempt:
                self._enter(trial)

    @property
    def round_number(self) -> int:
        return len(self.rounds) + 1

    @property
    def is_over(self) -> bool:
        skipped = "".join(
            "s" if all(self.accepted.get(t.number) is False for t in attempts) else "."
            for attempts in self.rounds
        )
        n_skips, n_rounds = self._rules.n_skips, self._rules.n_rounds
        return bool(
            (n_skips and "s" * n_skips in skipped) or (n_rounds and len(self.rounds) >= n_rounds)
        )

    @property
    def verdicts(self) -> dict[int, str]:
        return {n: "accepted" if accepted else "rejected" for n, accepted in self.accepted.items()}

    def _judge(self, trial: Observation, attempt: bool) -> None:
        incumbent = self.front.incumbent
        self.accepted[trial.number] = self.front.offer(trial)
        if attempt and incumbent and trial.is_complete and not self.accepted[trial.number]:
            self.setbacks.append((incumbent, trial))
        if trial.record and trial.record.tolerated:
            self.front = Front([trial])
            self.accepted[trial.number] = True

    def _enter(self, trial: Observation) -> None:
        self.open_round.append(trial)
        is_won = self.accepted.get(trial.number) and not self._rules.side_by_side
        if is_won or len(self.open_round) == self._rules.n_attempts:
            self.rounds.append(self.open_round)
            self.open_round = []


def is_attempt(trial: Observation, sampler: str) -> bool:
    """Trial 0 is the seed. Two bad replies use up an attempt, and an outage does not."""
    if trial.number == 0:
        return False
    if not trial.record:
        return not (trial.is_finished or trial.params)  # Another worker is deciding it.
    return trial.record.sampler == sampler and trial.was_answered

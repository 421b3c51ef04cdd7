"""The rule that accepts only strict gains, for any number of objectives."""

from collections.abc import Iterable

from optuna_llm.study.observation import Observation


class Front:
    """The trials that no other has matched. With one objective, that is the best alone."""

    def __init__(self, trials: Iterable[Observation] = ()) -> None:
        self._members: list[Observation] = []
        for trial in trials:
            self.offer(trial)

    @property
    def incumbent(self) -> Observation | None:
        """The member that joined last."""
        return self._members[-1] if self._members else None

    def is_gain(self, trial: Observation) -> bool:
        for member in self._members:
            if member.weakly_dominates(trial):
                return False
        return trial.is_complete

    def offer(self, trial: Observation) -> bool:
        if gain := self.is_gain(trial):
            self._members = [*(m for m in self._members if not trial.weakly_dominates(m)), trial]
        return gain

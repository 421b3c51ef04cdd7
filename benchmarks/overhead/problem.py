"""An objective that costs nothing, in any size, and a history of random trials for it."""

from dataclasses import dataclass
import math
import random
from typing import Any

from optuna.study import StudyDirection
from optuna.trial import BaseTrial
from optuna.trial import FixedTrial
from optuna.trial import FrozenTrial
from optuna.trial import create_trial

KINDS = ("single", "multi-objective", "conditional", "4 threads")

_CHOICES = ("a", "b", "c")
_DIAGNOSTICS = {
    "validation_loss": [math.exp(-step / 100) for step in range(500)],
    "log": "\n".join(f"epoch {epoch}: loss fell, and the gradient held" for epoch in range(100)),
}


@dataclass(frozen=True)
class Problem:
    """Of each five parameters, one is a category, one an integer and one on a log scale.

    In the conditional kind, the category decides which of the last two is used.
    """

    n_params: int
    kind: str

    @property
    def directions(self) -> list[StudyDirection]:
        return [StudyDirection.MINIMIZE] * (2 if self.kind == "multi-objective" else 1)

    @property
    def n_jobs(self) -> int:
        return 4 if self.kind == "4 threads" else 1

    def __call__(self, trial: BaseTrial) -> list[float]:
        point = []
        for i in range(self.n_params // 5):
            choice = trial.suggest_categorical(f"choice_{i}", _CHOICES)
            point.append(_CHOICES.index(choice) / 2)
            point.append(trial.suggest_int(f"count_{i}", 1, 100) / 100)
            point.append(-math.log10(trial.suggest_float(f"rate_{i}", 1e-5, 1, log=True)) / 5)
            for name, is_used in ((f"x_{i}", choice == "a"), (f"y_{i}", choice != "a")):
                if is_used or self.kind != "conditional":
                    point.append(trial.suggest_float(name, 0, 1))
        trial.set_user_attr("training", _DIAGNOSTICS)
        optima = (0.3, 0.8)[: len(self.directions)]
        return [sum((x - optimum) ** 2 for x in point) for optimum in optima]

    def history(self, n_trials: int) -> list[FrozenTrial]:
        rng = random.Random("history")
        return [self._evaluate(self._draw(rng)) for _ in range(n_trials)]

    def _draw(self, rng: random.Random) -> dict[str, Any]:
        params: dict[str, Any] = {}
        for i in range(self.n_params // 5):
            params |= {f"choice_{i}": rng.choice(_CHOICES), f"count_{i}": rng.randint(1, 100)}
            params |= {f"rate_{i}": 10 ** rng.uniform(-5, 0)}
            params |= {f"x_{i}": rng.random(), f"y_{i}": rng.random()}
        return params

    def _evaluate(self, params: dict[str, Any]) -> FrozenTrial:
        trial = FixedTrial(params)
        return create_trial(
            values=self(trial),
            params=trial.params,
            distributions=trial.distributions,
            user_attrs=trial.user_attrs,
        )

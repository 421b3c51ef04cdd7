"""A study's results as numbers to minimise."""

import math

from optuna import Study
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial
from optuna.trial import TrialState

from optuna_llm.study.observation import sign


def finished_trials(study: Study) -> list[FrozenTrial]:
    return [trial for trial in study.get_trials(deepcopy=False) if trial.state.is_finished()]


def loss(trial: FrozenTrial, direction: StudyDirection) -> float:
    """NaN for a trial that failed, was pruned, broke a constraint or gave an infinity."""
    if trial.state != TrialState.COMPLETE or trial.value is None or math.isinf(trial.value):
        return math.nan
    if any(violation > 0 for violation in trial.constraints.values()):
        return math.nan
    return sign(direction) * trial.value

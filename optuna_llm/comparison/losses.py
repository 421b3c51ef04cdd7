"""A study's results as numbers to minimise."""

import math

from optuna import Study
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial

from optuna_llm.study.observation import Observation
from optuna_llm.study.observation import sign


def finished_trials(study: Study) -> list[FrozenTrial]:
    return [trial for trial in study.get_trials(deepcopy=False) if trial.state.is_finished()]


def loss(trial: FrozenTrial, direction: StudyDirection) -> float:
    """NaN for a trial that failed, was pruned, broke a constraint or gave an infinity."""
    observed = Observation(trial, [sign(direction)])
    (value,) = observed.losses
    return math.nan if observed.violation or math.isinf(value) else value

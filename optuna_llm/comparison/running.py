"""Running one study up to a limit, from wherever it was left."""

from collections.abc import Callable
from collections.abc import Iterator
from collections.abc import Sequence
from contextlib import contextmanager
import math
import traceback
from typing import Any

import numpy as np
import optuna
from optuna import Study
from optuna import Trial
from optuna.storages import BaseStorage
from optuna.trial import FrozenTrial
from optuna.trial import TrialState

from optuna_llm.comparison.studies import STOPPED_ATTR
from optuna_llm.comparison.studies import Limit
from optuna_llm.comparison.studies import finished_trials
from optuna_llm.comparison.studies import seconds
from optuna_llm.errors import ModelError
from optuna_llm.errors import ModelSetupError
from optuna_llm.study.failure import describe
from optuna_llm.study.records import ERROR_KEY

Objective = Callable[[Trial], Any]

_MAX_FAILURES = 30  # with no success, or a broken objective would spin until the time is up


class _Interruption(BaseException):
    """Carries an error past Optuna, which would record the trial as the sampler's failure."""


def run_study(
    study: Study,
    storage: BaseStorage,
    objective: Objective,
    n_trials: int | None,
    on_trial: Callable[[], Any],
    timeout: float | None = None,
) -> list[Exception]:
    """Run until a limit is reached or the study stops itself; return what trials raised.

    A fault of the model is raised instead. It leaves its trial open, as does Ctrl-C or a kill,
    and the next call takes that trial up again with the parameters already paid for.
    """
    errors: list[Exception] = []
    limit, finished = Limit(n_trials, timeout), finished_trials(study)
    if limit.is_reached(finished) or study.user_attrs.get(STOPPED_ATTR):
        return errors
    if finished:
        study.sampler.reseed_rng()  # or a seeded sampler would repeat its first draws
    _requeue_open_trials(study, storage)
    n_objectives, elapsed = len(study.directions), sum(map(seconds, finished))

    def guarded(trial: Trial) -> list[float]:
        try:
            return _read_values(objective(trial), n_objectives)
        except optuna.TrialPruned:
            raise
        except (ModelSetupError, ModelError, KeyboardInterrupt) as error:
            raise _Interruption(error) from None
        except Exception as error:
            # The frames would keep every failed trial's model and data in memory.
            traceback.clear_frames(error.__traceback__)
            errors.append(error)
            trial.set_user_attr(ERROR_KEY, describe(error))  # Optuna's samplers would not.
            raise

    def after_trial(study: Study, trial: FrozenTrial) -> None:
        # Optuna's own timeout would start again from nought when the study is resumed.
        nonlocal elapsed
        elapsed += seconds(trial)
        is_broken = n_trials is None and len(errors) == trial.number + 1 == _MAX_FAILURES
        if is_broken or (timeout is not None and elapsed >= timeout):
            study.stop()
        on_trial()

    try:
        n_missing = None if n_trials is None else n_trials - len(finished)
        study.optimize(guarded, n_missing, catch=Exception, callbacks=[after_trial])
    except _Interruption as interruption:
        cause = interruption.args[0]
        raise cause from cause.__cause__
    if not limit.is_reached(finished_trials(study)):
        study.set_user_attr(STOPPED_ATTR, True)
    return errors


@contextmanager
def quiet_optuna() -> Iterator[None]:
    """Keep Optuna's line for every trial from burying the progress bar."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)


def _requeue_open_trials(study: Study, storage: BaseStorage) -> None:
    study_id = storage.get_study_id_from_name(study.study_name)
    for trial in study.get_trials(deepcopy=False, states=[TrialState.RUNNING]):
        trial_id = storage.get_trial_id_from_study_id_trial_number(study_id, trial.number)
        storage.set_trial_state_values(trial_id, TrialState.WAITING)


def _read_values(result: Any, n_objectives: int) -> list[float]:
    if isinstance(result, np.ndarray):
        result = result.tolist()
    values = (
        list(result) if isinstance(result, Sequence) and not isinstance(result, str) else [result]
    )
    try:
        numbers = [float(value) for value in values]
    except (TypeError, ValueError):
        numbers = [math.nan]
    if any(map(math.isnan, numbers)):
        raise ValueError(f"The objective returned {result!r} instead of a number.")
    if len(numbers) != n_objectives:
        message = (
            f"The objective returned {len(numbers)} values for {n_objectives} direction(s). Give "
            'one for each: directions=["minimize", "maximize"] or --direction minimize,maximize.'
        )
        raise _Interruption(ValueError(message))
    return numbers

"""Running one study up to a number of trials, from wherever it was left."""

from collections.abc import Callable
from collections.abc import Iterator
from collections.abc import Sequence
from contextlib import contextmanager
import math
from typing import Any

import optuna
from optuna import Study
from optuna import Trial
from optuna.storages import BaseStorage
from optuna.trial import TrialState

from optuna_llm.comparison.studies import finished_trials
from optuna_llm.errors import ModelError
from optuna_llm.errors import ModelSetupError

Objective = Callable[[Trial], Any]

STOPPED_ATTR = "compare:stopped"


class _Interruption(BaseException):
    """Carries an error past Optuna, which would record the trial as the sampler's failure."""


def run_study(
    study: Study,
    storage: BaseStorage,
    objective: Objective,
    n_trials: int,
    on_trial: Callable[[], Any],
) -> list[Exception]:
    """Run until ``n_trials`` are finished or the study stops itself; return what trials raised.

    A fault of the model is raised instead. It leaves its trial open, as does Ctrl-C or a kill,
    and the next call takes that trial up again with the parameters already paid for.
    """
    errors: list[Exception] = []
    n_finished = len(finished_trials(study))
    if n_finished >= n_trials or study.user_attrs.get(STOPPED_ATTR):
        return errors
    if n_finished:
        study.sampler.reseed_rng()  # or a seeded sampler would repeat its first draws
    _requeue_open_trials(study, storage)

    def guarded(trial: Trial) -> float:
        try:
            return _single_value(objective(trial))
        except optuna.TrialPruned:
            raise
        except (ModelSetupError, ModelError, KeyboardInterrupt) as error:
            raise _Interruption(error) from None
        except Exception as error:
            errors.append(error)
            return math.nan  # Optuna fails the trial

    try:
        study.optimize(guarded, n_trials - n_finished, callbacks=[lambda *_: on_trial()])
    except _Interruption as interruption:
        cause = interruption.args[0]
        raise cause from cause.__cause__
    if len(finished_trials(study)) < n_trials:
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


def _single_value(result: Any) -> float:
    if isinstance(result, Sequence) and not isinstance(result, str):
        if len(result) > 1:
            message = f"The objective returned {len(result)} values; compare needs a single one."
            raise _Interruption(ValueError(f"{message} Return one of them, or a weighted sum."))
        (result,) = result
    if result is None or math.isnan(result):
        raise ValueError(f"The objective returned {result} instead of a number.")
    return float(result)

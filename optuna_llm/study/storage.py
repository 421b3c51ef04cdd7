"""The only code that touches Optuna's private API.

Everything goes through the storage, because the study that a sampler is handed may be
Hyperband's stand-in, which hides most trials and attributes.
"""

from contextlib import suppress
import traceback
from typing import Any

from optuna import Study
from optuna.samplers import PartialFixedSampler
from optuna.samplers._base import _process_constraints_after_trial
from optuna.study import MaxTrialsCallback
from optuna.study._optimize import _optimize_sequential
from optuna.trial import FrozenTrial
from optuna.trial import TrialState

from optuna_llm.study import records
from optuna_llm.study.records import Call
from optuna_llm.study.records import Record

_INHERITED_KEY = "llm:n_inherited"
_METRIC_NAMES_KEY = "study:metric_names"

write_constraints = _process_constraints_after_trial  # as TPESampler stores constraints_func's


def read_trials(study: Study) -> list[FrozenTrial]:
    """Every trial of every worker, as of now. They are not copies: never change them."""
    return study._storage.get_all_trials(study._study_id, deepcopy=False)


def has_trial(study: Study, number: int) -> bool:
    """A database answers this in a tenth of the time that it takes to read its trials."""
    try:
        study._storage.get_trial_id_from_study_id_trial_number(study._study_id, number)
    except KeyError:
        return False
    return True


def identify(study: Study) -> object:
    """Equal for a study and its stand-ins."""
    return study._storage, study._study_id


def read_study_attrs(study: Study, *keys: str) -> dict[str, Any]:
    """Some system attrs. A database fetches them all, with every trial's note."""
    attrs = study._storage.get_study_system_attrs(study._study_id)
    return {key: attrs[key] for key in keys if key in attrs}


def count_inherited(study: Study, trials: list[FrozenTrial]) -> int:
    """How many leading trials came through ``add_trials``, with another study's calls on record.

    It is settled when one of our samplers first runs a trial, and ``copy_study`` keeps it.
    """
    attrs = study._storage.get_study_system_attrs(study._study_id)
    if _INHERITED_KEY in attrs:
        return int(attrs[_INHERITED_KEY])
    called = [trial for trial in trials if records.get_calls(trial)]
    # Format 1 had no such count, but left its notes and its chart on the study that made a call.
    is_format_1 = all(t.system_attrs[records.CALL_KEY.format(0)]["format"] == 1 for t in called)
    are_own = is_format_1 and any(key.startswith("dashboard:") for key in attrs)
    count = called[-1].number + 1 if called and not are_own else 0
    study._storage.set_study_system_attr(study._study_id, _INHERITED_KEY, count)
    return count


def read_metric_names(study: Study) -> list[str] | None:
    return read_study_attrs(study, _METRIC_NAMES_KEY).get(_METRIC_NAMES_KEY)


def read_partially_fixed(study: Study) -> dict[str, Any]:
    """``PartialFixedSampler`` does not tell the sampler that it wraps."""
    return study.sampler._fixed_params if isinstance(study.sampler, PartialFixedSampler) else {}


def count_trials_left(states: list[TrialState]) -> int | None:
    """Optuna tells a sampler nothing of ``n_trials``, but its loop is on the call stack.

    ``states`` are those of the other trials.
    """
    for frame, _ in traceback.walk_stack(None):
        if frame.f_code is _optimize_sequential.__code__:
            loop = frame.f_locals
            callbacks = [c for c in loop["callbacks"] or () if isinstance(c, MaxTrialsCallback)]
            limits = [
                c._n_trials - sum(s in (c._states or TrialState) for s in states)
                for c in callbacks
            ]
            # A single trial is how `n_jobs`, and people's own loops, run each of many.
            if (loop["n_trials"] or 0) > 1:
                limits.append(loop["n_trials"] - loop["i_trial"] + 1)
            return max(min(limits), 1) if limits else None
    return None


def stop(study: Study) -> None:
    with suppress(RuntimeError):  # Under ask and tell there is no loop to stop.
        study.stop()


class TrialWriter:
    """Writes to a running trial: full records as system attrs, and columns for the dashboard."""

    def __init__(self, study: Study, trial: FrozenTrial) -> None:
        self._storage = study._storage
        self._trial_id = trial._trial_id
        self._number = trial.number

    def read(self) -> FrozenTrial:
        """The trial with all that has been written to it."""
        return self._storage.get_trial(self._trial_id)

    def write_record(self, record: Record) -> None:
        self._write(records.RECORD_KEY, records.wrap(record, self._number))

    def write_call(self, index: int, call: Call | None) -> None:
        """``None`` withdraws a call that was never made."""
        self._write(records.CALL_KEY.format(index), call and records.wrap(call, self._number))

    def show(self, **columns: Any) -> None:
        for name, value in columns.items():
            self._storage.set_trial_user_attr(self._trial_id, records.PREFIX + name, value)

    def show_record(self, record: Record) -> None:
        self.show(source=record.source)
        if record.rationale:
            self.show(rationale=record.rationale)

    def _write(self, key: str, value: Any) -> None:
        self._storage.set_trial_system_attr(self._trial_id, key, value)

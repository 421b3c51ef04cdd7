"""What optuna-dashboard shows beyond the columns: a note on a trial, and a chart on the study."""

import copy

from optuna import Study
from optuna.trial import FrozenTrial

from optuna_llm.reporting import charts
from optuna_llm.reporting.notes import note
from optuna_llm.study import dashboard_attrs
from optuna_llm.study import records
from optuna_llm.study import storage
from optuna_llm.study.observation import Observation
from optuna_llm.study.snapshot import observe

_MAX_POINTS = 500  # so that a chart fits the 64 kB of a MySQL attr


def publish(study: Study, ended: FrozenTrial) -> None:
    """Bring the dashboard up to date with a trial whose result is about to be stored."""
    record = records.read_record(ended)
    if record and record.source == "model":
        trials = {trial.number: trial for trial in _observe_with(study, ended)}
        incumbent = None if record.incumbent is None else trials[record.incumbent]
        dashboard_attrs.prepend_note(study, ended, note(trials[ended.number], incumbent))
    if _is_chart_due(study, ended.number + 1):
        dashboard_attrs.write_chart(study, _chart(study, _observe_with(study, ended)))


def _chart(study: Study, trials: list[Observation]) -> charts.Chart:
    if (weights := charts.weights(trials, _MAX_POINTS))["data"]:
        return weights
    return charts.proposals(trials, charts.value_names(study)[0], max_points=_MAX_POINTS)


def _observe_with(study: Study, ended: FrozenTrial) -> list[Observation]:
    """Only the storage has the trial's latest attrs, and only ``ended`` has its result."""

    def conclude(stored: FrozenTrial) -> FrozenTrial:
        trial = copy.copy(stored)
        trial.state, trial.values = ended.state, ended.values
        return trial

    trials = storage.read_trials(study)
    return observe(study, [conclude(t) if t.number == ended.number else t for t in trials])


def _is_chart_due(study: Study, n_trials: int) -> bool:
    """At 1 to 100 trials, then 110, 120 and so on: few counts, but those at which studies end."""
    is_round = len(str(n_trials).rstrip("0")) <= 2
    # In memory a chart would be a tenth of a trial's time, and only `run_server` can show it.
    return is_round and (n_trials % 10 == 0 or not dashboard_attrs.is_in_memory(study))

"""What optuna-dashboard shows beyond the columns: a note on a trial, and a chart on the study."""

from optuna import Study

from optuna_llm.dashboard import charts
from optuna_llm.dashboard.notes import note
from optuna_llm.study import dashboard_attrs
from optuna_llm.study.history import History
from optuna_llm.study.observation import Observation

_MAX_POINTS = 500  # so that a chart fits the 64 kB of a MySQL attr


def publish(study: Study, ended: Observation, history: History) -> None:
    """Bring the dashboard up to date with a trial whose result is about to be stored."""
    if ended.record and ended.source == "model":
        number = ended.record.incumbent
        incumbent = None if number is None else history.read_others(study, ended.number)[number]
        dashboard_attrs.prepend_note(study, ended.trial, note(ended, incumbent))
    if _is_chart_due(study, ended.number + 1):
        trials = list(history.read_others(study, ended.number))
        trials[ended.number] = ended
        dashboard_attrs.write_chart(study, _chart(study, trials))


def _chart(study: Study, trials: list[Observation]) -> charts.Chart:
    if (weights := charts.weights(trials, _MAX_POINTS))["data"]:
        return weights
    return charts.proposals(trials, charts.value_names(study)[0], max_points=_MAX_POINTS)


def _is_chart_due(study: Study, n_trials: int) -> bool:
    """At 1 to 100 trials, then 110, 120 and so on: few counts, but those at which studies end."""
    is_round = len(str(n_trials).rstrip("0")) <= 2
    # In memory a chart would be a tenth of a trial's time, and only `run_server` can show it.
    return is_round and (n_trials % 10 == 0 or not dashboard_attrs.is_in_memory(study))

"""What a person sees as a trial ends: the dashboard's note and charts, and advice in the log."""

from datetime import datetime

from optuna import Study
from optuna.logging import get_logger

from optuna_llm.dashboard import charts
from optuna_llm.dashboard.notes import note
from optuna_llm.study import dashboard_attrs
from optuna_llm.study.history import History
from optuna_llm.study.history import find
from optuna_llm.study.narrow_ranges import find_narrow_ranges
from optuna_llm.study.observation import Observation

_MAX_POINTS = 500  # so that a chart fits the 64 kB of a MySQL attr
_N_FIRST_NOTES = 100
_MIN_NOTED_SECONDS = 1.0

_logger = get_logger(f"optuna.{__name__}")  # under Optuna's, so that its verbosity holds


def publish(study: Study, ended: Observation, history: History) -> None:
    """Bring the dashboard up to date with a trial whose result is about to be stored."""
    if ended.record and _is_note_due(ended):
        incumbent = None
        if ended.record.incumbent is not None:
            incumbent = find(history.read_others(study, ended.number), ended.record.incumbent)
        dashboard_attrs.prepend_note(study, ended.trial, note(ended, incumbent))
    if _are_charts_due(study, ended, history):
        _write_charts(study, _all_trials(study, ended, history))
    if _are_ranges_due(ended.number + 1):
        _log_narrow_ranges(study, _all_trials(study, ended, history))


def _all_trials(study: Study, ended: Observation, history: History) -> list[Observation]:
    trials = history.read_others(study, ended.number)
    return [ended if trial.number == ended.number else trial for trial in trials]


def _is_note_due(ended: Observation) -> bool:
    """To keep a person's note we must read it, and Optuna can only read all notes at once.

    So a trial gets one while there are few, and later if it took far longer than that reading.
    """
    if ended.source not in ("model", "fallback"):
        return False
    now = datetime.now()
    seconds = (now - (ended.trial.datetime_start or now)).total_seconds()
    return ended.number < _N_FIRST_NOTES or seconds >= _MIN_NOTED_SECONDS


def _are_charts_due(study: Study, ended: Observation, history: History) -> bool:
    """For a new best, and at 1 to 100 trials, then 110, 120 and so on, where studies end."""
    n_trials = ended.number + 1
    is_round = len(str(n_trials).rstrip("0")) <= 2
    if dashboard_attrs.is_in_memory(study):
        # There a chart would be a tenth of a trial's time, and only `run_server` can show it.
        return is_round and n_trials % 10 == 0
    if is_round or ended.violation:
        return is_round
    rivals = reversed(history.recall(study, ended.number))
    return not any(not t.violation and t.losses[0] <= ended.losses[0] for t in rivals)


def _write_charts(study: Study, trials: list[Observation]) -> None:
    # A metric's own name is stored among the notes, and is not worth reading them for.
    name = charts.default_names(len(trials[0].signs))[0]
    drawn = {
        "optuna-llm": charts.proposals(trials, name, max_points=_MAX_POINTS),
        "optuna-llm-weights": charts.weights(trials, _MAX_POINTS),
    }
    last = max(trial.number for trial in trials if trial.is_finished)
    for chart_id, chart in drawn.items():
        if chart["data"]:
            chart["layout"]["title"]["text"] += f", up to trial {last}"
            dashboard_attrs.write_chart(study, chart_id, chart)


def _are_ranges_due(n_trials: int) -> bool:
    """At 10, 20, ..., 100, 200 trials and so on."""
    return n_trials >= 10 and len(str(n_trials).rstrip("0")) == 1


def _log_narrow_ranges(study: Study, trials: list[Observation]) -> None:
    found = {narrow.finding: narrow for narrow in find_narrow_ranges(trials)}
    if not found:
        return
    logged = dashboard_attrs.read_logged(study)
    news = [finding for finding in found if finding not in logged]
    if news:
        dashboard_attrs.write_logged(study, logged + news)
    for finding in news:
        _logger.warning("%s Try %s.", finding, found[finding].suggestion)

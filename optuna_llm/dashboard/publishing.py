"""What a person sees as a trial ends: the dashboard's note and charts, and advice in the log."""

from datetime import datetime

from optuna import Study
from optuna.logging import get_logger

from optuna_llm.dashboard import charts
from optuna_llm.dashboard.notes import note
from optuna_llm.study import dashboard_attrs
from optuna_llm.study.history import History
from optuna_llm.study.narrow_ranges import find_narrow_ranges
from optuna_llm.study.observation import Observation

_MAX_POINTS = 500  # so that a chart fits the 64 kB of a MySQL attr
_N_FIRST_NOTES = 100
_MIN_NOTED_SECONDS = 1.0

_logger = get_logger(f"optuna.{__name__}")  # under Optuna's, so that its verbosity holds


def publish(study: Study, ended: Observation, history: History) -> None:
    """Bring the dashboard up to date with a trial whose result is about to be stored."""
    if ended.record and _is_note_due(ended):
        number = ended.record.incumbent
        incumbent = None if number is None else history.read_others(study, ended.number)[number]
        dashboard_attrs.prepend_note(study, ended.trial, note(ended, incumbent))
    if _is_chart_due(study, ended.number + 1):
        dashboard_attrs.write_chart(study, _chart(_all_trials(study, ended, history)))
    if _are_ranges_due(ended.number + 1):
        _log_narrow_ranges(study, _all_trials(study, ended, history))


def _all_trials(study: Study, ended: Observation, history: History) -> list[Observation]:
    trials = list(history.read_others(study, ended.number))
    trials[ended.number] = ended
    return trials


def _is_note_due(ended: Observation) -> bool:
    """To keep a person's note we must read it, and Optuna can only read all notes at once.

    So the model's trials get one while there are few, and later if they took far longer than that.
    """
    if ended.source != "model":
        return False
    now = datetime.now()
    seconds = (now - (ended.trial.datetime_start or now)).total_seconds()
    return ended.number < _N_FIRST_NOTES or seconds >= _MIN_NOTED_SECONDS


def _is_chart_due(study: Study, n_trials: int) -> bool:
    """At 1 to 100 trials, then 110, 120 and so on: few counts, but those at which studies end."""
    is_round = len(str(n_trials).rstrip("0")) <= 2
    # In memory a chart would be a tenth of a trial's time, and only `run_server` can show it.
    return is_round and (n_trials % 10 == 0 or not dashboard_attrs.is_in_memory(study))


def _chart(trials: list[Observation]) -> charts.Chart:
    weights = charts.weights(trials, _MAX_POINTS)
    if weights["data"]:
        return weights
    # A metric's own name is stored among the notes, and is not worth reading them for.
    name = "Objective value" if len(trials[0].signs) == 1 else "Objective 0"
    return charts.proposals(trials, name, max_points=_MAX_POINTS)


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

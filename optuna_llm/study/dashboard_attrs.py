"""Notes and charts in the study attrs where optuna-dashboard looks for them.

Its own writers take over a second to import, replace a person's note, and store a chart in
pieces that parallel workers can interleave. Its readers take a piece of any length, so each text
is one piece here. The format is private; our tests hold it to those readers.
"""

import json
from typing import Any

from optuna import Study
from optuna.storages import InMemoryStorage
from optuna.trial import FrozenTrial

from optuna_llm.study.storage import read_study_attrs

_NOTE_KEY = "dashboard:{}:note_str:0"
_NOTE_VERSION_KEY = "dashboard:{}:note_ver"
_CHART_KEY = "dashboard:plot_data:{}:0"
_LOGGED_KEY = "llm:logged"


def prepend_note(study: Study, trial: FrozenTrial, markdown: str) -> None:
    """Write above whatever a person or the objective noted while the trial ran."""
    storage, study_id = study._storage, study._study_id
    key, version_key = _NOTE_KEY.format(trial._trial_id), _NOTE_VERSION_KEY.format(trial._trial_id)
    attrs = read_study_attrs(study, key, version_key)
    storage.set_study_system_attr(study_id, key, f"{markdown}\n\n{attrs.get(key, '')}")
    storage.set_study_system_attr(study_id, version_key, attrs.get(version_key, 0) + 1)


def write_chart(study: Study, chart_id: str, chart: dict[str, Any]) -> None:
    text = json.dumps(chart, separators=(",", ":"))
    study._storage.set_study_system_attr(study._study_id, _CHART_KEY.format(chart_id), text)


def read_logged(study: Study) -> list[str]:
    """What the log has said of this study already, in any process."""
    return list(read_study_attrs(study, _LOGGED_KEY).get(_LOGGED_KEY, []))


def write_logged(study: Study, findings: list[str]) -> None:
    study._storage.set_study_system_attr(study._study_id, _LOGGED_KEY, findings)


def is_in_memory(study: Study) -> bool:
    return isinstance(study._storage, InMemoryStorage)

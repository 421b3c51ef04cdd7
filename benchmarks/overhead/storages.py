"""Studies that already have a history, in each kind of storage."""

from collections.abc import Callable
from collections.abc import Iterator
from contextlib import contextmanager
import json
import tempfile
from typing import Any

import optuna
from optuna import Study
from optuna.distributions import distribution_to_json
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial
import sqlalchemy

from benchmarks.postgresql import postgresql_server

STORAGES = ("memory", "SQLite", "PostgreSQL")


@contextmanager
def open_storage(name: str) -> Iterator[str | None]:
    """The URL of a new, empty storage."""
    if name == "PostgreSQL":
        with postgresql_server() as url:
            yield url
    else:
        with tempfile.TemporaryDirectory() as folder:
            yield f"sqlite:///{folder}/studies.db" if name == "SQLite" else None


def study_with(
    trials: list[FrozenTrial], directions: list[StudyDirection], url: str | None
) -> Study:
    study = optuna.create_study(storage=url, directions=directions)
    if url:
        _insert(trials, url, study._study_id)
        study.get_trials(deepcopy=False)  # fills Optuna's cache, which no sampler should pay for
    else:
        study.add_trials(trials)
    return study


def _insert(trials: list[FrozenTrial], url: str, study_id: int) -> None:
    """In bulk, since ``add_trials`` would take a quarter of an hour for the largest history."""
    engine, schema = sqlalchemy.create_engine(url), sqlalchemy.MetaData()
    schema.reflect(engine)
    with engine.begin() as connection:
        heads = [_head(trial, number, study_id) for number, trial in enumerate(trials)]
        table = schema.tables["trials"]
        insertion = table.insert().returning(table.c.trial_id, sort_by_parameter_order=True)
        ids = connection.scalars(insertion, heads).all()
        for name, rows_of in _PARTS.items():
            pairs = zip(ids, trials, strict=True)
            rows = [{"trial_id": id_, **row} for id_, trial in pairs for row in rows_of(trial)]
            if rows:
                connection.execute(schema.tables[name].insert(), rows)
        connection.exec_driver_sql("ANALYZE")
    engine.dispose()


def _head(trial: FrozenTrial, number: int, study_id: int) -> dict[str, Any]:
    times = {"datetime_start": trial.datetime_start, "datetime_complete": trial.datetime_complete}
    return {"number": number, "study_id": study_id, "state": trial.state.name, **times}


def _params(trial: FrozenTrial) -> Iterator[dict[str, Any]]:
    for name, distribution in trial.distributions.items():
        yield {
            "param_name": name,
            "param_value": distribution.to_internal_repr(trial.params[name]),
            "distribution_json": distribution_to_json(distribution),
        }


def _values(trial: FrozenTrial) -> Iterator[dict[str, Any]]:
    for objective, value in enumerate(trial.values):
        yield {"objective": objective, "value": value, "value_type": "FINITE"}


def _attrs(attrs: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for key, value in attrs.items():
        yield {"key": key, "value_json": json.dumps(value)}


_PARTS: dict[str, Callable[[FrozenTrial], Iterator[dict[str, Any]]]] = {
    "trial_params": _params,
    "trial_values": _values,
    "trial_user_attributes": lambda trial: _attrs(trial.user_attrs),
    "trial_system_attributes": lambda trial: _attrs(trial.system_attrs),
}

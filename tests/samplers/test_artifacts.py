import json

import optuna
from optuna.trial import TrialState
from pydantic import BaseModel
from pydantic import Field
import pytest

from optuna_llm import Budget
from optuna_llm import LLMAnnealingSampler
from optuna_llm import LLMGreedySampler
from optuna_llm import LLMGuidedSampler
from optuna_llm import OPROLiteSampler
from optuna_llm import OptunaLLMWarning
from optuna_llm import get_artifact
from optuna_llm import suggest_artifact
from tests.fakes import Script
from tests.fakes import column
from tests.fakes import line
from tests.fakes import random_model
from tests.fakes import run


class Stop(BaseModel):
    minutes: int = Field(ge=0, description="Time spent here.")


class Route(BaseModel):
    stops: list[Stop]


def route(minutes):
    return Route(stops=[Stop(minutes=minutes)])


def replies(*minutes):
    artifacts = ({"stops": [{"minutes": m}]} for m in minutes)
    return [json.dumps({"rationale": "Hurry.", "artifact": artifact}) for artifact in artifacts]


def duration(trial):
    minutes = suggest_artifact(trial, "route", Route, initial=route(50)).stops[0].minutes
    trial.set_user_attr("complaint", f"late by {minutes}")
    return minutes


def values(study):
    return [trial.value for trial in study.trials]


@pytest.mark.parametrize("sampler_class", [LLMGreedySampler, LLMAnnealingSampler, OPROLiteSampler])
def test_the_model_revises_the_initial_artifact(sampler_class, sqlite):
    model = Script(*replies(30, 40))
    study = run(sampler_class(model=model), duration, 3, storage=sqlite)
    assert values(study) == [50, 30, 40]
    assert column(study, "source") == ["user", "model", "model"]
    assert get_artifact(study.best_trial, "route", Route) == route(30)
    assert duration(study.best_trial) == 30
    assert "Time spent here." in model.prompts[1]
    assert '{"stops": [{"minutes": 30}]}' in model.prompts[1]
    assert ("late by 30" in model.prompts[1]) == (sampler_class is not OPROLiteSampler)
    assert "Stop" in model.schemas[0]["$defs"]


@pytest.mark.parametrize(("bad", "complaint"), [(-1, "stops.0.minutes"), (50, "tried already")])
def test_an_invalid_or_repeated_artifact_gets_a_second_try(bad, complaint):
    model = Script(*replies(bad, 30))
    assert values(run(LLMGreedySampler(model=model), duration, 2)) == [50, 30]
    assert complaint in model.prompts[1]


def test_without_an_initial_artifact_the_model_writes_one_and_is_asked_once_a_trial():
    model = Script(*replies(30))
    trial = optuna.create_study(sampler=LLMGreedySampler(model=model)).ask()
    assert [suggest_artifact(trial, "route", Route) for _ in range(2)] == [route(30)] * 2
    assert len(model.prompts) == 1


def test_the_study_stops_at_the_plateau():
    study = run(LLMGreedySampler(model=Script(*replies(*range(60, 66)))), duration, 50)
    assert values(study) == [50, *range(60, 66)]


def test_the_study_stops_when_the_budget_is_spent():
    sampler = LLMGreedySampler(model=Script(*replies(30)), budget=Budget(calls=1))
    assert values(run(sampler, duration, 50)) == [50, 30, None]


def test_a_failing_model_costs_no_evaluation():
    with pytest.warns(OptunaLLMWarning):
        study = run(LLMGreedySampler(model=Script(*replies(50), repeat=True)), duration, 50)
    assert [trial.state for trial in study.trials[1:]] == [TrialState.PRUNED] * 6


@pytest.mark.parametrize("parameters_first", [True, False])
def test_beside_parameters_the_best_artifact_serves_the_numeric_search(parameters_first):
    script = Script(*replies(30, 70))

    def model(prompt, schema):
        if "artifact" in schema["properties"]:
            return script.replies.pop(0)
        return '{"x": 50}'  # Only the artifact changes.

    def objective(trial):
        return line(trial) + duration(trial) if parameters_first else duration(trial) + line(trial)

    study = run(OPROLiteSampler(model=model, n_rounds=2, seed=0, on_error="raise"), objective, 12)
    assert values(study)[:3] == [100, 80, 120]
    assert column(study, "source")[1:] == ["model"] * 2 + ["numeric"] * 9
    assert get_artifact(study.trials[-1], "route", Route) == route(30)
    assert study.best_value < 40


@pytest.mark.parametrize(
    "sampler", [optuna.samplers.TPESampler(), LLMGuidedSampler(model=random_model)]
)
def test_other_samplers_say_which_to_use(sampler):
    with pytest.raises(TypeError, match="Use LLMGreedySampler"):
        run(sampler, duration, 1)


def test_one_artifact_may_stay_while_another_changes_but_not_both():
    def objective(trial):
        return (
            duration(trial)
            + suggest_artifact(trial, "back", Route, initial=route(5)).stops[0].minutes
        )

    model = Script(*replies(50, 5, 4))
    assert values(run(LLMGreedySampler(model=model, on_error="raise"), objective, 2)) == [55, 54]
    assert "tried already" in model.prompts[2]


def test_with_the_same_artifact_the_parameters_must_change():
    model = Script(*replies(50), '{"x": 50}', '{"x": 40}')
    assert values(run(LLMGreedySampler(model=model), lambda t: duration(t) + line(t), 2)) == [
        100,
        90,
    ]


def test_an_artifact_that_json_cannot_hold_gets_a_second_try():
    class Limit(BaseModel):
        high: float

    model = Script('{"high": Infinity}', '{"high": 9}')
    assert values(
        run(LLMGreedySampler(model=model), lambda t: suggest_artifact(t, "a", Limit).high, 1)
    ) == [9]

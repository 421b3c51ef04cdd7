from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
import json
import logging
import re
import threading
import time

import optuna
from optuna.distributions import FloatDistribution
import pytest

from optuna_llm import Budget
from optuna_llm import LLMGuidedSampler
from tests.fakes import Script
from tests.fakes import bowl
from tests.fakes import column
from tests.fakes import line
from tests.fakes import run
from tests.fakes import xs


def values(study):
    return [trial.value for trial in study.trials]


def sources(study):
    return "".join(source[0] for source in column(study, "source"))


def test_a_model_leads_for_as_long_as_it_gains():
    model = Script(*xs(40, 30, 20, 10, 12, 14, 16, 18, 19, 21))
    study = run(LLMGuidedSampler(model=model, seed=0), line, 11)
    assert values(study)[:10] == [50, 40, 30, 20, 10, 12, 14, 16, 18, 19]
    assert sources(study) == "n" + "m" * 9 + "n"
    assert len(model.prompts) == 9


def test_a_useless_model_costs_a_handful_of_trials_and_calls():
    model = Script(*xs(*range(99, 60, -1)))
    study = run(LLMGuidedSampler(model=model, seed=0), lambda t: abs(line(t) - 20), 60)
    assert sources(study).startswith("nmmmnnnn")
    assert 3 < len(model.prompts) <= 6


def test_a_model_that_only_creeps_loses_the_lead_to_the_search():
    model = Script(*xs(*(50 - step / 100 for step in range(1, 40))))
    study = run(LLMGuidedSampler(model=model, seed=0), lambda t: abs(line(t) - 20), 25)
    assert study.best_value < 0.5
    assert sources(study).count("m") <= 13


def test_the_search_hands_back_when_it_stalls_and_a_gain_wins_the_lead_again():
    def objective(trial):
        return {7: -1, 8: -2}.get(x := line(trial), x > 90)

    study = run(LLMGuidedSampler(model=Script(*xs(91, 92, 93, 7, 8)), seed=0), objective, 25)
    assert re.match("nmmmn{3,}mmm", sources(study))
    assert study.best_value == -2


def test_failures_before_the_objective_ever_worked_are_not_held_against_the_model():
    def objective(trial):
        return line(trial) / (trial.number >= 6)

    sampler = LLMGuidedSampler(model=Script(), seed=0)
    assert "m" in sources(run(sampler, objective, 12, catch=(ZeroDivisionError,)))[6:]


def test_a_tie_in_one_objective_is_no_gain():
    sampler = LLMGuidedSampler(model=Script(*xs(91, 92, 93)), seed=0)
    study = run(sampler, lambda t: (max(line(t), 50), 0), 30, directions=["minimize"] * 2)
    assert "m" in sources(study)[5:]


def test_abandoned_trials_stop_counting_as_workers():
    study = run(LLMGuidedSampler(model="none"), line, 1)
    line(study.ask()), line(study.ask())
    study.optimize(line, n_trials=20)
    study.sampler = LLMGuidedSampler(model=(model := Script()))
    study.optimize(line, n_trials=2)
    assert "|running" not in model.prompts[1]
    assert "give the configuration most likely" in model.prompts[1]


def test_first_guesses_run_even_if_the_budget_allows_only_one_call():
    model = Script(xs(20, 30, 40))
    study = run(LLMGuidedSampler(model=model, budget=Budget(calls=1), seed=0), line, 6)
    assert values(study)[:4] == [50, 20, 30, 40]
    assert sources(study) == "nmmmnn"


def test_with_a_declared_space_the_advice_comes_first():
    space = {"x": FloatDistribution(0, 100)}
    study = run(LLMGuidedSampler(model=Script(*xs(20, 10)), search_space=space), line, 2)
    assert values(study) == [20, 10]


def test_a_batch_gets_distinct_proposals_from_one_call():
    model = Script(xs(40, 41, 42), xs(30, 31, 32, 33), xs(20, 21, 22, 23))
    study = optuna.create_study(sampler=LLMGuidedSampler(model=model, seed=0))
    study.optimize(lambda trial: line(trial) + 50, n_trials=1)
    for size in (3, 3):
        batch = [(trial := study.ask(), line(trial)) for _ in range(size)]
        for trial, value in batch:
            study.tell(trial, value)
    assert values(study)[1:] == [40, 41, 42, 30, 31, 32]
    assert len(model.prompts) == 2


def test_workers_with_long_trials_wait_for_the_call_that_is_under_way():
    script, all_started = Script(xs(40, 41, 42)), threading.Event()

    def model(prompt, schema):
        all_started.set()
        time.sleep(0.3)
        return script(prompt, schema)

    study = optuna.create_study(sampler=LLMGuidedSampler(model=model, seed=0))
    space = {"x": FloatDistribution(0, 100)}
    long_trial = optuna.create_trial(params={"x": 50}, distributions=space, value=50)
    long_trial.datetime_start -= timedelta(hours=1)
    study.add_trial(long_trial)
    with ThreadPoolExecutor(3) as pool:
        first = pool.submit(line, study.ask())
        all_started.wait()
        others = list(pool.map(line, [study.ask(), study.ask()]))
    assert [first.result(), *others] == [40, 41, 42]


def test_the_model_sees_the_latest_diagnostics_its_reasons_and_the_trials_left():
    def objective(trial):
        x = line(trial)
        trial.set_user_attr("remark", f"seen at {x:g}")
        if x == 30:
            raise MemoryError("out of memory")
        return x

    replies = (
        json.dumps({"rationale": f"Trying {x}.", "configurations": xs(x)}) for x in (20, 30, 25)
    )
    model = Script(*replies)
    run(LLMGuidedSampler(model=model), objective, 6, catch=(MemoryError,))
    for expected in [
        "1|20 (yours)|20",
        'best trial, 1\nremark: "seen at 20"',
        "Trial 2: error: MemoryError: out of memory",
        'Trial 3: remark: "seen at 25"',
        "- Trial 2: Trying 30.\n- Trial 3: Trying 25.",
        "Trials left, with this one: 2.",
    ]:
        assert expected in model.prompts[3]


def test_the_trials_left_follow_a_callback_and_are_not_guessed():
    study = optuna.create_study(sampler=LLMGuidedSampler(model=(model := Script())))
    for _ in range(2):
        study.optimize(line, n_trials=1)
    study.optimize(line, callbacks=[optuna.study.MaxTrialsCallback(4)])
    assert "Trials left" not in model.prompts[0]
    assert "Trials left, with this one: 2." in model.prompts[1]


@pytest.mark.parametrize(("direction", "sign"), [("minimize", 1), ("maximize", -1)])
def test_the_numeric_search_refines_in_either_direction(direction, sign):
    sampler = LLMGuidedSampler(model=Script(), budget=Budget(calls=0), seed=0)
    study = run(sampler, lambda trial: sign * bowl(trial), 30, direction=direction)
    assert abs(study.best_value) < 0.05


def test_the_log_says_when_the_model_is_asked_and_why_it_chose(caplog):
    with caplog.at_level(logging.INFO, "optuna"):
        run(LLMGuidedSampler(model=Script(xs(90, 80, 70))), line, 2)
    said = [record.message for record in caplog.records if "optuna_llm" in record.name]
    assert said == ["Trial 1 is asking the model.", "Trial 1 is the model's choice. Scripted."]

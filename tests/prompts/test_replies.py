"""Replies as models really write them."""

import json

import optuna
from optuna.distributions import CategoricalDistribution
from optuna.distributions import FloatDistribution
from optuna.distributions import IntDistribution
import pytest

from optuna_llm import LLMGreedySampler
from optuna_llm import LLMGuidedSampler
from optuna_llm import ModelError
from optuna_llm import OptunaLLMWarning
from optuna_llm import get_calls
from tests.fakes import Script
from tests.fakes import column
from tests.fakes import line
from tests.fakes import run

GOOD = '{"rationale": "Lower {x}.", "configuration": {"x": 7}}'
DRAFT = '{"rationale": "A draft.", "configuration": {"x": 99}}'


def first_trial(distribution, *replies):
    model = Script(*replies)
    study = optuna.create_study(
        sampler=LLMGreedySampler(model=model, search_space={"p": distribution})
    )
    return study.ask({"p": distribution}).params["p"], model


@pytest.mark.parametrize(
    "reply",
    [
        GOOD,
        f"\ufeff {GOOD}\r\n",
        f"```json\n{GOOD}\n```",
        f'I\'d pick "x" in {{0..100}} :-{{ so:\n{GOOD}\nGood luck!',
        f"<think>Perhaps {DRAFT}</think>{GOOD}",
        f'<THINKING>{{"x": </THINKING>\n```\n{GOOD}\n```',
        f"Perhaps {DRAFT}</think>{GOOD}",
        f"<|channel|>analysis<|message|>{DRAFT}<|channel|>final<|message|>{GOOD}",
        f'The incumbent is {{"x": 50}}. {GOOD} It beats {{"x": 50}}.',
        '{"rationale": "I <think> so,\nreally", "configuration": {"x": 7}}',
        '{"x": 7}',
        '```json\n[{"x": 7}]\n```',
        '```\n{"rationale": "No <thinking></thinking>.", "configuration": {"x": 7}}\n```',
        f"{GOOD}<reasoning>Not {DRAFT}</reasoning>",
        '{"configuration": [{" X": "7", "extra": 1}]}',
        '{"rationale": "Lower.", "configuration": {"x": 7,},}',
        "{'rationale': 'It\\'s \"low\" {.', 'configuration': {'x': 7}}",
        '{ // Here it is.\n"configuration": {"x": 7 // it\'s not }\n} /* or "8 */}',
        '{"configuration": {"x": 7,  # it\'s low\n}, "sure": True, "doubt": None}',
        '{rationale: "Lower,\nsee http://a.b/#c", configuration: {x: 7}}',
        '{"configuration": {"x": .7e1}}',
        f"{DRAFT} No, better: {{'configuration': {{'x': 7.}}}}",
    ],
)
def test_the_answer_is_found_at_the_first_try(reply):
    model = Script(reply)
    assert run(LLMGreedySampler(model=model), line, 2).trials[1].params == {"x": 7}
    assert len(model.prompts) == 1


@pytest.mark.parametrize(
    ("reply", "complaint"),
    [
        (DRAFT[:-1], "cut off"),
        (DRAFT[:-3], "cut off"),
        ('```json\n[{"x": 10},', "cut off"),
        (f"{DRAFT} No, better: {DRAFT[:20]}", "cut off"),
        (f"<think>{DRAFT}", "still thinking"),
        (f"<think>{DRAFT}</think>", "0 JSON objects"),
        ('{"x": 1} or {"x": 2}', "2 JSON objects"),
        ("", "0 JSON objects"),
        ("{'configuration': {'x': 1,}", "cut off"),
        ('{configuration: {"x": 1}, rationale: "It is', "cut off"),
        ('{"configuration": {"x": 1} // }', "cut off"),
        ('{"configuration": {"x": 1/3}}', "not valid JSON"),
        ('{"configuration": {"x": 1,5}}', "not valid JSON"),
        ('{"configuration": {"x": ...}}', "not valid JSON"),
        ('{"configuration": {}}', '"x" is missing'),
        ('{"configuration": {"x": 50}}', "tried already"),
        ('{"configuration": {"x": 150}}', "must be number from 0.0 to 100.0"),
        ('{"configuration": {"x": NaN}}', "must be number"),
        ('{"configuration": {"x": true}}', "must be number"),
        ('{"configuration": {"x": "1,5"}}', "must be number"),
        pytest.param(DRAFT + " " * 100_000, "longer than", id="huge"),
        pytest.param('{"a":' * 5000, "cut off", id="deep"),
        pytest.param("{'a':" * 500 + "}" * 500, "not valid JSON", id="deep and lenient"),
    ],
)
def test_a_bad_reply_gets_a_second_try_that_says_why(reply, complaint):
    model = Script(reply, GOOD)
    trial = run(LLMGreedySampler(model=model), line, 2).trials[1]
    assert trial.params == {"x": 7}
    assert complaint in model.prompts[1]
    assert [call.error is None for call in get_calls(trial)] == [False, True]


def test_two_bad_replies_make_a_fallback_that_is_warned_of_and_recorded():
    model = Script("No.", repeat=True)
    with pytest.warns(OptunaLLMWarning, match="Trial 1 falls back.*rejected twice"):
        study = run(LLMGreedySampler(model=model), line, 2)
    assert column(study, "source") == ["numeric", "fallback"]
    assert len(model.prompts) == 2
    with pytest.raises(ModelError, match="rejected twice"):
        run(LLMGreedySampler(model=model, on_error="raise"), line, 2)


@pytest.mark.parametrize(
    ("distribution", "written", "expected"),
    [
        (IntDistribution(1, 9), 7.0, 7),
        (IntDistribution(1, 9), " 7.0", 7),
        (IntDistribution(0, 100, step=10), 37, 40),
        (FloatDistribution(-1, 1), 1, 1.0),
        (FloatDistribution(-1, 1), "\N{MINUS SIGN}0.5", -0.5),
        (FloatDistribution(0, 1, step=0.1), 0.31, 0.3),
        (FloatDistribution(1e-6, 1, log=True), "3e-5", 3e-5),
        (FloatDistribution(2.71828, 9), 2.718, 2.71828),
        (CategoricalDistribution(["Adam", "SGD"]), "sgd ", "SGD"),
        (CategoricalDistribution(["a", "A"]), "A", "A"),
        (CategoricalDistribution([16, 32]), "32", 32),
        (CategoricalDistribution([16, 32]), 32.0, 32),
        (CategoricalDistribution(["16", "32"]), 32, "32"),
        (CategoricalDistribution([0.00027825594, 1]), 0.0002783, 0.00027825594),
        (CategoricalDistribution(["sqrt", None]), None, None),
        (CategoricalDistribution(["sqrt", None]), "None", None),
        (CategoricalDistribution(["none", None]), None, None),
        (CategoricalDistribution([False, True]), "True", True),
        (CategoricalDistribution([1, "1"]), '"1"', "1"),
        (CategoricalDistribution([True, 1, 0]), 1, True),
    ],
)
def test_the_objective_gets_the_value_that_was_meant(distribution, written, expected):
    value, model = first_trial(distribution, {"p": written})
    assert (value, type(value), len(model.prompts)) == (expected, type(expected), 1)


@pytest.mark.parametrize("choice", [True, False, None, "True", "None of it", "it's # 1", 0.2])
def test_a_reply_written_as_python_keeps_its_values(choice):
    distribution = CategoricalDistribution(["other", choice])
    value, model = first_trial(distribution, repr({"configuration": {"p": choice}}))
    assert (value, type(value), len(model.prompts)) == (choice, type(choice), 1)


def test_the_incumbent_as_the_prompt_rounds_it_is_still_a_repeat():
    model = Script({"x": 0.003162}, {"x": 0.5})
    study = run(
        LLMGreedySampler(model=model), lambda t: t.suggest_float("x", 1e-5, 1, log=True), 2
    )
    assert '{"x": 0.003162}' in model.prompts[0]
    assert study.trials[1].value == 0.5


def test_one_usable_configuration_of_three_is_enough():
    model = Script([{"x": -5}, {"x": 50}, {"x": 7}])
    assert run(LLMGuidedSampler(model=model), line, 2).trials[1].params == {"x": 7}
    assert len(model.prompts) == 1


@pytest.mark.parametrize(
    ("written", "stored"),
    [("=1+1", "'=1+1"), ("a\n\x00b\ud800", "a b"), ("z" * 5000, "z" * 600)],
    ids=["formula", "control characters", "long"],
)
def test_a_rationale_stays_short_plain_text(written, stored, sqlite):
    model = Script(json.dumps({"rationale": written, "configuration": {"x": 7}}))
    assert (
        column(run(LLMGreedySampler(model=model), line, 2, storage=sqlite), "rationale")[1]
        == stored
    )

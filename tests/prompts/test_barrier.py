"""Test scores and credentials stay out of all that a model is sent."""

import json
import re
from re import _parser

import optuna
from pydantic import BaseModel
import pytest

from optuna_llm import LLMGreedySampler
from optuna_llm import OptunaLLMWarning
from optuna_llm import credentials
from optuna_llm import get_calls
from optuna_llm import suggest_artifact
from optuna_llm.prompts import barrier
from tests.fakes import Script
from tests.fakes import line
from tests.fakes import run
from tests.prompts.test_diagnostics import prompt_for
from tests.provider import Provider

SCORE = 0.987654
URLS = ["postgresql://me:hunter2@a/x", "postgresql://me:hunter3@a/x", "sqlite"]


@pytest.mark.parametrize(
    "attrs",
    [
        {"result": {"acc": SCORE, "meta": {"split": "test", "n": 5}}},
        {"result": {"acc": SCORE, "file": "/a/long/path" * 9 + "/test.csv"}},
        {"result": {"acc": SCORE, "is_test": True}},
        {"result": {"acc": SCORE, "meta": {"n_test": 5}}},
        {"result": {"acc": SCORE, **dict.fromkeys(range(200), 1), "split": "test"}},
        {"result": {"acc": SCORE, "a": [[[[[[[[{"split": "test"}]]]]]]]]}},
        {"result": [SCORE, {"n_test": 5}]},
        {"result": [{"acc": SCORE}, {"n_test": 5}]},
        {"splits": ["train", "val", "test"], "acc": [0.5, 0.6, SCORE]},
        {"acc": SCORE, "split": "test"},
        {"acc": SCORE, "meta": {"split": "holdout", "n": 5}},
        {"acc": SCORE, "note": "All of these were scored on the test set."},
        {"log": f"acc: {SCORE}\nsplit: test"},
        {"log": [f"acc: {SCORE}", "which is what we got when we ran the final test"]},
    ],
    ids=lambda attrs: str(attrs)[:70],
)
def test_a_group_that_names_a_test_set_is_withheld_whole(attrs):
    with pytest.warns(OptunaLLMWarning, match="Kept from the model"):
        prompt = prompt_for({**attrs, "val_loss": 0.125})
    assert "0.98" not in prompt
    assert "0.99" not in prompt
    assert "val_loss: 0.125" in prompt


def test_what_stands_beside_a_test_score_under_its_own_name_is_shown():
    attrs = {
        "auc": {"train": 0.75, "valid": 0.5, "test": SCORE},
        "missed": ["when will the result of my blood test come"],
        "test_loss": SCORE,
        "n_leaves": 12,
    }
    with pytest.warns(OptunaLLMWarning, match=r"auc\.test, missed, test_loss\."):
        prompt = prompt_for(attrs)
    assert all(text in prompt for text in ["auc.train: 0.75", "auc.valid: 0.5", "n_leaves: 12"])


@pytest.mark.parametrize(
    "name",
    [
        *["backtest_sharpe", "intestine_dice", "testosterone_mae", "testis_dice", "cutest_cat"],
        *["threshold_outliers", "secretion_rate", "auth_latency", "cookie_sales", "secretary"],
    ],
)
@pytest.mark.filterwarnings("error")
def test_only_whole_words_count(name):
    assert f"{name}: 0.25" in prompt_for({name: 0.25, "monkey": "macaque"})


@pytest.mark.parametrize(
    "command",
    [
        "curl -u me:hunter2 https://a/x",
        "curl -sSu 'me:hunter2' https://a/x",
        "curl --user=me@a.org:hunter2 https://a/x",
        ["curl", "-u", "me:hunter2"],
        "mysql -h db -P 3306 -u me -phunter2 sales",
        "mysqldump -p'my hunter2' sales",
        ["mysql", "-phunter2"],
        "sshpass -p hunter2 ssh a",
        "docker login -u me -p hunter2",
        "redis-cli -a hunter2",
        "me:hunter2@tcp(db)/sales",
    ],
    ids=str,
)
def test_a_password_on_a_command_line_is_withheld(command):
    with pytest.warns(OptunaLLMWarning, match="command"):
        assert "hunter" not in prompt_for({"command": command})


@pytest.mark.filterwarnings("error")
def test_a_command_line_without_one_is_shown():
    command = "mkdir -p out && python -u train.py --max-tokens 5 && ssh -p 22 git@host:repo"
    assert command in prompt_for({"command": command})


@pytest.mark.parametrize(
    ("name", "choices"),
    [
        ("db", URLS),
        ("account", ["hunter-from-the-environment", None]),
        ("password", ["hunter", "hunters"]),
        ("token", ["hunter2222", "hunter3333"]),
    ],
)
def test_secret_choices_reach_no_prompt_or_schema(sampler_class, name, choices, monkeypatch):
    monkeypatch.setenv("MY_KEY", "hunter-from-the-environment")
    model = Script()
    study = optuna.create_study(sampler=sampler_class(model=model, on_error="raise", seed=0))
    study.enqueue_trial({name: choices[0]})
    study.optimize(lambda t: line(t) + len(str(t.suggest_categorical(name, choices))), 5)
    assert model.prompts
    assert "hunter" not in json.dumps([model.prompts, model.schemas])


def test_a_secret_that_the_objective_repeats_is_withheld():
    def objective(trial):
        password = trial.suggest_categorical("password", ["hunter-a", "hunter-b"])
        trial.set_user_attr("log", f"tried {password}")
        raise OSError(f"{password} and open-sesame are wrong, at {line(trial)}")

    with Provider() as provider:
        directives = [f"Mind {URLS[0]}"]
        sampler = LLMGreedySampler(
            **provider.options() | {"api_key": "open-sesame"}, directives=directives
        )
        with pytest.warns(OptunaLLMWarning, match="log"):
            study = run(sampler, objective, 2, catch=OSError)
    assert "OSError: [redacted] and [redacted] are wrong" in provider.requests[0].prompt
    assert "hunter" not in provider.requests[0].prompt
    assert "sesame" not in str(study.trials)


def pick(trial):
    return line(trial) + URLS.index(trial.suggest_categorical("db", URLS))


def test_the_model_picks_a_secret_choice_by_its_stand_in_and_no_complaint_reveals_it():
    chosen = {"x": 1, "db": "hidden choice 2"}
    model = Script(chosen, chosen, {"x": 2, "db": "sqlite"}, {"x": 3, "db": "?"})
    study = run(LLMGreedySampler(model=model), pick, 4)
    assert study.trials[1].params == {"x": 1, "db": URLS[1]}
    assert '"db": "hidden choice 2"} has been tried already' in model.prompts[2]
    assert 'must be one of "hidden choice 1", "hidden choice 2", "sqlite"' in model.prompts[4]
    assert "hunter" not in str(model.prompts)


def test_an_advisors_secret_choice_is_passed_on_as_its_stand_in():
    model = Script({"x": 9, "db": "sqlite"}, repeat=True)
    advisor = Script({"x": 1.2345678, "db": "hidden choice 2"})
    study = optuna.create_study(sampler=LLMGreedySampler(model=model, advisor=advisor))
    study.enqueue_trial({"x": 5, "db": "sqlite"})
    with pytest.warns(OptunaLLMWarning, match="adopts none"):
        study.optimize(pick, 2)
    assert model.prompts[1].count('{"x": 1.2345678, "db": "hidden choice 2"}') == 2
    assert "hunter" not in str(model.prompts)


def test_an_artifacts_prompt_hides_a_secret_that_is_the_only_choice():
    class Query(BaseModel):
        text: str

    def objective(trial):
        trial.suggest_categorical("db", URLS[:1])
        return len(suggest_artifact(trial, "query", Query, initial=Query(text="a")).text)

    run(LLMGreedySampler(model=(model := Script())), objective, 2)
    assert '"db": "[redacted]"' in model.prompts[0]
    assert "hunter" not in str(model.prompts)


def test_a_small_model_is_not_shown_secret_choices():
    def objective(trial):
        return len(trial.suggest_categorical("db", URLS)) + trial.suggest_float("dropout", 0, 1)

    study = run(LLMGreedySampler(model="local:HuggingFaceTB/SmolLM2-135M-Instruct"), objective, 2)
    (call,) = get_calls(study.trials[1])
    assert "dropout=" in call.prompt
    assert "hunter" not in call.prompt


def can_rescan(nodes, is_last=True):
    """Whether a match can fail after a repeat without a bound, and so read the same text again."""
    for index, (kind, argument) in enumerate(nodes):
        last = is_last and index == len(nodes) - 1
        inner = []
        if kind in (_parser.MAX_REPEAT, _parser.MIN_REPEAT):
            if argument[1] == _parser.MAXREPEAT and not last:
                return True
            inner = [argument[-1]]
        elif kind is _parser.BRANCH:
            inner = argument[-1]
        elif kind is _parser.SUBPATTERN:
            inner = [argument[-1]]
        elif kind in (_parser.ASSERT, _parser.ASSERT_NOT):
            inner, last = [argument[-1]], False
        if any(can_rescan(body, last) for body in inner):
            return True
    return False


def test_screening_takes_linear_time():
    """Each pattern does bounded work at a position, or consumes all that it has read."""
    assert can_rescan(_parser.parse(r"--[\w-]*key"))
    constants = [*vars(credentials).values(), *vars(barrier).values()]
    patterns = [constant for constant in constants if isinstance(constant, re.Pattern)]
    assert patterns
    assert [p.pattern for p in patterns if can_rescan(_parser.parse(p.pattern, p.flags))] == []

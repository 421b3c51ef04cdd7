import threading

import numpy as np
import optuna
from optuna.storages import RetryHeartbeatStaleTrialCallback
from optuna.trial import TrialState
import pytest

from optuna_llm import Budget
from optuna_llm import OPROLiteSampler
from optuna_llm import get_calls
from tests.fakes import Script
from tests.fakes import bowl
from tests.fakes import column
from tests.fakes import line
from tests.fakes import random_model
from tests.fakes import run
from tests.provider import HANG
from tests.provider import UNPRICED_MODEL
from tests.provider import Answer
from tests.provider import Failure
from tests.provider import Provider

pytestmark = pytest.mark.filterwarnings("ignore:Trial .* falls back")

LINE = {"x": optuna.distributions.FloatDistribution(0, 100)}
# Calls of nearly one size, whatever the prompt: about 100,000 tokens, and $0.001 on gpt-6-luna.
BULKY = Answer(cache_read=100_000)


@pytest.fixture
def provider():
    with Provider() as provider:
        yield provider


def asking(budget, **options):
    """A sampler that asks its model on every trial."""
    return OPROLiteSampler(n_rounds=100, search_space=LINE, budget=budget, seed=0, **options)


def total(study, name):
    return sum(filter(None, column(study, name)))


@pytest.mark.parametrize("n_calls", [0, 1])
def test_every_sampler_goes_on_numerically(sampler_class, n_calls):
    model = Script()
    study = run(sampler_class(model=model, budget=Budget(calls=n_calls), seed=0), bowl, 10)
    assert len(model.prompts) == n_calls
    assert all(trial.state == TrialState.COMPLETE for trial in study.trials)
    assert column(study, "source")[-3:] == ["numeric"] * 3


@pytest.mark.parametrize(
    "budget", [Budget(calls=3), Budget(tokens=350_000), Budget(usd=0.0038)], ids=str
)
def test_limits_hold_across_restarts_and_count_rejected_replies(provider, sqlite, budget):
    provider.script = [Answer("No JSON here.", cache_read=BULKY.cache_read)]
    provider.usually = lambda request: BULKY
    for n_trials in (1, 2, 1):
        sampler = asking(budget, **provider.options())
        study = run(sampler, line, n_trials, storage=sqlite, study_name="s", load_if_exists=True)
    assert len(provider.requests) == 3
    assert column(study, "source") == ["model", "model", "numeric", "numeric"]
    assert "budget" in column(study, "rationale")[-1]
    assert total(study, "input_tokens") + total(study, "output_tokens") == sum(provider.billed)
    assert total(study, "cost_usd") <= 0.0038


def test_a_larger_budget_brings_the_model_back():
    study = run(asking(Budget(calls=1), model=random_model), line, 2)
    study.sampler = asking(Budget(calls=2), model=random_model)
    study.optimize(line, n_trials=2)
    assert column(study, "source") == ["model", "numeric", "model", "numeric"]


def test_a_second_try_needs_room_too():
    model = Script("No JSON here.")
    study = run(asking(Budget(calls=1), model=model), line, 1)
    assert len(model.prompts) == 1
    assert column(study, "source") == ["numeric"]


def test_a_failed_call_counts_once_however_often_it_was_retried(provider):
    provider.script = [Failure(500)] * 3
    study = run(asking(Budget(calls=2), **provider.options()), line, 3)
    assert column(study, "source") == ["fallback", "model", "numeric"]


def test_a_call_that_timed_out_is_taken_to_have_been_billed(provider):
    provider.script = [BULKY, HANG]
    budget = Budget(tokens=250_000)
    study = run(asking(budget, **provider.options()), line, 1)
    study.sampler = asking(budget, **provider.options(), timeout=0.2)
    study.optimize(line, n_trials=2)
    assert column(study, "source") == ["model", "fallback", "numeric"]


def test_threads_share_one_budget():
    model = Script()
    study = run(asking(Budget(calls=5), model=model), line, 24, n_jobs=4)
    # Workers that reach for the last call together may all stand back, so one more goes alone.
    study.optimize(line, n_trials=5)
    assert len(model.prompts) == 5


def test_a_call_under_way_counts():
    asked, released = threading.Event(), threading.Event()

    def slow_once(prompt, schema):
        if not asked.is_set():
            asked.set()
            released.wait()
        return random_model(prompt, schema)

    study = optuna.create_study(sampler=asking(Budget(calls=1), model=slow_once))
    worker = threading.Thread(target=study.optimize, args=(line, 1), daemon=True)
    worker.start()
    assert asked.wait(120)
    line(study.ask())
    released.set()
    worker.join()
    assert column(study, "source") == ["model", "numeric"]


def test_tokens_are_estimated_where_none_are_reported():
    model = Script()
    run(asking(Budget(tokens=1000), model=model), line, 20)
    assert 1500 < len("".join(model.prompts)) <= 3000


def test_a_reply_without_usage_ends_a_dollar_budget(provider):
    provider.script = [Answer(has_usage=False)]
    study = run(asking(Budget(usd=100), **provider.options()), line, 2)
    assert column(study, "source") == ["model", "numeric"]


def test_a_dollar_cap_needs_a_price(provider):
    server = {"model": UNPRICED_MODEL, "base_url": provider.url("openai")}
    for options in (server, {"model": random_model}):
        with pytest.raises(ValueError, match="known price"):
            asking(Budget(usd=1), **options)


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
def test_a_retried_trial_is_not_counted_twice(provider, sqlite):
    study = optuna.create_study(
        sampler=asking(Budget(calls=2), **provider.options()), storage=sqlite
    )
    line(stale := study.ask())
    RetryHeartbeatStaleTrialCallback()(study, study.tell(stale, state=TrialState.FAIL))
    study.optimize(line, n_trials=3)
    assert study.trials[1].params == stale.params
    assert [len(get_calls(trial)) for trial in study.trials] == [1, 0, 1, 0]
    assert (total(study, "input_tokens"), total(study, "output_tokens")) == provider.billed


@pytest.mark.parametrize("limit", [-1, float("nan"), "5"])
def test_a_limit_is_a_number_of_zero_or_more(limit):
    with pytest.raises(ValueError, match=r"Budget\(calls=\)"):
        Budget(calls=limit)
    assert Budget(calls=np.int64(5)).calls == 5

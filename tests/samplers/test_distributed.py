"""Several workers on one study. The model is a script, or the scripted server of provider.py."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
import json
import multiprocessing
import os
from pathlib import Path
import random
import subprocess
import sys
import threading
import time
import warnings

import optuna
from optuna.distributions import IntDistribution
from optuna.trial import TrialState
import pytest

from optuna_llm import Budget
from optuna_llm import OPROLiteSampler
from optuna_llm import OptunaLLMWarning
from optuna_llm import get_calls
from tests.fakes import SAMPLERS
from tests.fakes import Script
from tests.fakes import bowl
from tests.fakes import column
from tests.fakes import n_distinct
from tests.fakes import random_model
from tests.fakes import run
from tests.provider import HANG
from tests.provider import Answer
from tests.provider import Failure
from tests.provider import Provider

pytestmark = pytest.mark.filterwarnings("ignore:Trial .* falls back")

N_WORKERS = 4
PATIENCE = 900  # seconds, only so that a deadlock fails instead of hanging
GRID = {"a": IntDistribution(0, 4), "b": IntDistribution(0, 3)}
FAVOURITE = {"a": 1, "b": 1}
CONTEXT = multiprocessing.get_context("forkserver")  # It pickles like spawn, but imports once.


def grid(trial):
    """Twenty configurations in all."""
    return (trial.suggest_int("a", 0, 4) - 3) ** 2 + trial.suggest_int("b", 0, 3)


def stubborn():
    return Script(FAVOURITE, repeat=True)


@pytest.fixture
def provider():
    with Provider() as provider:
        yield provider


@pytest.fixture(params=["journal", "postgresql"])
def storage(request, tmp_path):
    if request.param == "postgresql":
        return request.getfixturevalue("postgresql")
    file = optuna.storages.journal.JournalFileBackend(str(tmp_path / "journal"))
    return optuna.storages.JournalStorage(file)


def work(name, storage, sampler, objective, n_trials, start, log=None):
    warnings.simplefilter("ignore", OptunaLLMWarning)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.load_study(study_name=name, storage=storage, sampler=sampler)

    def note(study, trial):
        with open(log, "a") as file:
            print(json.dumps([trial.number, trial.params, trial.value]), file=file)

    def sign_and_evaluate(trial):
        trial.set_user_attr("pid", os.getpid())
        return objective(trial)

    start.wait(PATIENCE)
    # With a log, n_trials is the whole study's, so that the living make up for the dead.
    callbacks = [note, optuna.study.MaxTrialsCallback(n_trials)] if log else []
    study.optimize(sign_and_evaluate, n_trials=n_trials, callbacks=callbacks)


@contextmanager
def processes(study, storage, objective, n_trials, log=None):
    """Workers that each get a pickle of the study's sampler, and start together."""
    CONTEXT.set_forkserver_preload([__name__, "langchain.chat_models", "langchain_openai"])
    start = CONTEXT.Barrier(N_WORKERS)
    arguments = (study.study_name, storage, study.sampler, objective, n_trials, start, log)
    workers = [CONTEXT.Process(target=work, args=arguments) for _ in range(N_WORKERS)]
    for worker in workers:
        worker.start()
    try:
        yield workers
        for worker in workers:
            worker.join(PATIENCE)
    finally:
        for worker in workers:
            worker.kill()


def run_in_processes(sampler, storage, objective, n_trials):
    study = optuna.create_study(sampler=sampler, storage=storage)
    with processes(study, storage, objective, n_trials // N_WORKERS) as workers:
        pass
    assert [worker.exitcode for worker in workers] == [0] * N_WORKERS
    return study


@pytest.mark.parametrize("search_space", [GRID, None], ids=["declared", "learnt"])
def test_threads_never_repeat_each_other(sampler_class, search_space):
    sampler = sampler_class(model=stubborn(), search_space=search_space, seed=0)
    assert n_distinct(run(sampler, grid, 20, n_jobs=N_WORKERS).trials) == 20


def test_threads_that_get_the_same_answer_at_once_part_ways():
    everyone_has_asked, script = threading.Barrier(N_WORKERS), stubborn()

    def model(prompt, schema):
        everyone_has_asked.wait(PATIENCE)
        return script(prompt, schema)

    study = optuna.create_study(sampler=OPROLiteSampler(model=model, search_space=GRID, seed=0))
    with ThreadPoolExecutor(N_WORKERS) as pool:
        list(pool.map(grid, [study.ask() for _ in range(N_WORKERS)]))
    assert n_distinct(study.trials) == N_WORKERS


def test_threads_share_a_client(provider):
    study = run(OPROLiteSampler(n_rounds=16, **provider.options()), bowl, 16, n_jobs=N_WORKERS)
    assert recorded_tokens(study) == provider.billed != (0, 0)


@pytest.mark.slow
def test_processes_never_repeat_each_other(sampler_class, storage):
    sampler = sampler_class(model=stubborn(), seed=0)
    assert n_distinct(run_in_processes(sampler, storage, grid, 20).trials) == 20


@pytest.mark.slow
def test_processes_share_one_budget(provider, storage):
    sampler = OPROLiteSampler(n_rounds=100, budget=Budget(calls=6), **provider.options())
    study = run_in_processes(sampler, storage, bowl, 24)
    # Workers that reach for the last call together may all stand back, so one more goes alone.
    study.optimize(bowl, n_trials=6)
    assert len(provider.requests) == 6
    assert recorded_tokens(study) == provider.billed


@pytest.mark.slow
def test_a_flaky_provider_and_a_killed_worker_lose_nothing(provider, postgresql, tmp_path):
    """Four processes run 200 trials. 30% of requests fail, and one worker dies in mid-call."""
    rng, lock = random.Random(0), threading.Lock()
    doomed, is_waiting = [], threading.Event()

    def flaky(request):
        with lock:
            if len(provider.requests) >= 140 and not doomed:
                doomed.append(request)
                request.tokens = (len(request.prompt) // 4, 0)  # billed, and never delivered
                is_waiting.set()
                return HANG
            if rng.random() < 0.3:
                return Failure(rng.choice([429, 500, 503, 529]))
        return Answer()

    def is_doomed(trial):
        return any(c.is_open and c.prompt == doomed[0].prompt for c in get_calls(trial))

    provider.usually = flaky
    provider.model = lambda prompt, schema: random_model(str(rng.random()), schema)
    sampler = OPROLiteSampler(n_rounds=1000, timeout=PATIENCE, **provider.options())
    study = optuna.create_study(sampler=sampler, storage=postgresql)
    with processes(study, postgresql, bowl, 200, tmp_path / "log") as workers:
        assert is_waiting.wait(PATIENCE)
        # Others may have sent the same prompt, but they get their replies.
        while len(suspects := list(filter(is_doomed, study.trials))) > 1:
            time.sleep(0.1)
        (victim,) = suspects
        next(w for w in workers if w.pid == victim.user_attrs["pid"]).kill()

    finished = [trial for trial in study.trials if trial.number != victim.number]
    reported = map(json.loads, (tmp_path / "log").read_text().splitlines())
    assert sorted(worker.exitcode for worker in workers) == [-9, 0, 0, 0]
    assert len(finished) >= 200
    assert all(trial.state == TrialState.COMPLETE for trial in finished)
    assert sorted(reported) == [[trial.number, trial.params, trial.value] for trial in finished]
    assert n_distinct(finished) == len(finished)
    assert column(study, "source").count("model") > 150
    n_input, n_output = recorded_tokens(study)
    assert (n_input + doomed[0].tokens[0], n_output) == provider.billed

    n_failed = sum(request.tokens is None for request in provider.requests)
    print(
        f"{len(finished)} trials, {column(study, 'source').count('model')} by the script and "
        f"{column(study, 'source').count('fallback')} fallbacks; {n_failed} of "
        f"{len(provider.requests)} requests failed; tokens recorded {n_input, n_output} and "
        f"billed {provider.billed}"
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
def test_dask_workers_never_repeat_each_other():
    from distributed import Client
    from optuna_integration import DaskStorage

    with Client(
        n_workers=N_WORKERS, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as client:
        for sampler_class in SAMPLERS:
            sampler = sampler_class(model=stubborn(), seed=0)
            study = optuna.create_study(sampler=sampler, storage=DaskStorage())
            shares = [client.submit(study.optimize, grid, 5, pure=False) for _ in range(N_WORKERS)]
            client.gather(shares)
            assert n_distinct(study.trials) == 20, sampler_class


@pytest.mark.slow
def test_the_dask_example(provider):
    provider.key = "the-workers-inherit-this"
    environment = os.environ | {
        "OPTUNA_LLM_MODEL": provider.options()["model"],
        "OPENAI_BASE_URL": provider.url("openai"),
        "OPENAI_API_KEY": provider.key,
    }
    example = Path(__file__).parents[2] / "examples" / "dask_workers.py"
    output = subprocess.check_output(
        [sys.executable, example], env=environment, text=True, timeout=PATIENCE
    )
    assert "Best of 24 trials" in output
    assert provider.billed != (0, 0)


def recorded_tokens(study):
    names = ("input_tokens", "output_tokens")
    return tuple(sum(filter(None, column(study, name))) for name in names)

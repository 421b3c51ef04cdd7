"""The source that a model may read."""

import functools
import json
import linecache
import pickle
import runpy

import pytest

from optuna_llm.prompts.code import MAX_CODE
from optuna_llm.prompts.code import read_code
from tests.fakes import Script
from tests.fakes import run


def train(trial, epochs=7, data=None, password=None):
    return trial.suggest_float("rate", 0, 1) * epochs


def unrelated():
    return "never sent"


def careless(function):
    def wrapper(trial):
        return function(trial)

    return wrapper


@careless
def hidden(trial):
    return trial.suggest_float("rate", 0, 2)


@functools.lru_cache
def cached(trial):
    return trial.suggest_float("rate", 0, 3)


class Objective:
    def __call__(self, trial):
        return trial.suggest_float("rate", 0, 4) or unrelated()


@pytest.mark.parametrize(
    ("code", "high"),
    [
        (train, 1),
        ([train, train], 1),
        (lambda trial: train(trial, 3), 1),
        (functools.partial(train, epochs=3), 1),
        (hidden, 2),
        (cached, 3),
        (Objective, 4),
        (Objective(), 4),
        (Objective().__call__, 4),
    ],
)
def test_the_source_of_any_callable_is_found_and_no_more(code, high):
    source = read_code(code)
    assert source.count(f'suggest_float("rate", 0, {high})') == 1
    assert "never sent" not in source


def test_a_partial_shows_its_settings_and_no_data():
    source = read_code(functools.partial(train, epochs=3, data=[98765], password="hunter2"))
    assert "epochs = 3\ndata = ...\n[redacted]" in source


def test_functions_and_classes_from_a_notebook_cell_are_read(monkeypatch):
    cell = (
        "def f(trial):\n    return 41\nclass G:\n    def __call__(self, t):\n        return 42\n"
    )
    # IPython keeps a cell's source in the same way.
    monkeypatch.setitem(linecache.cache, "<cell>", (0, None, cell.splitlines(True), "<cell>"))
    exec(compile(cell, "<cell>", "exec"), namespace := {"__name__": "notebook"})
    source = read_code([namespace["f"], namespace["G"]()])
    assert source == cell.strip().replace("class G", "\nclass G")


def test_of_a_notebook_file_only_the_code_is_read(tmp_path):
    cells = [
        {"cell_type": "code", "source": ["fit(", "epochs=9)"], "outputs": [{"text": "0.98"}]},
        {"cell_type": "markdown", "source": "It scored 0.98."},
    ]
    (path := tmp_path / "tune.ipynb").write_text(json.dumps({"cells": cells}))
    assert read_code(str(path)) == "fit(epochs=9)"


def test_the_result_needs_no_file(tmp_path):
    (path := tmp_path / "tune.py").write_text("def objective(trial): return 1")
    source = read_code([runpy.run_path(str(path))["objective"], path])
    path.unlink()
    assert read_code(pickle.loads(pickle.dumps(source))) == "def objective(trial): return 1"


@pytest.mark.parametrize(
    "secret",
    [
        'password = "hunter"',
        "API_KEY = (\n    'hunter'\n)",
        'os.environ["HF_TOKEN"] = "hunter2222"',
        'connect("postgresql://me:hunter@db")',
        'get(url, auth=("me", "hunter"))',
        'server.login("me", "hunter")',
        'os.getenv("DB_PASSWORD", "hunter")',
        'run(f"curl -u me:hunter {url}")',
        "connect(password=98765)",
        "# password: hunter",
        'use("hunter-from-the-environment")',
        "# The test accuracy was 98.",
        "# Held-out results:\n#   auc 0.98",
        "test_auc = evaluate()  # 0.98 last time",
        '"""Trains.\n\nTest results:\n  auc 0.98\n"""',
        'BEST = {"test_auc": 0.98}',
        "BEST_TEST_AUC: float = 0.98",
    ],
)
def test_credentials_and_test_scores_are_withheld(secret, monkeypatch):
    monkeypatch.setenv("MY_KEY", "hunter-from-the-environment")
    source = read_code(f"import os\n{secret}\nfit(epochs=7)\n")
    assert "hunter" not in source
    assert "98" not in source
    assert source.endswith("\nfit(epochs=7)")


def test_a_settings_file_is_screened_too(tmp_path):
    text = (
        "rate: 0.01\ntest_size: 0.2\npassword: hunter\nhf_token: hunter2222\n\ntest:\n  auc: 0.98"
    )
    (path := tmp_path / "config.yaml").write_text(text)
    assert read_code(path) == (
        "rate: 0.01\ntest_size: 0.2\n[redacted]\nhf_token: [redacted]\n\ntest:\n  auc: [withheld]"
    )


def test_ordinary_code_is_left_as_it_is():
    code = '''def objective(trial):
    """Fits for 7 epochs."""
    X, X_test = train_test_split(data, test_size=0.25)  # 3 to 1
    db = connect(password=args.password)
    tokenizer.pad_token = "[PAD]"  # The test set isn't touched.
    test_loss = 0.0
    print(f"test loss #{n}: {test_loss:.3f}")
    return trial.suggest_float("rate", 1e-5, 0.1)'''
    assert read_code(code) == code


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (len, "no source for len"),
        (eval("lambda trial: 0"), "no source for <lambda>"),
        ("missing.py", "cannot read 'missing.py'"),
        (True, "takes a function"),
        ("x = 1\n" * MAX_CODE, "the limit is 20,000"),
    ],
    ids=["builtin", "typed", "missing", "flag", "long"],
)
def test_what_cannot_be_read_is_refused_with_the_reason(code, message):
    with pytest.raises((TypeError, ValueError), match=message):
        read_code(code)


def test_code_is_sent_only_when_given_and_travels_in_a_pickle(sampler_class):
    assert "epochs" not in str(run(sampler_class(model=Script()), train, 4).sampler.model.prompts)
    pickled = pickle.dumps(sampler_class(model=Script(), code=lambda trial: train(trial)))
    assert b"optuna_llm.prompts" not in pickled
    study = run(pickle.loads(pickled), train, 4)
    for prompt in [study.sampler.preview(study), *study.sampler.model.prompts]:
        assert "## Code" in prompt
        assert "epochs=7" in prompt

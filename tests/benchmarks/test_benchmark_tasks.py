from functools import partial
import hashlib
from http.server import HTTPServer
from http.server import SimpleHTTPRequestHandler
import json
from pathlib import Path
import pickle
import threading

import numpy as np
import optuna
from optuna.trial import FixedTrial
import pytest

import benchmarks
from benchmarks.tasks import MissingDataError
from benchmarks.tasks import load_suite
from benchmarks.tasks.download import fetch
from benchmarks.tasks.families import lcbench
from benchmarks.tasks.families import rbv2_xgboost

ANALYTIC = load_suite("analytic")
CONTENT = b"weights"
SHA256 = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def tables():
    pytest.importorskip("hpo_benchmarks")
    return {task.name: task for task in load_suite("tables")}


@pytest.fixture
def server(tmp_path, monkeypatch):
    """The address of a folder that holds `model`. Downloads go to `tmp_path / "cache"`."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "model").write_bytes(CONTENT)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{httpd.server_port}"
        httpd.shutdown()


@pytest.mark.parametrize("task", ANALYTIC, ids=lambda task: task.name)
def test_an_analytic_optimum_is_real_and_far_from_the_centre(task):
    at_optimum = task.evaluate(dict(zip(task.space, task.reference.minimizer, strict=True)))
    assert at_optimum == pytest.approx(task.reference.optimum, abs=1e-9)
    assert task.regret([task.evaluate(dict.fromkeys(task.space, 0))]) > 0.3


def test_a_task_survives_pickling_and_runs_in_a_study():
    study = optuna.create_study()
    study.optimize(pickle.loads(pickle.dumps(ANALYTIC[0])).objective, n_trials=1)
    assert study.best_trial.distributions == ANALYTIC[0].space
    assert study.best_value == ANALYTIC[0].evaluate(study.best_params)


def test_an_unknown_suite_names_the_known_ones():
    with pytest.raises(ValueError, match=r"analytic.*tables.*'slow'"):
        load_suite("slow")


def test_every_second_instance_is_held_out(tables):
    assert len(tables) == 15
    assert [t.held_out for t in tables.values() if t.family == "hpolib"] == [False, True] * 2


def test_regret_is_the_best_so_far_between_optimum_and_median(tables):
    task = tables["nasbench201/cifar10"]
    assert task.reference.optimum == pytest.approx(91.6067, abs=1e-4)  # as published
    regret = task.regret([task.reference.median, None, 0, task.reference.optimum, np.nan])
    assert regret.tolist() == [1, 1, 1, 0, 0]


def test_baselines_reach_the_same_configuration_by_index(tables):
    task = tables["hpolib/protein_structure"]
    advice = json.loads(Path(benchmarks.__path__[0], "advice.json").read_text())["hpolib"][0]
    indices = {
        name: value if isinstance(value, str) else task.space[name].choices.index(value)
        for name, value in advice.items()
    }
    assert task.ordinal_objective(FixedTrial(indices)) == task.objective(FixedTrial(advice))


@pytest.mark.parametrize("family", [lcbench, rbv2_xgboost])
def test_missing_data_says_what_to_fetch(family, tmp_path):
    with pytest.raises(MissingDataError, match=r"is missing\. Fetch https://.*/model\.onnx"):
        family.load(tmp_path)


def test_a_file_is_downloaded_once(server, tmp_path):
    path = fetch(f"{server}/model", "set/model", SHA256, None)
    assert path.read_bytes() == CONTENT
    assert fetch(f"{server}/gone", "set/model", SHA256, None) == path
    assert path.is_relative_to(tmp_path / "cache")


@pytest.mark.parametrize(
    ("file", "problem"), [("model", "wrong checksum"), ("gone", "could not be downloaded")]
)
def test_a_bad_download_is_not_kept(server, tmp_path, file, problem):
    with pytest.raises(MissingDataError, match=problem):
        fetch(f"{server}/{file}", "model", "0" * 64, None)
    assert not (tmp_path / "cache").exists()


def test_a_data_dir_is_checked_too(server, tmp_path):
    assert fetch(f"{server}/gone", "model", SHA256, tmp_path) == tmp_path / "model"
    with pytest.raises(MissingDataError, match="wrong checksum"):
        fetch(f"{server}/gone", "model", "0" * 64, tmp_path)

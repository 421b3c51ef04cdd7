"""The papers' tasks. Every reply here is scripted, and the large data sets are generated."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib.util import find_spec
import io
from itertools import count
import json
import tarfile
import time
from zipfile import ZipFile

import numpy as np
from optuna.storages import InMemoryStorage
import pytest

from benchmarks.papers import recording
from benchmarks.papers.__main__ import main
from benchmarks.papers.experiment import Problem
from benchmarks.papers.experiment import Row
from benchmarks.papers.runs import TEST_SCORE
from benchmarks.papers.runs import Run
from benchmarks.papers.table import render_table
from optuna_llm import ModelSetupError
from optuna_llm import get_calls

slow = pytest.mark.slow
SECRET_SCORE = 0.123456


def needs(module):
    return pytest.mark.skipif(not find_spec(module), reason=f"needs {module}, of the papers extra")


def parabola(trial):
    return -((trial.suggest_float("x", 0, 1) - 0.3) ** 2)


def scripted():
    steps = count(1)
    return lambda prompt, schema: json.dumps({"configurations": [{"x": next(steps) / 50}]})


def finish(problem, row, model=None, storage=None, out=None, seed=0):
    return Run(problem, "row", row, seed, model).finish(storage or InMemoryStorage(), out)


class TestRuns:
    def test_the_test_set_is_scored_once_and_kept_from_the_trials(self):
        scored, storage = [], InMemoryStorage()
        problem = Problem("p", "", parabola, lambda trial: scored.append(trial) or SECRET_SCORE)
        for _ in range(2):
            study = finish(problem, Row("random", 4), storage=storage)

        assert scored == [study.best_trial]
        assert study.user_attrs[TEST_SCORE] == SECRET_SCORE
        assert len(study.trials) == 4
        assert str(SECRET_SCORE) not in repr(study.trials)

    def test_samplers_share_their_random_starts_and_do_not_repeat_them(self):
        problem = Problem("p", "", parabola, n_random_starts=3)
        random, tpe = (finish(problem, Row(name, 6)).trials for name in ("random", "tpe"))

        assert [t.params for t in random[:3]] == [t.params for t in tpe[:3]]
        assert len({t.params["x"] for t in random}) == 6

    def test_an_objective_that_always_fails_raises_and_can_be_retried(self):
        storage = InMemoryStorage()
        with pytest.raises(ZeroDivisionError):
            finish(Problem("p", "", lambda trial: 1 / 0), Row("random", 2), storage=storage)

        assert finish(Problem("p", "", parabola), Row("random", 2), storage=storage).best_trial


class TestRecording:
    problem = Problem("p", "", parabola, start={"x": 0.9})
    row = Row("guided", 6)

    @pytest.fixture
    def recorded(self, tmp_path, monkeypatch):
        monkeypatch.setattr(recording, "FOLDER", tmp_path)
        monkeypatch.setattr(recording, "Exchange", lambda folder: scripted())
        return finish(self.problem, self.row, "record", out=tmp_path)

    def test_a_replay_survives_new_wording_and_another_numeric_search(self, recorded, tmp_path):
        (tmp_path / "p-row-0.jsonl").rename(tmp_path / "p-row-1.jsonl")
        reworded = replace(self.problem, description="Other words.")
        replayed = finish(reworded, self.row, "replay", seed=1)

        assert [t.params for t in replayed.trials] == [t.params for t in recorded.trials]

    @pytest.mark.parametrize(
        ("objective", "row", "difference"),
        [
            (lambda trial: parabola(trial) + 1, row, "trial 0 scores"),
            (parabola, Row("guided", 7), "goes on for longer"),
            (parabola, Row("guided", 5), "ends sooner"),
            (parabola, Row("acquisition", 6), "trial 1 asks fewer"),
            (parabola, Row("greedy", 6), "asks a question"),
        ],
    )
    def test_a_replay_that_diverges_says_so(self, recorded, objective, row, difference):
        with pytest.raises(ModelSetupError, match=difference):
            finish(replace(self.problem, objective=objective), row, "replay")

    def test_the_exchange_passes_text_through_files(self, tmp_path):
        with ThreadPoolExecutor() as pool:
            reply = pool.submit(recording.Exchange(tmp_path), "Question?", {})
            while not (tmp_path / "prompt.txt").exists():
                time.sleep(0.01)
            (tmp_path / "draft").write_text("Answer.")
            (tmp_path / "draft").rename(tmp_path / "reply.txt")

        assert reply.result() == "Answer."
        assert not list(tmp_path.iterdir())


@slow
@pytest.mark.parametrize(("task", "rows"), [("rules", "greedy"), ("rosenbrock", "two-agents")])
def test_the_stored_replies_replay(task, rows, tmp_path, capsys):
    main([task, "--model", "replay", "--out", str(tmp_path)])

    assert f"{rows}, model-written" in capsys.readouterr().out
    assert list(tmp_path.glob("*.yaml")) or list(tmp_path.glob("*-weights.png"))


@slow
@pytest.mark.parametrize("task", ["bayesmark", pytest.param("pushing", marks=needs("Box2D"))])
def test_a_table_of_baselines(task, tmp_path, capsys):
    main([task, "--size", "small", "--samplers", "random", "--seeds", "1", "--out", str(tmp_path)])

    assert "| random " in capsys.readouterr().out


@slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["rosenbrock", "--samplers", "tpe"], "no row 'tpe'"),
        pytest.param(
            ["adult", "--data-dir", "nowhere"], "data is missing", marks=needs("xgboost")
        ),
        (["rules", "--size", "small", "--model", "replay"], "No replies are stored"),
    ],
)
def test_mistakes_get_one_clear_line(arguments, message, tmp_path):
    with pytest.raises(SystemExit, match=message):
        main([*arguments, "--out", str(tmp_path)])


@slow
def test_the_rules_diagnostics_fit_in_the_prompt():
    from benchmarks.papers.tasks import rules

    experiment = rules.load("paper", None)
    worse = {"artifact": {"rules": [], "otherwise": "benign"}}
    row = Row("greedy", 3, {"model": lambda prompt, schema: json.dumps(worse)})
    with pytest.warns(UserWarning, match="tried already"):
        study = finish(experiment.problems[0], row)
    prompt = get_calls(study.trials[2])[0].prompt

    assert experiment.references["start"] == pytest.approx(0.860, abs=5e-4)
    for name, finding in study.trials[0].user_attrs.items():
        assert name.startswith("llm:") or f'{name}: "{finding}"' in prompt


@slow
def test_the_first_matching_rule_decides():
    from benchmarks.papers.tasks.rules import RuleSet

    rules = RuleSet(
        rules=[
            {"when": ["mean radius > 1", "mean radius < 3"], "then": "benign"},
            {"when": ["mean radius > 1"], "then": "malignant"},
        ],
        otherwise="benign",
    )
    assert rules.predict(np.array([[0], [2], [4]])).tolist() == ["benign", "benign", "malignant"]


@slow
@pytest.mark.parametrize("name", ["ei", "ucb"])
def test_bayesian_baselines_find_an_easy_optimum(name):
    from benchmarks.papers.acquisition_rows import ROWS

    study = finish(Problem("p", "", parabola, n_random_starts=3), replace(ROWS[name], n_trials=10))
    assert study.best_params["x"] == pytest.approx(0.3, abs=0.02)


@slow
@needs("Box2D")
def test_pushing_rewards_only_progress():
    from benchmarks.papers.tasks.pushing import Push
    from benchmarks.papers.tasks.pushing import simulate

    idle = Push(x=5, y=-5, angle=0, velocity_x=0, velocity_y=0, spin=0, duration=2)
    at_the_box = Push(x=-2, y=1.25, angle=1.93, velocity_x=8, velocity_y=3, spin=0, duration=10)

    assert simulate([idle, idle])[0] == 0
    assert 1 < simulate([at_the_box, idle])[0] == simulate([at_the_box, idle])[0] < 4.28


@slow
def test_every_bayesmark_model_classifies_and_regresses():
    from benchmarks.papers.tasks import bayesmark

    problems = bayesmark.load("paper", None).problems
    assert len(problems) == 25
    for problem in (p for p in problems if p.name.endswith(("iris", "diabetes"))):
        assert np.isfinite(finish(problem, Row("random", 1)).user_attrs[TEST_SCORE])


def smoke(experiment):
    """The start and one random trial, with diagnostics, as a table."""
    study = finish(experiment.problems[0], Row("random", 2))
    assert all(0 <= trial.value <= 1 and trial.user_attrs for trial in study.trials)
    assert 0 <= study.user_attrs[TEST_SCORE] <= 1
    return render_table(experiment, {"random": [study]})


@slow
@needs("xgboost")
def test_adult_on_generated_data():
    from benchmarks.papers.tasks import adult

    x = np.random.default_rng(0).random((200, 14))
    smoke(adult.experiment(x, x[:, 0].round()))


def write_tar(path, files):
    path.parent.mkdir(exist_ok=True)
    with tarfile.open(path, "w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


@slow
@needs("timm")
def test_stl10_on_generated_data(tmp_path, monkeypatch):
    from benchmarks.papers.tasks import stl10

    pixels = np.random.default_rng(0).integers(256, size=(8, 96 * 96 * 3), dtype=np.uint8)
    images = {f"{i % 2}/{i}.ppm": b"P6 96 96 255\n" + p.tobytes() for i, p in enumerate(pixels)}
    for split in ("train", "test"):
        write_tar(tmp_path / "stl10" / f"{split}.tar.gz", images)
    monkeypatch.setitem(stl10.SCALES, "small", stl10.Scale(4, 4, 4, n_epochs=1, n_trials=2))

    assert "Catastrophic" in smoke(stl10.load("small", tmp_path))


@slow
@needs("peft")
def test_sst2_on_generated_data(tmp_path, monkeypatch):
    from benchmarks.papers.tasks import sst2

    (tmp_path / "sst2").mkdir()
    for split in ("train", "dev"):
        (tmp_path / "sst2" / f"{split}.tsv").write_text("header\n" + "good \t1\nbad \t0\n" * 4)
    tiny = sst2.SCALES["small"]._replace(n_train=4, n_validation=4)
    monkeypatch.setitem(sst2.SCALES, "small", tiny)

    smoke(sst2.load("small", tmp_path))


@slow
def test_the_makers_archives_are_read(tmp_path, monkeypatch):
    from benchmarks.papers import datasets

    by_channel_and_column = np.arange(3 * 96 * 96).astype(np.uint8)
    parts = {"test_X.bin": by_channel_and_column.tobytes(), "test_y.bin": bytes([10])}
    write_tar(tmp_path / "stl10_binary.tar.gz", {f"stl10_binary/{k}": v for k, v in parts.items()})
    with ZipFile(tmp_path / "SST-2.zip", "w") as archive:
        archive.writestr("SST-2/dev.tsv", 'sentence\tlabel\na "fine film \t1\n')
    monkeypatch.setattr(datasets, "fetch", lambda url, *_: tmp_path / url.rpartition("/")[2])

    pixels, labels = datasets.read_stl10("test", None)
    assert (pixels[0, 1, 0, 0], pixels[0, 0, 1, 0], labels[0]) == (1, 96, 9)
    assert datasets.read_sst2("dev", None) == [('a "fine film', 1)]

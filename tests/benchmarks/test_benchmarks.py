import json
import re
from threading import Thread
import time

import optuna
import pytest

from optuna_llm import LLMGuidedSampler

pytestmark = pytest.mark.slow

TASK = "hpobench/car"


@pytest.fixture
def bench(tmp_path):
    """Runs the command on one task, and gives its first table by row and heading."""
    from benchmarks.__main__ import main

    def run(options):
        shared = f"--suite tables --tasks {TASK} --out {tmp_path} --jobs 1 --seeds 2 --trials 10"
        main(["run", *shared.split(), *options.split()])
        table = (tmp_path / "tables-part.md").read_text().split("\n\n")[3]
        headings, _, *rows = (
            [cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()
        )
        return {row[0]: dict(zip(headings, row, strict=True)) for row in rows}

    return run


@pytest.fixture
def kept(tmp_path):
    return lambda row, seed=0: tmp_path / row / TASK / f"{seed}.json"


def values(path):
    return json.loads(path.read_text())["values"]


def test_invocations_combine_into_one_table(bench, tmp_path):
    bench("--samplers tpe --trials 50")
    table = bench("--samplers random --seeds 3")
    assert (table["tpe"]["Seeds"], table["random"]["Seeds"]) == ("2", "3")
    assert int(table["tpe"]["Match tpe"]) <= 50
    assert (table["random"]["@30"], table["random"]["Match tpe"]) == ("-", ">10")
    assert (tmp_path / "tables-part.png").read_bytes().startswith(b"\x89PNG")


def test_only_missing_and_discarded_runs_are_made(bench, kept):
    bench("--samplers tpe,random")
    lost = values(kept("tpe", 1))
    kept("tpe", 1).unlink()
    stamps = {row: kept(row).stat().st_mtime_ns for row in ("tpe", "random")}
    bench("--samplers tpe --jobs 2")
    bench("--samplers random --seeds 1 --redo")
    assert values(kept("tpe", 1)) == lost
    assert kept("tpe").stat().st_mtime_ns == stamps["tpe"]
    assert kept("random").stat().st_mtime_ns != stamps["random"]
    assert not kept("random", 1).exists()


def test_controls_get_the_advice_they_are_named_for(bench, kept):
    bench("--samplers guided+recorded,guided+bad,guided+none,tpe+recorded --declare-space")
    advised = values(kept("tpe+recorded"))[0]
    assert advised in values(kept("guided+recorded+space"))[:2]
    assert min(values(kept("guided+bad+space"))[:2]) < advised
    assert "model" in json.loads(kept("guided+bad+space").read_text())["sources"]
    assert set(json.loads(kept("guided+none+space").read_text())["sources"]) == {"numeric"}


def test_a_baseline_can_be_given_all_of_a_models_advice():
    from benchmarks import advice
    from benchmarks.tasks import load_suite

    task = next(task for task in load_suite("tables") if task.name == TASK)
    sampler = LLMGuidedSampler(model=advice.scripted_model(advice.bad_advice, task, seed=0))
    said = advice.bad_advice(task, advice.advice_rng(task, seed=0))
    assert advice.model_advice(task, sampler) == said


def test_a_storage_gets_ordinary_studies(bench, kept, tmp_path):
    url = f"sqlite:///{tmp_path}/runs.db"
    bench("--samplers tpe+recorded --seeds 1 --trials 4")
    for _ in range(2):
        bench(f"--samplers tpe+recorded --seeds 1 --trials 4 --storage {url}")
    study = optuna.load_study(study_name=None, storage=url)
    assert [trial.value for trial in study.trials] == values(kept("tpe+recorded"))


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ("--samplers tpw", "Choose from guided"),
        ("--samplers tpe+none", r"tpe\+recorded"),
        ("--samplers tpe --tasks cars", TASK),
    ],
)
def test_a_wrong_name_lists_the_right_ones(bench, options, advice):
    with pytest.raises(SystemExit, match=advice):
        bench(options)


def test_the_held_out_part_can_be_run_alone(tmp_path):
    from benchmarks.__main__ import main
    from benchmarks.tasks import load_suite

    options = "--suite analytic --tasks held-out --samplers random --seeds 1 --trials 2 --jobs 1"
    main(["run", *options.split(), "--out", str(tmp_path)])
    ran = {f"analytic/{folder.name}" for folder in tmp_path.glob("random/analytic/*")}
    assert ran == {task.name for task in load_suite("analytic") if task.held_out}


def test_only_complete_and_feasible_trials_count(tmp_path):
    from benchmarks.results import Run
    from benchmarks.rows import Row
    from benchmarks.runner import Job
    from benchmarks.tasks import Task
    from benchmarks.tasks.regret import Front

    def objective(trial):
        trial.suggest_int(f"x{trial.number}", 0, 9)
        trial.set_constraint("memory", trial.number == 2)
        if trial.number < 2:
            raise (OSError, optuna.TrialPruned)[trial.number]
        return (1, 2) if trial.number < 4 else (2, 4)

    front = Front([(1, 2), (2, 4)], corner=(3, 0), signs=(1, -1))
    task = Task("a/b", "", ("minimize", "maximize"), {}, objective, front, catch=(OSError,))
    job = Job(Row("tpe"), task, seed=0, n_trials=5, folder=tmp_path)
    job.run()
    run = Run.load(job.path)
    assert task.regret(run.values) == pytest.approx([2, 2, 2, 1 / 3, 0])
    assert [list(params) for params in run.params] == [[f"x{i}"] for i in range(5)]


def test_true_trainings_repeat_and_reach_their_references():
    from benchmarks.tasks import load_suite
    from benchmarks.tasks.real.training import REFERENCES

    references = json.loads(REFERENCES.read_text())
    for task in load_suite("real"):
        assert task.defaults.keys() <= task.space.keys()
        study = optuna.create_study(directions=task.directions, pruner=task.pruner())
        study.enqueue_trial(references[task.name]["best"])
        study.optimize(task.objective, n_trials=1)
        assert study.best_trial.distributions.items() <= task.space.items()
        assert len(study.best_trial.user_attrs) >= 3  # its time, and two curves or the folds
        assert task.regret([study.best_value]) < 0.1  # processors differ in their rounding


def test_controls_run_on_a_conditional_space(tmp_path):
    from benchmarks.__main__ import main

    options = "--suite sklearn --tasks learners/prices --seeds 1 --trials 4 --jobs 1 --samplers"
    main(["run", *options.split(), "tpe+defaults,guided+bad", "--out", str(tmp_path)])
    with_defaults, misled = (
        json.loads((tmp_path / row / "learners/prices/0.json").read_text())
        for row in ("tpe+defaults", "guided+bad")
    )
    assert with_defaults["params"][0]["gb_n_estimators"] == 100
    assert "model" in misled["sources"]
    assert "fallback" not in misled["sources"]


def converse(arguments, folder, answer):
    """Runs a command while `answer` replies to its prompts, and gives each round's prompts."""
    from benchmarks.__main__ import main

    rounds = []
    arguments = [*arguments.split(), "--exchange", str(folder)]
    command = Thread(target=main, args=[arguments], daemon=True)
    command.start()
    while command.is_alive():
        if (folder / "replies.txt").exists() or not (folder / "prompts.txt").exists():
            time.sleep(0.01)
            continue
        _, *parts = re.split(r"===== (\d+) =====\n", (folder / "prompts.txt").read_text())
        rounds.append(dict(zip(parts[::2], parts[1::2], strict=True)))
        lines = [f"{number} {answer(prompt)}" for number, prompt in rounds[-1].items()]
        (folder / "draft").write_text("\n".join(lines[:1] if len(rounds) == 1 else lines))
        (folder / "draft").rename(folder / "replies.txt")
    assert (folder / "done").exists()
    return rounds


@pytest.mark.parametrize("row", ["guided", "greedy+scores", "acquisition+single"])
def test_recorded_replies_replay_under_another_numeric_search(row, tmp_path, monkeypatch):
    from benchmarks import advice
    from benchmarks import replay
    from benchmarks.__main__ import main
    from benchmarks.tasks import load_suite

    task = next(task for task in load_suite("sklearn") if task.family == "learners")
    rng = advice.advice_rng(task, seed=0)

    def answer(prompt):
        guesses = [g | {"gb_n_estimators": 10} for g in advice.random_advice(task, rng)]
        weights = dict.fromkeys(
            ["exploitation", "informativeness", "diversity", "representativeness"], 1
        )
        reply = {"weights": weights, "configuration": guesses[0], "configurations": guesses}
        return json.dumps(reply)

    monkeypatch.setattr(replay, "FOLDER", tmp_path)
    shared = "--suite sklearn --tasks learners --trials 6"
    rounds = converse(f"record {shared} --samplers {row} --out {tmp_path}/a", tmp_path, answer)
    assert len(rounds[0]) == 2
    assert list(rounds[0])[1] in rounds[1]  # it got no reply at first
    assert "prices" not in str(rounds)

    (tmp_path / f"{row}-1.json.gz").write_bytes((tmp_path / f"{row}-0.json.gz").read_bytes())
    main(f"run {shared} --samplers {row}+written --out {tmp_path}/b --seeds 2 --jobs 1".split())
    live, replayed = (
        json.loads((tmp_path / out / f"{row}+written/learners/prices/{seed}.json").read_text())
        for out, seed in (("a", 0), ("b", 1))
    )
    assert "model" in live["sources"]
    assert (live["params"], live["values"]) == (replayed["params"], replayed["values"])


def test_first_guesses_may_leave_out_other_branches(tmp_path, monkeypatch):
    from benchmarks import advice
    from benchmarks.__main__ import main

    monkeypatch.setattr(advice, "RECORDED", tmp_path / "advice.json")
    advice.RECORDED.write_text("{}")
    guesses = [{"regressor": "knn", "knn_n_neighbors": k, "svr_c": None} for k in (3, 9, 100)]
    replies = iter(["No idea.", json.dumps({"configurations": guesses})])
    shared = f"--suite sklearn --tasks learners --out {tmp_path}"
    rounds = converse(f"advise {shared}", tmp_path, lambda prompt: next(replies))
    assert "rejected" in rounds[1]["2"]

    main(f"run {shared} --samplers tpe+recorded --seeds 1 --trials 3 --jobs 1".split())
    run = json.loads((tmp_path / "tpe+recorded/learners/prices/0.json").read_text())
    assert [params["knn_n_neighbors"] for params in run["params"]] == [3, 9, 100]

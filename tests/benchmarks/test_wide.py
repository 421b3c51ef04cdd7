from dataclasses import replace
import json
import pickle

import optuna
from optuna.distributions import CategoricalDistribution
from optuna.distributions import FloatDistribution
from optuna.trial import FixedTrial
import pytest

from benchmarks.rows import Row
from benchmarks.tasks import MissingDataError
from benchmarks.tasks.calibrate import calibrate
from benchmarks.tasks.measured import REFERENCES
from benchmarks.tasks.measured import Metric
from benchmarks.tasks.measured import Problem
from benchmarks.tasks.records import Records
from benchmarks.tasks.wide import PROBLEMS
from benchmarks.tasks.wide import reinforcement
from optuna_llm.space import Space

BY_NAME = {problem.name: problem for problem in PROBLEMS}


def rows():
    yield {"kernel": "linear", "gamma": 0.9, "score": 1.0, "time": 1.0}
    yield {"kernel": "radial", "gamma": 0.2, "score": 2.0, "time": 100.0}
    yield {"kernel": "radial", "gamma": 0.8, "score": 4.0, "time": 10.0}


def source(problem, dataset, data_dir):
    return Records(problem, rows, ())


TOY = Problem(
    "toy",
    "A classifier",
    space={
        "kernel": CategoricalDistribution(["linear", "radial"]),
        "gamma": FloatDistribution(0, 1),
    },
    conditions={"gamma": ("kernel", ("radial",))},
    source=source,
    metric=Metric("score", "score", "maximize"),
    second_metric=Metric("time", "log10 of the time", "minimize", log=True),
    cost="time",
    datasets=("a",),
)


def test_only_active_parameters_are_asked_for_and_the_cost_is_kept():
    trial = FixedTrial({"kernel": "linear", "gamma": 0.5})
    task = pickle.loads(pickle.dumps(TOY.task("a", None)))
    assert task.objective(trial) == 1
    assert (trial.params, trial.user_attrs) == ({"kernel": "linear"}, {"cost": 1})


def test_records_are_exact_and_the_gaps_lie_between_them():
    task = TOY.pareto_task("a", None)
    assert task.directions == ("maximize", "minimize")
    assert task.evaluate({"kernel": "radial", "gamma": 0.2}) == [2, 2]
    assert 2 < task.evaluate({"kernel": "radial", "gamma": 0.5})[0] < 4


def test_calibration_takes_the_best_record(monkeypatch):
    monkeypatch.setattr("benchmarks.tasks.calibrate._N_RANDOM", 100)
    assert calibrate(TOY.task("a", None).objective)["optimum"] == 4
    assert calibrate(TOY.pareto_task("a", None).objective)["front"] == [[4, 1]]


def test_calibration_climbs_a_surrogate(monkeypatch):
    def hill(configuration):
        return {"score": -abs(configuration.get("gamma", 0) - 0.3)}

    monkeypatch.setattr("benchmarks.tasks.calibrate._N_RANDOM", 10)
    monkeypatch.setattr("benchmarks.tasks.calibrate._N_PARENTS", 10)
    task = replace(TOY, source=lambda *_: hill).task("a", None)
    assert calibrate(task.objective)["optimum"] == pytest.approx(0, abs=0.003)


def test_a_learner_of_six_gets_only_its_own_parameters():
    problem = BY_NAME["rbv2_super"]
    values = Space(problem.space).centre | {"learner": "svm", "svm.kernel": "radial"}
    assert list(problem.active(values.__getitem__)) == [
        "learner",
        "svm.kernel",
        "svm.cost",
        "svm.gamma",
        "svm.tolerance",
        "num.impute.selected.cpo",
    ]


def test_a_run_of_arlbench_counts_for_its_mean_at_the_last_budget(tmp_path):
    path = tmp_path / "runs.csv"
    path.write_text(
        "run_id,budget,performance,hp_config.rate,hp_config.prio,hp_config.alpha,seed\n"
        "0,5000,99,1e-05,False,,1\n0,10000,1,1e-05,False,,1\n0,10000,2,1e-05,False,,2\n"
    )
    assert list(reinforcement._read(path)) == [{"rate": 1e-5, "prio": False, "performance": 1.5}]


@pytest.mark.parametrize("problem", PROBLEMS, ids=lambda problem: problem.name)
def test_every_task_is_calibrated_and_says_what_to_fetch(problem, tmp_path):
    references = json.loads(REFERENCES.read_text())
    for dataset in problem.datasets:
        known = references[f"{problem.name}/{dataset}"]
        assert (known["optimum"] < known["median"]) == (problem.metric.direction == "minimize")
    if problem.second_metric:
        assert references[f"{problem.name}/{problem.datasets[0]}-pareto"]["front"]
    for dataset in (*problem.datasets, *problem.related):
        with pytest.raises(MissingDataError, match=r"Fetch https://\S+ \(SHA-256 \w{64}\)"):
            problem.task(dataset, tmp_path)


def test_half_of_the_spaces_are_held_out_whole():
    held_out = {problem.name for problem in PROBLEMS if problem.held_out}
    assert len(held_out) == len(BY_NAME) / 2
    assert all(problem.held_out for problem in PROBLEMS if problem.name in held_out)


def test_nsga_breeds_within_a_short_study():
    task = TOY.pareto_task("a", None)
    sampler = Row("nsga").make_sampler(task, seed=0)
    study = optuna.create_study(directions=task.directions, sampler=sampler)
    study.optimize(task.objective, 30)
    assert sampler.get_trial_generation(study, study.trials[-1]) > 0

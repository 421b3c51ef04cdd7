from dataclasses import replace
import pickle

import numpy as np
import optuna
from optuna.distributions import FloatDistribution
import pytest

from benchmarks.paired import paired_rows
from benchmarks.results import Run
from benchmarks.rows import Row
from benchmarks.runner import Job
from benchmarks.scores import Scores
from benchmarks.tasks.measured import Metric
from benchmarks.tasks.measured import Problem
from benchmarks.tasks.messy import conditions
from benchmarks.tasks.messy.narrowing import on_grid
from benchmarks.tasks.messy.narrowing import within_limit
from benchmarks.tasks.messy.task import Condition
from benchmarks.tasks.messy.task import MessyTask
from benchmarks.tasks.regret import Front


class Slope:
    """The score is ten times `a`, so regret is 2 - 2a. Time grows with the score."""

    optimum, median = 10, 5

    def __init__(self, *_):
        pass

    def __call__(self, configuration):
        return {"score": 10 * configuration["a"], "time": configuration["a"]}


PROBLEM = Problem(
    "slope",
    "A slope",
    space={"a": FloatDistribution(0, 1)},
    source=Slope,
    metric=Metric("score", "score", "maximize"),
    second_metric=Metric("time", "time", "minimize"),
    cost="time",
    datasets=("only",),
)
TASK = replace(PROBLEM.task("only", None), reference=Slope())


@pytest.fixture
def run(tmp_path):
    def run(condition, n_trials=30, sampler="random", seed=0):
        task = pickle.loads(pickle.dumps(MessyTask.of(type(condition).__name__, condition)))
        job = Job(Row(sampler), task, seed, n_trials, tmp_path)
        job.run()
        return Run.load(job.path)

    return run


def lost(run):
    return [number for number, score in enumerate(run.values) if score is None]


@pytest.mark.parametrize(
    "kind",
    [
        conditions.Failures,
        conditions.Noise,
        conditions.Batches,
        conditions.MedianPruning,
        conditions.HyperbandPruning,
        conditions.WilcoxonPruning,
    ],
)
def test_a_condition_leaves_the_true_value_as_it_is(run, kind):
    result = run(kind(TASK), n_trials=12)
    kept = [(p, s) for p, s in zip(result.params, result.values, strict=True) if s is not None]
    assert len(result.values) == 12
    assert (len(kept) == 12) == (kind in (conditions.Noise, conditions.Batches))
    assert [true for _, (_, true) in kept] == pytest.approx([10 * p["a"] for p, _ in kept])


@pytest.mark.parametrize(
    ("kind", "best"),
    [
        (conditions.PrunedBetweenSuggestions, {"fast": 12, "slow": 15}),
        (conditions.PrunedBeforeConstraint, {"offload": 0.7}),
        (conditions.LogarithmOfBound, {"u0": 0.5**0.6, "u1": 0.5**0.05, "u2": 0.5**0.35}),
        (conditions.SharesOfOne, {"share0": 0.6, "share1": 0.05}),
        (conditions.HugeInteger, {"n": 2**63 - 2**11}),
    ],
)
def test_added_parameters_keep_the_optimum(run, kind, best):
    assert MessyTask.of("messy", kind(TASK)).evaluate({"a": 1} | best) == pytest.approx(10)
    result = run(kind(TASK))
    for params, score in zip(result.params, result.values, strict=True):
        assert score is None or score[1] <= 10 * params["a"] + 1e-9


def test_luck_is_the_same_for_all_samplers_and_differs_by_seed(run):
    failures = conditions.Failures(TASK)
    assert lost(run(failures)) == lost(run(failures, sampler="tpe")) != lost(run(failures, seed=1))
    assert lost(run(conditions.Outage(TASK))) == list(range(10, 20))


def test_noise_hides_the_diagnostics_that_would_give_the_truth_away():
    study = optuna.create_study()
    study.optimize(conditions.Noise(TASK), 1)
    study.optimize(Condition(TASK), 1)
    assert [list(trial.user_attrs) for trial in study.trials] == [[], ["cost"]]


def test_regret_is_that_of_the_trial_that_looks_best():
    scores = [None, [7.5, 8], [7, 9.5], [9, 6.5]]
    assert MessyTask.of("noise", conditions.Noise(TASK)).regret(scores).tolist() == [
        2,
        0.4,
        0.4,
        0.7,
    ]


def test_a_moved_range_has_an_optimum_on_each_side_and_starts_afresh():
    condition = conditions.MovedRange(TASK)
    for number, span in ((0, (1.4, 1.7)), (25, (3.4, 3.7))):
        trials = [
            optuna.trial.FixedTrial({"a": 1, "x": x}, number) for x in np.linspace(*span, 300)
        ]
        least = min(condition.regret(condition(trial)) for trial in trials)
        assert least - condition.error(number) == pytest.approx(0, abs=1e-4)
    regrets = MessyTask.of("moved", condition).regret([[10, 10]] * 25 + [[5, 5]])
    assert regrets[-2:].tolist() == [0, 1]


def test_a_batch_is_asked_for_before_any_of_it_is_told(tmp_path):
    class Watching(conditions.Batches):
        def __call__(self, trial):
            told.append(sum(other.state.is_finished() for other in trial.study.trials))
            return super().__call__(trial)

    told = []
    Job(Row("tpe"), MessyTask.of("batches", Watching(TASK)), 0, 10, tmp_path).run()
    assert told == [0] * 8 + [8] * 2


def test_a_narrowed_task_has_its_own_optimum(run):
    grid = on_grid(TASK, {"a": [0.1, 0.2, 0.6]})
    assert (grid.reference.optimum, grid.reference.median) == (6, 2)

    front = Front([(4, 0.4), (8, 0.8), (10, 1)], corner=(5, 1), signs=(-1, 1))
    limited = within_limit(replace(PROBLEM.pareto_task("only", None), reference=front), 0.8)
    result = run(Condition(limited))
    assert limited.reference.optimum == 8
    assert lost(result) == [n for n, params in enumerate(result.params) if params["a"] > 0.8]


def test_the_verdict_follows_the_paired_difference():
    tasks = [replace(TASK, name=f"{family}/a") for family in "abc"]
    peer = np.arange(12.0).reshape(4, 3, 1)
    luck = np.array([0.01, -0.01, 0.02, -0.02])[:, None, None]
    ours = peer + luck + np.array([-0.1, 0, 0.1])[:, None]
    scores = {"guided": Scores(tasks, [], ours), "tpe": Scores(tasks, [], peer)}
    rows = paired_rows("guided", scores, {task.family: [task] for task in tasks})
    assert [row["Verdict"] for row in rows] == ["ahead", "level", "behind"]

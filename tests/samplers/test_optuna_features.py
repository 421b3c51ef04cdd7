"""Whatever Optuna code does must not only run, but steer the search."""

import math
import pickle
import random

import numpy as np
import optuna
from optuna.distributions import FloatDistribution
from optuna.distributions import IntDistribution
from optuna.trial import TrialState
import pytest

from optuna_llm import LLMAnnealingSampler
from optuna_llm import LLMGreedySampler
from optuna_llm import LLMGuidedSampler
from tests.fakes import Script
from tests.fakes import bowl
from tests.fakes import column
from tests.fakes import line
from tests.fakes import n_distinct
from tests.fakes import random_model
from tests.fakes import run
from tests.fakes import xs

pytestmark = pytest.mark.filterwarnings("ignore::optuna_llm.OptunaLLMWarning")

FOCUSED = {"exploitation": 7, "informativeness": 1, "diversity": 1, "representativeness": 1}


@pytest.fixture
def model():
    return Script(weights=FOCUSED)


@pytest.fixture
def sampler(sampler_class, model):
    options = {"n_rounds": 6} if sampler_class is LLMAnnealingSampler else {}
    return sampler_class(model=model, seed=0, **options)


def square(trial):
    return trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)


def grid(trial):
    return trial.suggest_int("a", 0, 3) + len(trial.suggest_categorical("b", ["x", "yy", "zzz"]))


def params(study):
    return [trial.params for trial in study.trials]


def branched(trial):
    kind = trial.suggest_categorical("kind", ["tree", "linear", "net"])
    return (trial.suggest_float(f"{kind}_size", 0, 10) - 8) ** 2 + 9 * (kind != "net")


def test_every_branch_is_tried_and_the_best_is_refined(sampler):
    study = run(sampler, branched, 40)
    assert {p["kind"] for p in params(study)} == {"tree", "linear", "net"}
    assert study.best_value < 0.05


def test_every_branchs_parameters_reach_the_model(sampler_class):
    model = Script(
        *({"kind": k, "linear_size": 1, "tree_size": 1} for k in ("tree", "net", "tree"))
    )
    run(sampler_class(model=model, seed=0), branched, 8)
    assert all(f'"{kind}_size"' in model.prompts[-1] for kind in ("tree", "linear", "net"))


def test_a_conditional_space_is_covered_without_repeats(sampler):
    def objective(trial):
        return sum(
            trial.suggest_int(f"width{i}", 0, 1) for i in range(trial.suggest_int("n", 1, 3))
        )

    assert n_distinct(run(sampler, objective, 14).trials) == 14


def test_a_model_may_leave_out_another_branchs_parameters():
    def objective(trial):
        return trial.suggest_int(trial.suggest_categorical("kind", ["a", "b"]), 0, 9)

    model = Script({"kind": "b", "a": 1}, {"kind": "a", "a": 1}, {"kind": "b", "a": None, "b": 0})
    study = run(LLMGreedySampler(model=model, on_error="raise"), objective, 4)
    assert params(study)[2:] == [{"kind": "a", "a": 1}, {"kind": "b", "b": 0}]


def test_the_search_follows_a_widened_range_and_a_new_parameter(sampler):
    study = run(sampler, lambda trial: (trial.suggest_int("x", 0, 3) - 15) ** 2 + 25, 4)
    study.optimize(
        lambda t: (t.suggest_int("x", 0, 20) - 15) ** 2 + (t.suggest_int("y", 0, 10) - 9) ** 2, 40
    )
    assert study.best_value <= 1


def test_a_range_may_depend_on_another_parameter(sampler):
    def objective(trial):
        return -trial.suggest_float("part", 0, trial.suggest_float("whole", 1, 10))

    assert run(sampler, objective, 40).best_value < -9


def test_a_dependent_range_is_covered_without_repeats(sampler):
    def objective(trial):
        return trial.suggest_int("frozen", 0, trial.suggest_int("layers", 1, 6) - 1)

    assert n_distinct(run(sampler, objective, 18).trials) == 18


def leaves(trial):
    kind = trial.suggest_categorical("kind", ["tree", "bayes", "lda"])
    return line(trial) if kind == "tree" else math.nan


def test_a_branch_without_parameters_is_tried_once_even_if_pending_or_failed(sampler):
    assert n_distinct(run(sampler, leaves, 12).trials) == 12
    study = optuna.create_study(sampler=sampler)
    for _ in range(8):
        leaves(study.ask())
    assert n_distinct(study.trials) == 8


@pytest.mark.parametrize("n_crashes", [1, 2])
def test_a_trial_that_crashed_between_two_suggestions_rules_nothing_out(sampler, n_crashes):
    def objective(trial):
        trial.suggest_categorical("kind", ["a", "b"])
        if trial.number < n_crashes:
            raise NameError
        return line(trial)

    study = run(sampler, objective, 25, catch=(NameError,))
    assert {p["kind"] for p in params(study) if "x" in p} == {"a", "b"}


def test_several_objectives_approach_the_pareto_front(sampler):
    def objective(trial):
        x, y = square(trial)
        return x + y, x - y

    study = run(sampler, objective, 40, directions=["minimize", "maximize"])
    front = [trial.params["x"] for trial in study.trials if trial.params["y"] < 0.05]
    assert len(front) >= 10  # Random search would have two.
    assert max(front) - min(front) > 0.5


def test_acceptance_is_by_dominance():
    points = [(4, 4), (6, 6), (1, 9), (4, 4.5), (3, 3)]
    model = Script(*({"x": x / 10, "y": y / 10} for x, y in points))
    study = run(LLMGreedySampler(model=model), square, 6, directions=["minimize"] * 2)
    assert column(study, "accepted") == [1, 1, 0, 1, 0, 1]


def test_the_search_finds_the_best_feasible_point(sampler):
    def objective(trial):
        x, y = square(trial)
        trial.set_constraint("size", 0.8 - x)
        return x + y

    assert 0.8 <= run(sampler, objective, 45).best_value < 0.87


@pytest.mark.parametrize("sampler_class", [LLMGreedySampler, LLMAnnealingSampler])
def test_feasible_trials_come_first(sampler_class):
    def objective(trial):
        trial.set_constraint("size", 60 - line(trial))
        return line(trial)

    model = Script(*xs(55, 90, 10, 70))
    assert column(run(sampler_class(model=model), objective, 5), "accepted") == [1, 1, 1, 0, 1]
    assert "3|10 infeasible" in model.prompts[-1]


@pytest.mark.parametrize(
    ("outcome", "shown"),
    [
        (ValueError(), "failed"),
        (math.nan, "failed"),
        (math.inf, "inf"),
        (optuna.TrialPruned(), "pruned"),
    ],
    ids=["error", "nan", "inf", "pruned"],
)
def test_the_model_sees_bad_outcomes_and_the_search_moves_away(sampler, model, outcome, shown):
    def objective(trial):
        x, y = square(trial)
        if x > 0.4 and isinstance(outcome, Exception):
            raise outcome
        return outcome if x > 0.4 else (x - 0.15) ** 2 + (y - 0.7) ** 2

    study = run(sampler, objective, 28, catch=(ValueError,))
    assert any(f"0|{shown}" in prompt for prompt in model.prompts)
    searched = [t for t in study.trials[3:] if t.user_attrs["llm:source"] == "numeric"]
    assert np.mean([t.params["x"] > 0.4 for t in searched]) < 0.33  # Random search gives 0.6.


def test_hyperband_hides_no_history(sampler):
    def objective(trial):
        loss = bowl(trial)
        for step in range(9):
            trial.report(loss + 1 / (step + 1), step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return loss

    pruner = optuna.pruners.HyperbandPruner(1, 9)
    study = run(sampler, objective, 45, pruner=pruner, study_name="hyperband")
    assert study.get_trials(states=[TrialState.PRUNED])
    assert study.best_value < 0.3


def test_trial_0_is_the_centre_of_the_space(sampler):
    def objective(trial):
        trial.suggest_float("a", -2, 4), trial.suggest_float("b", 1e-4, 1, log=True)
        return trial.suggest_int("c", 1, 100, log=True) + trial.suggest_int("d", 0, 8, step=2)

    assert params(run(sampler, objective, 1)) == [
        pytest.approx({"a": 1, "b": 0.01, "c": 10, "d": 4})
    ]


def test_trial_0_is_the_models_if_the_space_is_declared(sampler_class):
    space = {"x": FloatDistribution(0, 100)}
    study = run(sampler_class(model=Script({"x": 7}), search_space=space), line, 1)
    assert (params(study), column(study, "source")) == (xs(7), ["model"])


def test_enqueued_and_added_trials_are_history_like_any_other(sampler, model):
    study = optuna.create_study(sampler=sampler)
    study.enqueue_trial({"x": 12.5})
    study.optimize(line, n_trials=1)
    space = {"x": FloatDistribution(0, 100)}
    study.add_trial(optuna.create_trial(params={"x": 3.25}, distributions=space, value=3.25))
    study.optimize(line, n_trials=3)
    assert column(study, "source")[:2] == ["user", None]
    assert any("|12.5\n" in prompt and "|3.25\n" in prompt for prompt in model.prompts)


def test_the_model_is_told_what_is_fixed():
    model = Script({"y": 0.25})
    study = run(LLMGreedySampler(model=model), lambda t: sum(square(t)), 1)
    study.enqueue_trial({"x": 0.75})
    study.optimize(lambda t: sum(square(t)), n_trials=1)
    assert params(study)[1] == {"x": 0.75, "y": 0.25}
    assert "fixed at 0.75" in model.prompts[0]


def test_partly_fixed_trials_do_not_repeat(sampler):
    study = optuna.create_study(sampler=sampler)
    for _ in range(4):
        study.enqueue_trial({"b": "x"})
    study.optimize(grid, n_trials=4)
    assert n_distinct(study.trials) == 4


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
def test_under_partial_fixed_sampler_the_rest_is_searched(sampler):
    study = run(sampler, grid, 3)
    study.sampler = optuna.samplers.PartialFixedSampler({"b": "zzz"}, sampler)
    n_left = 4 - sum(p["b"] == "zzz" for p in params(study))
    study.optimize(grid, n_trials=n_left)
    assert n_distinct(study.trials) == 3 + n_left


def test_a_study_begun_with_tpe_continues_from_its_best():
    study = run(optuna.samplers.TPESampler(seed=0), line, 15)
    best = study.best_trial.number
    study.sampler = LLMGreedySampler(model=(model := Script()))
    study.optimize(line, n_trials=1)
    assert f"Incumbent: trial {best}," in model.prompts[0]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
def test_optuna_search_cv_shows_its_folds():
    from optuna_integration import OptunaSearchCV
    from sklearn.datasets import load_iris
    from sklearn.tree import DecisionTreeClassifier

    model = Script({"max_depth": 3})
    study = optuna.create_study(sampler=LLMGuidedSampler(model=model), direction="maximize")
    space = {"max_depth": IntDistribution(1, 4)}
    search = OptunaSearchCV(DecisionTreeClassifier(random_state=0), space, study=study, n_trials=4)
    assert search.fit(*load_iris(return_X_y=True)).best_score_ > 0.95
    assert "CV score: " in model.prompts[0]


def test_any_name_and_any_choice(sampler, sqlite):
    names = ["a/b", "{c}", "学习率", 'say "hi"\n', "rationale", "configuration"]
    choices = [None, True, 0.5, "None", "é|{}"]

    def objective(trial):
        drawn = [trial.suggest_categorical(name, choices) for name in names]
        return sum(map(choices.index, drawn))

    study = run(sampler, objective, 6, storage=sqlite)
    assert "fallback" not in column(study, "source")
    assert [t.value for t in study.trials] == [
        sum(map(choices.index, p.values())) for p in params(study)
    ]


@pytest.mark.parametrize(("scale", "shift"), [(1e-300, 0), (1e300, 0), (1, 1e9)])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_any_scale_of_score(sampler, scale, shift):
    assert (run(sampler, lambda t: bowl(t) * scale + shift, 40).best_value - shift) / scale < 0.3


def test_global_random_state_is_untouched(sampler_class):
    before = pickle.dumps((random.getstate(), np.random.get_state()))
    run(sampler_class(model=random_model), bowl, 15)
    assert pickle.dumps((random.getstate(), np.random.get_state())) == before


def test_no_repeats_while_a_configuration_is_left_even_if_the_model_repeats(sampler_class):
    model = Script({"a": 1, "b": "x"}, repeat=True)
    study = run(sampler_class(model=model), grid, 12)
    assert n_distinct(study.trials) == 12
    n_questions = len(model.prompts)
    study.optimize(grid, n_trials=2)
    assert len(model.prompts) == n_questions


@pytest.mark.parametrize("interleaved", [False, True])
def test_no_repeats_among_several_asks_before_the_first_tell(sampler_class, interleaved):
    study = optuna.create_study(
        sampler=sampler_class(model=Script({"a": 1, "b": "x"}, repeat=True))
    )
    trials = [study.ask() for _ in range(6 if interleaved else 12)]
    for trial in trials if interleaved else ():
        trial.suggest_int("a", 0, 3)
    for trial in trials:
        grid(trial)
    assert n_distinct(trials) == len(trials)


def test_resuming_equals_one_run(sampler_class, sqlite):
    def sampler():
        return sampler_class(model=random_model, seed=1)

    run(sampler(), bowl, 7, storage=sqlite, study_name="resumed")
    resumed = run(sampler(), bowl, 7, storage=sqlite, study_name="resumed", load_if_exists=True)
    whole = run(sampler(), bowl, 14)
    assert params(resumed) == params(whole)
    assert [t.user_attrs for t in resumed.trials] == [t.user_attrs for t in whole.trials]

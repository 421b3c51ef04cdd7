import logging
import math

from hypothesis import example
from hypothesis import given
from hypothesis import strategies as st
import optuna
from optuna.distributions import FloatDistribution as Float
from optuna.distributions import IntDistribution as Int
from optuna.samplers import RandomSampler
from optuna.trial import create_trial
import pytest

from optuna_llm import Budget
from optuna_llm import LLMGuidedSampler
from optuna_llm.study.effects import estimate_effects
from optuna_llm.study.history import observe
from optuna_llm.study.narrow_ranges import find_narrow_ranges
from tests.fakes import random_model
from tests.fakes import run


def search(seed=0):
    return LLMGuidedSampler(model=random_model, budget=Budget(calls=0), seed=seed)


def suggestions(study):
    return [narrow.suggestion for narrow in find_narrow_ranges(observe(study))]


def slope(distribution, direction):
    """A study whose result is the place of x in its range."""
    study = optuna.create_study(sampler=RandomSampler(seed=0), direction=direction)
    for _ in range(80):
        trial = study.ask({"x": distribution, "idle": Float(2, 3)})
        study.tell(trial, math.log(trial.params["x"]) if distribution.log else trial.params["x"])
    return study


@pytest.mark.parametrize(
    ("distribution", "direction", "expected"),
    [
        (Float(1e-4, 1e-2, log=True), "minimize", "float('x', 1e-05, 0.01, log=True)"),
        (Float(1e-4, 1e-2, log=True), "maximize", "float('x', 0.0001, 0.1, log=True)"),
        (Float(1e-4, 0.3, log=True), "maximize", "float('x', 0.0001, 1.0, log=True)"),
        (Float(0.5, 0.99), "maximize", "float('x', 0.5, 0.999)"),
        (Float(0.1, 0.5), "minimize", "float('x', 0.01, 0.5)"),
        (Float(0.3, 0.8, step=0.1), "minimize", "float('x', 0.1, 0.8, step=0.1)"),
        (Float(0.3, 0.8, step=0.1), "maximize", "float('x', 0.3, 0.9, step=0.1)"),
        (Float(-5, -2), "minimize", "float('x', -8.0, -2.0)"),
        (Float(-5, -2), "maximize", "float('x', -5.0, -0.2)"),
        (Float(1000, 1000.25), "maximize", "float('x', 1000.0, 1000.5)"),
        (Int(4, 10), "minimize", "int('x', 2, 10)"),
        (Int(50, 200, step=50), "maximize", "int('x', 50, 350, step=50)"),
        (Int(16, 128, log=True), "maximize", "int('x', 16, 512, log=True)"),
    ],
)
def test_a_pressed_bound_gets_a_wider_range(distribution, direction, expected):
    assert suggestions(slope(distribution, direction)) == [f"trial.suggest_{expected}"]


@pytest.mark.parametrize(
    ("distribution", "direction"),
    [
        (Float(0.5, 1), "maximize"),
        (Float(0.9, 0.9999), "maximize"),
        (Float(0, 5), "minimize"),
        (Float(1, 5), "minimize"),
        (Float(-5, 0), "maximize"),
        (Int(1, 8), "minimize"),
        (Int(2, 20), "minimize"),
        (Int(0, 1), "maximize"),
        (Int(32, 128, step=32), "minimize"),
    ],
)
def test_a_natural_limit_is_left_alone(distribution, direction):
    assert suggestions(slope(distribution, direction)) == []


def beyond(trial, high=20):
    """The optimum of x is out of range and that of y is near a bound. The rest do nothing."""
    x, y = trial.suggest_float("x", 10, high), trial.suggest_float("y", 10, 20)
    for name in "abc":
        trial.suggest_float(name, 10, 20)
    return (x - 26) ** 2 / 3 + (y - 11.5) ** 2


@pytest.mark.parametrize("seed", range(3))
def test_the_search_resting_at_a_bound_is_not_enough(seed):
    study = run(search(seed), beyond, 30)
    assert suggestions(study) == ["trial.suggest_float('x', 10.0, 30.0)"]
    assert set(list(estimate_effects(observe(study)))[:2]) == {"x", "y"}


def test_a_range_that_has_been_widened_is_no_longer_named():
    study = run(search(), beyond, 25)
    study.optimize(lambda trial: beyond(trial, high=21), n_trials=1)
    study.optimize(lambda trial: beyond(trial, high=30), n_trials=1)
    assert suggestions(study) == []


def test_a_bound_that_follows_another_parameter_is_left_alone():
    def objective(trial):
        total = trial.suggest_float("total", 10, 20)
        return 10 * abs(total - 15) - 50 * trial.suggest_float("part", 2, total) / total

    assert suggestions(run(RandomSampler(seed=0), objective, 100)) == []


def test_a_branch_gets_the_credit_and_its_idle_parameter_none():
    def objective(trial):
        if trial.suggest_categorical("kind", ["a", None]) is None:
            trial.suggest_float("idle", 2, 3)
            return 5 + trial.suggest_float("x", 2, 3)
        return trial.suggest_float("x", 2, 3)

    effects = estimate_effects(observe(run(RandomSampler(seed=0), objective, 30)))
    assert list(effects) == ["kind", "x", "idle"]
    assert effects["idle"].share < 0.01


def test_a_trial_that_blew_up_changes_no_effect():
    def objective(trial):
        return beyond(trial) + 1e9 * (trial.number == 5)

    study = run(RandomSampler(seed=0), objective, 60)
    effects = estimate_effects(observe(study))
    assert set(list(effects)[:2]) == {"x", "y"}
    assert sum(effects[name].share for name in "abc") < 0.05


@pytest.mark.parametrize("values", [[1.0], [-1e308, 1e308, 0], [math.inf, 1, 2], [0, 0, 0, 0, 1]])
def test_results_that_no_parameter_explains_name_none(values):
    def objective(trial):
        trial.suggest_float("x", 2, 3)
        return values[trial.number % len(values)]

    assert estimate_effects(observe(run(RandomSampler(seed=0), objective, 30))) == {}


def test_the_log_says_it_once_even_when_the_study_is_resumed(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("optuna"), "handlers", [caplog.handler])
    storage = optuna.storages.InMemoryStorage()
    with caplog.at_level(logging.WARNING, logger="optuna"):
        for _ in range(2):
            run(search(), beyond, 30, storage=storage, study_name="s", load_if_exists=True)
    assert caplog.messages == [
        "The best trials have 'x' near its upper bound, 20.0, and results still improve "
        "toward it. Try trial.suggest_float('x', 10.0, 30.0)."
    ]


@st.composite
def ranges(draw):
    if draw(st.booleans()):
        low, step = draw(st.integers(-(10**12), 10**12)), draw(st.integers(1, 1000))
        log = low > 0 and step == 1 and draw(st.booleans())
        return Int(low, low + step * draw(st.integers(1, 1000)), step=step, log=log)
    if draw(st.booleans()):
        low, n_steps = draw(st.integers(-1000, 1000)), draw(st.integers(1, 100))
        return Float(low / 100, (low + 5 * n_steps) / 100, step=0.05)
    finite = st.floats(allow_nan=False, allow_infinity=False)
    low, high = sorted(draw(st.lists(finite, min_size=2, max_size=2, unique=True)))
    return Float(low, high, log=low > 0 and draw(st.booleans()))


@given(ranges(), st.sampled_from(["low", "high"]))
@example(Float(0.35, 0.65, step=0.05), "low")
@pytest.mark.filterwarnings("error")
def test_any_range_is_left_alone_or_widened_to_one_that_holds_it(distribution, side):
    """This runs as a trial ends, where an error would stop the study."""
    study = optuna.create_study(direction="minimize" if side == "low" else "maximize")
    for number in range(20):
        params = {"x": distribution.high if number % 2 else distribution.low}
        study.add_trial(
            create_trial(params=params, distributions={"x": distribution}, value=number % 2)
        )
    for narrow in find_narrow_ranges(observe(study)):
        assert narrow.side == side
        assert -math.inf < narrow.wider.low <= distribution.low
        assert distribution.high <= narrow.wider.high < math.inf


def test_added_trials_may_have_another_kind_of_distribution():
    study = optuna.create_study(sampler=RandomSampler(seed=0))
    old = {"x": optuna.distributions.CategoricalDistribution(["auto"])}
    study.add_trial(create_trial(params={"x": "auto"}, distributions=old, value=9))
    study.optimize(lambda trial: trial.suggest_int("x", 4, 10), n_trials=40)
    assert suggestions(study) == ["trial.suggest_int('x', 2, 10)"]

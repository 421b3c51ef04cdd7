"""What befalls ordinary studies must not lead the numeric search astray."""

import math
import random
from statistics import median

import optuna
import pytest

from optuna_llm import LLMGuidedSampler
from tests.fakes import n_distinct
from tests.fakes import run

pytestmark = pytest.mark.filterwarnings("ignore:The value nan")


def cube(trial):
    return sum(
        (trial.suggest_float(f"p{i}", 0, 1) - c) ** 2 for i, c in enumerate((0.2, 0.7, 0.85))
    )


def studies(objective, n_trials, **options):
    """The objective gets a trial and a generator of its study's own."""
    for seed in range(3):
        rng, sampler = random.Random(seed), LLMGuidedSampler(model="none", seed=seed)
        yield run(sampler, lambda trial, rng=rng: objective(trial, rng), n_trials, **options)


def typical_best(objective, n_trials):
    return median(study.best_value for study in studies(objective, n_trials))


@pytest.mark.parametrize(
    "fails",
    [lambda trial, rng: rng.random() < 0.3, lambda trial, rng: 10 <= trial.number < 22],
    ids=["at random", "in an outage"],
)
def test_failures_that_have_other_causes_only_cost_their_own_trials(fails):
    def objective(trial, rng):
        return cube(trial) * (math.nan if fails(trial, rng) else 1)

    assert typical_best(objective, 40) < 0.002  # Random search has about 0.03.


def test_a_trial_pruned_between_suggestions_shows_what_to_avoid_and_no_branch():
    def objective(trial, rng):
        if trial.suggest_int("short", 1, 20) >= trial.suggest_int("long", 1, 20):
            raise optuna.TrialPruned
        return cube(trial)

    for study in studies(objective, 36):
        assert sum(trial.value is None for trial in study.trials) < 12  # Random search has 19.
        assert study.best_value < 0.02


def test_a_trial_pruned_before_its_constraint_is_not_taken_for_feasible():
    def objective(trial, rng):
        trial.report(value := cube(trial), 0)
        if trial.params["p2"] < 0.45:
            raise optuna.TrialPruned
        trial.set_constraint("memory", 0.85 - trial.params["p0"])
        return value

    assert typical_best(objective, 30) < 0.45  # The best feasible value is 0.4225.


def test_a_continuous_value_comes_close_to_a_good_bound_but_never_lands_on_it():
    def objective(trial, rng):
        whole = trial.suggest_float("whole", 0, 1)
        return -trial.suggest_float("part", 0, whole) + trial.suggest_float("rest", 0, 1)

    for study in studies(objective, 35):
        assert study.best_value < -0.9
        assert n_distinct(study.trials) == 35
        for trial in study.trials:
            ranges = trial.distributions
            assert all(ranges[n].low < v < ranges[n].high for n, v in trial.params.items())


def test_the_search_follows_a_range_that_moves_away_from_the_best_trial():
    def objective(trial, rng):
        x = trial.suggest_float("x", *((0, 1) if trial.number < 15 else (2, 3)))
        return cube(trial) + (x if x < 2 else 1 + 4 * (x - 2.7) ** 2)

    later = [min(trial.value for trial in study.trials[15:]) for study in studies(objective, 40)]
    assert median(later) < 1.03


def test_once_a_noisy_grid_is_tried_the_repeats_go_to_the_contenders():
    def objective(trial, rng):
        return abs(trial.suggest_int("a", 0, 3) - 1) + trial.suggest_int("b", 0, 2) + rng.random()

    for study in studies(objective, 30):
        assert sum(trial.params == {"a": 1, "b": 0} for trial in study.trials[12:]) > 9


def test_an_integer_too_large_for_a_float_stays_in_range():
    for study in studies(lambda trial, rng: -trial.suggest_int("n", 0, 2**63 - 1) / 1e18, 20):
        assert 0.95 * 2**63 < study.best_params["n"] < 2**63


def test_a_choice_starts_at_its_first_value():
    sampler = LLMGuidedSampler(model="none")
    study = run(sampler, lambda t: len(t.suggest_categorical("kernel", ["rbf", "poly", "x"])), 1)
    assert study.best_params == {"kernel": "rbf"}

"""The numeric search must cover a Pareto front, and not crowd one end of it."""

from optuna.samplers import RandomSampler
import pytest

from optuna_llm import Budget
from optuna_llm import LLMGuidedSampler
from tests.fakes import Script
from tests.fakes import run

pytestmark = pytest.mark.filterwarnings("ignore::optuna_llm.OptunaLLMWarning")


def error_and_size(trial):
    size = trial.suggest_float("size", 1, 10_000, log=True)
    rate = trial.suggest_float("rate", 0, 1)
    trial.set_constraint("size", size - 1000)
    has_diverged = rate > 0.9
    return 50 if has_diverged else size**-0.3 + (rate - 0.5) ** 2, size


def test_cheap_trials_do_not_draw_the_search_away_from_accurate_ones():
    sizes = []
    for seed in range(3):
        sampler = LLMGuidedSampler(model=Script(), budget=Budget(calls=0), seed=seed)
        study = run(sampler, error_and_size, 40, directions=["minimize"] * 2)
        sizes += [trial.params["size"] for trial in study.trials[15:]]
    assert sum(50 < size <= 1000 for size in sizes) > len(sizes) / 2  # Random search has a third.


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_feasible_front_that_is_worse_than_most_trials_is_still_pushed_forward():
    def objective(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        trial.set_constraint("floor", 0.9 - y)
        return x + 9 * y, 1 - x + 9 * y

    study = run(RandomSampler(0), objective, 40, directions=["minimize"] * 2)
    study.sampler = LLMGuidedSampler(model="none", seed=0)
    study.optimize(objective, n_trials=12)
    assert sum(0.9 <= trial.params["y"] < 0.93 for trial in study.trials[40:]) >= 4

"""The rules of the first paper's samplers."""

import math
import re
from threading import Barrier

import optuna
from optuna.distributions import FloatDistribution
import pytest

from optuna_llm import LLMAnnealingSampler
from optuna_llm import LLMGreedySampler
from optuna_llm import OPROLiteSampler
from optuna_llm import OptunaLLMWarning
from tests.fakes import Script
from tests.fakes import column
from tests.fakes import line
from tests.fakes import run
from tests.fakes import xs


def incumbents(model):
    return [int(re.search(r"Incumbent: trial (\d+)", prompt)[1]) for prompt in model.prompts]


def plane(trial):
    return line(trial) + trial.suggest_float("y", 0, 100)


@pytest.mark.parametrize(("direction", "sign"), [("minimize", 1), ("maximize", -1)])
def test_greedy_accepts_only_a_strict_gain(direction, sign):
    model = Script(*xs(40, 60, 40.5, 30, 35))
    study = run(
        LLMGreedySampler(model=model), lambda t: sign * int(line(t)), 6, direction=direction
    )
    assert column(study, "accepted") == [1, 1, 0, 0, 1, 0]
    assert incumbents(model) == [0, 1, 1, 1, 4]
    assert f"2|{sign * 60} (rejected)|60" in model.prompts[-1]


def test_greedy_hands_over_after_two_skipped_rounds_in_a_row():
    model = Script(*xs(61, 62, 63, 64, 65, 40, 71, 72, 73, 74, 75, 76))
    study = run(LLMGreedySampler(model=model, seed=0), line, 20)
    assert column(study, "source") == ["numeric", *["model"] * 12, *["numeric"] * 7]
    assert len(model.prompts) == 12
    assert study.best_value < 5


@pytest.mark.parametrize(
    ("sampler_class", "options", "n_trials"),
    [
        (LLMGreedySampler, {}, 7),
        (LLMAnnealingSampler, {"initial_temperature": 1e-9}, 7),
        (LLMAnnealingSampler, {"initial_temperature": 1e9}, 11),
        (LLMAnnealingSampler, {"initial_temperature": 1e9, "n_rounds": 4}, 5),
        (OPROLiteSampler, {}, 11),
    ],
)
def test_stop_ends_the_study_where_the_papers_run_ends(sampler_class, options, n_trials):
    model = Script(*xs(*range(60, 90)))
    study = run(sampler_class(model=model, on_plateau="stop", seed=0, **options), line, 30)
    assert len(study.trials) == n_trials


def test_stop_is_harmless_under_ask_and_tell():
    study = optuna.create_study(
        sampler=OPROLiteSampler(model=Script(), n_rounds=1, on_plateau="stop")
    )
    for _ in range(3):
        study.tell(trial := study.ask(), line(trial))
    assert column(study, "source") == ["numeric", "model", "numeric"]


@pytest.mark.parametrize("advisor", [None, Script({"x": 60}, repeat=True)])
def test_an_outage_uses_up_no_attempts(advisor):
    model = Script(ConnectionError(), repeat=True)
    with pytest.warns(OptunaLLMWarning):
        study = run(
            LLMGreedySampler(model=model, advisor=advisor, on_plateau="stop"),
            lambda t: 0 * line(t),
            35,
        )
    assert len(study.trials) == 35


def test_annealing_cools_by_round_and_moves_to_an_accepted_regression():
    model = Script(*xs(60, 70, 80))
    study = run(LLMAnnealingSampler(model=model, initial_temperature=1e6, seed=0), line, 4)
    assert column(study, "temperature")[1:] == pytest.approx([1e6, 7e5, 4.9e5])
    assert incumbents(model) == [0, 1, 2]


def test_annealing_keeps_its_temperature_within_a_round():
    model = Script(*xs(60, 70, 80, 90))
    sampler = LLMAnnealingSampler(model=model, initial_temperature=0.01, cooling_rate=0.5, seed=0)
    assert column(run(sampler, line, 5), "temperature") == [None, 0.01, 0.01, 0.01, 0.005]


@pytest.mark.parametrize(
    ("scale", "temperature", "probability"),
    [(1, 10, math.exp(-1)), (1e-9, None, 0.85), (1e9, None, 0.85)],
)
def test_annealing_accepts_with_boltzmanns_probability(scale, temperature, probability):
    def accepts(seed):
        sampler = LLMAnnealingSampler(
            model=Script({"x": 60}), initial_temperature=temperature, seed=seed
        )
        return column(run(sampler, lambda t: scale * line(t), 2), "accepted")[1]

    assert sum(map(accepts, range(200))) / 200 == pytest.approx(probability, abs=0.08)


def test_opro_sees_the_ten_best_and_no_diagnostics():
    def objective(trial):
        trial.set_user_attr("remark", "underfits")
        return line(trial)

    model = Script(*xs(*range(60, 75)))
    run(OPROLiteSampler(model=model, n_rounds=15), objective, 16)
    shown = re.findall(r"^\d+\|(\d+)\|", model.prompts[-1], re.MULTILINE)
    assert list(map(int, shown)) == [*range(68, 59, -1), 50]
    assert "underfits" not in model.prompts[-1]


def test_investigators_share_an_incumbent_and_the_best_is_the_next():
    model = Script(*xs(40, 20, 30, 60, 61, 62, 63, 64, 65))
    sampler = LLMGreedySampler(model=model, directives=["deep", "wide", "slow"], on_plateau="stop")
    study = run(sampler, line, 20)
    assert incumbents(model) == [0] * 3 + [2] * 6
    directives = [re.search("directive\n(.*)", prompt)[1] for prompt in model.prompts]
    assert directives == ["deep", "wide", "slow"] * 3
    assert len(study.trials) == 10


def test_investigators_run_side_by_side():
    script, all_asking = Script(), Barrier(3, timeout=60)

    def model(prompt, schema):
        all_asking.wait()
        return script(prompt, schema)

    study = run(
        LLMGreedySampler(model=model, directives=["a", "b", "c"], on_error="raise"), line, 1
    )
    study.optimize(line, n_trials=3, n_jobs=3)
    assert sorted(re.search("directive\n(.*)", p)[1] for p in script.prompts) == ["a", "b", "c"]


def test_the_advisor_speaks_once_a_round_and_must_be_heeded():
    advisor = Script({"x": 50, "y": 7}, {"x": 3, "y": 7})
    ignoring, worse, better = {"x": 1, "y": 1}, {"x": 99, "y": 7}, {"x": 9, "y": 7}
    model = Script(ignoring, worse, better, {"x": 3, "y": 2})
    study = run(LLMGreedySampler(model=model, advisor=advisor), plane, 4)
    assert [trial.value for trial in study.trials] == [100, 106, 16, 5]
    assert len(advisor.prompts) == 2
    assert "adopts none of the advisor's changes" in model.prompts[1]


def test_the_models_trial_0_is_the_seed_and_not_a_round():
    space = {"x": FloatDistribution(0, 100)}
    study = run(OPROLiteSampler(model=Script(), search_space=space, on_plateau="stop"), line, 20)
    assert column(study, "source") == ["model"] * 11

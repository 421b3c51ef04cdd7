"""The rules of the second paper's sampler."""

import optuna
import pytest

from optuna_llm import LLMAcquisitionSampler
from tests.fakes import Script
from tests.fakes import bowl
from tests.fakes import column
from tests.fakes import line
from tests.fakes import run
from tests.fakes import xs

CRITERIA = ["exploitation", "informativeness", "diversity", "representativeness"]


def test_two_agents_follow_three_startup_trials():
    model = Script(weights=dict(zip(CRITERIA, [4, 2, "1", 1], strict=True)))
    study = run(LLMAcquisitionSampler(model=model, numeric_candidates=False, seed=0), bowl, 5)
    assert column(study, "source") == ["numeric"] * 3 + ["model"] * 2
    assert [list(s["properties"])[1] for s in model.schemas] == ["weights", "configurations"] * 2
    assert "Trials since the last gain" in model.prompts[0]
    assert "exploitation, weight 0.50" in model.prompts[1]
    assert [column(study, f"weight:{c}")[-1] for c in CRITERIA] == [0.5, 0.25, 0.125, 0.125]


@pytest.mark.parametrize(
    ("criterion", "candidates", "winner"),
    [
        ("exploitation", (95, 45, 1), 1),
        ("informativeness", (1, 100, 65), 65),
        ("diversity", (65, 100, 1), 100),
        ("representativeness", (100, 65, 21), 21),
    ],
)
def test_the_best_weighted_candidate_runs(criterion, candidates, winner):
    model = Script(xs(*candidates), weights={c: int(c == criterion) for c in CRITERIA})
    study = optuna.create_study(
        sampler=LLMAcquisitionSampler(model=model, numeric_candidates=False)
    )
    for x in (2, 10, 20, 25, 30, 99):
        study.enqueue_trial({"x": x})
    study.optimize(line, n_trials=7)
    assert study.trials[-1].params == {"x": winner}


def test_a_single_agent_gives_weights_and_candidates_in_one_call():
    model = Script()
    pair = ["exploitation", "diversity"]
    study = run(LLMAcquisitionSampler(model=model, single_agent=True, criteria=pair), bowl, 4)
    (schema,) = model.schemas
    assert schema["required"] == ["rationale", "weights", "configurations"]
    assert sum(column(study, f"weight:{c}")[-1] for c in pair) == pytest.approx(1)
    assert "informativeness" not in model.prompts[0]


def test_numeric_candidates_refine_where_the_model_cannot():
    def best(numeric_candidates):
        model = Script(weights=dict(zip(CRITERIA, [7, 1, 1, 1], strict=True)))
        sampler = LLMAcquisitionSampler(model=model, numeric_candidates=numeric_candidates, seed=0)
        return run(sampler, bowl, 30).best_value

    assert best(True) < 0.05 < best(False)


def test_useless_weights_get_a_second_try():
    model = Script('{"weights": {"exploitation": 0, "diversity": 0}}')
    run(LLMAcquisitionSampler(model=model, criteria=["exploitation", "diversity"]), bowl, 4)
    assert "sum to 1. Try again" in model.prompts[1]

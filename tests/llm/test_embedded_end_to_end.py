"""All five samplers on a real, small model."""

from sklearn.datasets import load_wine
from sklearn.model_selection import cross_validate
from sklearn.tree import DecisionTreeClassifier

from optuna_llm import get_calls
from optuna_llm import report_cv
from tests.fakes import column
from tests.fakes import n_distinct
from tests.fakes import run


def objective(trial):
    tree = DecisionTreeClassifier(
        max_depth=trial.suggest_int("max_depth", 1, 20),
        ccp_alpha=trial.suggest_float("ccp_alpha", 1e-5, 1, log=True),
        criterion=trial.suggest_categorical("criterion", ["gini", "entropy"]),
        random_state=0,
    )
    report_cv(trial, folds := cross_validate(tree, *load_wine(return_X_y=True), cv=3))
    return folds["test_score"].mean()


def test_a_study_runs_on_a_real_model(sampler_class, monkeypatch):
    monkeypatch.setenv("OPTUNA_LLM_MODEL", "local:HuggingFaceTB/SmolLM2-135M-Instruct")
    sampler = sampler_class(task="A decision tree", on_error="raise", seed=0)
    study = run(sampler, objective, 6, direction="maximize")
    assert n_distinct(study.trials) == 6
    assert "max_depth" in [call for trial in study.trials for call in get_calls(trial)][-1].prompt
    assert 0.0 in column(study, "cost_usd")

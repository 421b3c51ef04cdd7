"""What reaches the model, and what never does."""

import math
import re
import traceback
import warnings

import numpy as np
import optuna
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import cross_validate
from sklearn.tree import DecisionTreeClassifier

from optuna_llm import LLMGreedySampler
from optuna_llm import OptunaLLMWarning
from optuna_llm import report_cv
from optuna_llm.prompts.diagnostics import Diagnostics
from optuna_llm.study.observation import Observation
from tests.fakes import Script
from tests.fakes import line
from tests.fakes import run

SECRET = 0.987654
KEY = "sk-proj-987654abcdefABCDEF"
WITHHELD_NAMES = """
    test_acc testAcc TESTAUC acc/test testset-f1 final.Test acctest tst_loss te_acc test_score
    holdout hold_out_auc HeldOut held-out out_of_sample_r2 \uff54\uff45\uff53\uff54
    mean_test_accuracy holdout_mean_test_score latest_test_loss
    password apiKey DB_PASSWD client-secret
"""


def prompt_for(attrs, n_trials=2, **options):
    def objective(trial):
        for name, value in attrs.items():
            trial.set_user_attr(name, value)
        return line(trial)

    model = Script()
    run(LLMGreedySampler(model=model, **options), objective, n_trials)
    return model.prompts[-1]


@pytest.mark.parametrize(
    "attrs",
    [
        *({name: SECRET} for name in WITHHELD_NAMES.split()),
        {"runs": [{"metrics": {"Test": {"auc": SECRET}}}]},
        {"runs": [{"split": "test", "auc": SECRET}]},
        {"scores": [("test", SECRET)]},
        {"table": {"split": ["train", "test"], "auc": [0.5, SECRET]}},
        {"log": f"epoch 3\nTest results:\n  auc {SECRET}"},
        {"log": ["Test results, after the last of all the epochs:", f"auc {SECRET}"]},
        {"json": f'{{"test_auc": {SECRET}}}'},
        {"curves": {"test": np.array([SECRET])}},
        {"hf_token": "987654abc"},
        {"config": {"wandb": {"key": "987654abc"}}},
        {"error": f"401 for {KEY}"},
        {"error": "Authorization: Bearer 987654.abc"},
        {"url": "postgresql://me:987654@db/x"},
        {"url": "https://x.org/a?token=ab987654cd"},
        {"command": "train --password=987654"},
        {"command": "train --api-key ab987654"},
        {KEY: 1},
        {"error": "cannot reach postgresql://me:Xy7/987654@db/x"},
        {"error": "cannot reach postgresql://me:P@987654@db/x"},
        {"error": "Authorization: Basic abc987654"},
        {"frame": {"split": {0: "val", 1: "test"}, "auc": {0: 0.5, 1: SECRET}}},
        {"result": {"auc": SECRET, "meta": {"split": "test"}}},
        {"json": f'{{\n"auc": {SECRET},\n"split": "test"\n}}'},
        {"TeSt_acc": SECRET},
    ],
    ids=str,
)
def test_test_metrics_and_credentials_are_withheld(attrs):
    with pytest.warns(OptunaLLMWarning, match="Kept from the model") as caught:
        prompt = prompt_for({**attrs, "val_loss": 0.125})
    assert not re.search(r"987654|0\.9[89]", prompt + str(caught[0].message))
    assert "val_loss: 0.125" in prompt


@pytest.mark.parametrize(
    "name",
    [
        "split0_test_score",
        "cv/mean_test_score",
        "latest_loss",
        "token_accuracy",
        "n_tokens",
        "state",
    ],
)
@pytest.mark.filterwarnings("error")
def test_look_alikes_are_shown(name):
    assert f"{name}: {SECRET}" in prompt_for({name: SECRET})


@pytest.mark.filterwarnings("error")
def test_ordinary_words_are_not_taken_for_secrets():
    task = "A basic ResNet-18, then Qwen2ForSequenceClassification; key: customer_id"
    names = ["hf_eval_loss", "loss_per_token", "pass_rate", "updateSteps", "bestEstimator"]
    texts = {"error": "Missing key: classifier.weight", "misrouted": ["reset_password -> login"]}
    prompt = prompt_for({name: [1, 2] for name in names} | texts, task=task)
    assert all(text in prompt for text in [task, *names, texts["error"], "reset_password"])


def test_naming_attrs_does_not_let_a_test_constraint_through():
    def objective(trial):
        trial.set_constraint("test_error", -SECRET)
        return line(trial)

    with pytest.warns(OptunaLLMWarning, match="test_error"):
        run(LLMGreedySampler(model=(model := Script()), diagnostics=["val_*"]), objective, 2)
    assert "0.98" not in model.prompts[0]


def test_the_end_of_a_long_log_or_curve_is_kept():
    attrs = {
        "log": "step\n" * 9000 + "out of memory",
        "curve": [[i, 0.5] for i in range(300)],
        0: 1,
    }
    assert "out of memory" in (prompt := prompt_for(attrs))
    assert "[299, 0.5]" in prompt


def test_a_key_from_the_environment_is_withheld_whatever_it_looks_like(monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "open-sesame")
    with pytest.warns(OptunaLLMWarning):
        assert "sesame" not in prompt_for({"log": "sent open-sesame"}, task="Use open-sesame.")


def test_the_user_is_told_once_which_attrs_were_withheld():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        prompt_for({"test_acc": 1, "eval": {"holdout": 2}}, n_trials=5)
    (warning,) = caught
    assert "eval.holdout, test_acc" in str(warning.message)


def test_the_user_can_choose_otherwise():
    attrs = {"test_time": 12, "other": 34}
    assert "test_time: 12" in (chosen := prompt_for(attrs, diagnostics=["test_*"]))
    assert "other" not in chosen
    assert "Diagnostics" not in prompt_for(attrs, diagnostics=False)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("scoring", "name"), [(None, "score"), (["accuracy"], "accuracy")])
def test_report_cv_shows_scikit_learns_folds(scoring, name, sqlite):
    X, y = load_iris(return_X_y=True)
    tree = DecisionTreeClassifier(max_depth=1)
    folds = cross_validate(
        tree, X, y, scoring=scoring, return_train_score=True, return_estimator=True
    )
    model = Script()
    run(LLMGreedySampler(model=model), lambda t: report_cv(t, folds) or line(t), 2, storage=sqlite)
    assert f"CV {name}: train 0.667, validation 0.667 ± 0\n" in model.prompts[0]
    assert "split" not in model.prompts[0]
    stored = optuna.load_study(study_name=None, storage=sqlite).trials[0].user_attrs
    assert stored[f"split4_test_{name}"] == pytest.approx(2 / 3)


def test_curves_and_the_error_of_a_failed_trial_reach_the_model():
    def objective(trial):
        line(trial)
        for step in range(1000):
            trial.report(1000 - step, step)
        try:
            raise MemoryError("out of memory at batch 512")
        except MemoryError:
            trial.set_user_attr("error", traceback.format_exc())
            raise

    model = Script()
    run(LLMGreedySampler(model=model), objective, 2, catch=(MemoryError,))
    assert "0|failed (rejected)|50" in model.prompts[0]
    assert "out of memory at batch 512" in model.prompts[0]
    assert "reported to step 999: 1000 750 500 250 1\n" in model.prompts[0]


@pytest.mark.filterwarnings("ignore::optuna_llm.OptunaLLMWarning")
def test_a_prompt_is_bounded_for_any_history_and_diagnostics(sampler_class):
    rng = np.random.default_rng(0)
    loop = {
        "text": "word " * 10**4,
        "curve": rng.random(10**5),
        "wide": dict.fromkeys(range(999), 1.5),
    }
    loop["loop"] = loop

    def objective(trial):
        if trial.number >= 290:
            trial.set_user_attr("everything", loop)
        return sum(trial.suggest_float(f"parameter_{i}", 1e-6, 1, log=True) for i in range(30))

    study = run(optuna.samplers.RandomSampler(0), objective, 300)
    study.sampler = sampler_class(model=(model := Script()))
    study.optimize(objective, n_trials=2)
    assert max(map(len, model.prompts)) < 6500  # about 4,000 tokens


def test_preview_is_the_next_prompt_and_sends_nothing(sampler_class):
    model = Script()
    study = run(optuna.samplers.RandomSampler(0), line, 4)
    study.sampler = sampler_class(model=model)
    preview = study.sampler.preview(study)
    assert (model.prompts, len(study.trials)) == ([], 4)
    study.optimize(line, n_trials=1)
    assert model.prompts[0] == preview


def brief_of(objective, limit=200, shown=True):
    study = run(LLMGreedySampler(model=Script()), objective, 1, catch=(RuntimeError,))
    return Diagnostics(shown).brief(Observation.of(study, study.trials[0]), limit)


@pytest.mark.parametrize(
    ("curve", "expected"),
    [
        ([1 / (i + 1) for i in range(101)], "1 0.038 0.02 0.013 0.0099 (101 steps)"),
        (
            [0.3 + (i - 30) ** 2 / 1e4 for i in range(81)],
            "0.39 0.31 0.31 0.39 0.55 (81 steps, min 0.3 at 30)",
        ),
        ([0.5, 0.8, 0.9, 0.85], "0.5 0.8 0.9 0.85 (max 0.9 at 2)"),
        ([0.9912, 0.9934, 0.9951, 0.9987], "0.991 0.993 0.995 0.999"),
        ([2.0, 1.0, 9.0, math.inf, math.nan], "2 1 9 inf nan (min 1 at 1)"),
        ([math.nan] * 3, "nan nan nan"),
        ([1234.5], "1200"),
    ],
)
def test_a_brief_gives_a_curves_shape(curve, expected):
    assert brief_of(lambda t: t.set_user_attr("loss", curve) or line(t)) == f"loss: {expected}"


def eventful(trial):
    line(trial)
    trial.set_user_attr("log", "step " * 100)
    trial.set_user_attr("n_leaves", 31)
    report_cv(trial, {"test_score": [0.89, 0.91, 0.93], "train_score": [0.99] * 3})
    for step, value in [(10, 0.7), (20, 0.4), (30, 0.6)]:
        trial.report(value, step)
    raise RuntimeError("out of memory")


def test_a_brief_puts_first_what_matters_most():
    assert brief_of(eventful, 160) == (
        "error: RuntimeError: out of memory; CV score: train 0.99, validation 0.91 ± 0.02; "
        "reported to step 30: 0.7 0.4 0.6 (min 0.4 at 20); n_leaves: 31"
    )
    assert all(len(brief_of(eventful, limit)) <= limit for limit in range(0, 300, 13))


def test_a_brief_shows_only_what_the_user_allows():
    assert brief_of(eventful, shown=False) == ""
    assert brief_of(eventful, shown=["n_*"]).startswith("reported to step 30")
    assert brief_of(eventful, shown=["llm:error"]).startswith("error: RuntimeError")


def test_an_error_about_a_test_set_is_shown_without_its_numbers():
    def objective(trial):
        raise RuntimeError(f"{SECRET} is too low on the test set")

    assert brief_of(objective) == "error: RuntimeError: #.# is too low on the test set"

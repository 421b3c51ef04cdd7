"""Each recipe in docs/frameworks.md runs on the real framework, with a model on loopback."""

from pathlib import Path
import pickle
import re
import runpy
import sys
from types import SimpleNamespace

from optuna.trial import TrialState
import pytest

import optuna_llm
from tests.fakes import column
from tests.fakes import n_distinct
from tests.provider import Provider
from tests.test_docs import PAGES
from tests.test_docs import ROOT
from tests.test_docs import blocks

RECIPES = dict(part.split("\n", 1) for part in PAGES["docs/frameworks.md"].split("\n## "))
HUB = ROOT / "hub" / "samplers" / "optuna_llm"

pytestmark = pytest.mark.filterwarnings("error::optuna_llm.OptunaLLMWarning")


@pytest.fixture(autouse=True)
def provider(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("secrets.randbits", lambda bits: 0)  # The recipes give no seed.
    with Provider() as provider:
        monkeypatch.setenv("OPTUNA_LLM_MODEL", provider.options()["model"])
        monkeypatch.setenv("OPENAI_BASE_URL", provider.url("openai"))
        monkeypatch.setenv("OPENAI_API_KEY", "a-key-for-the-manual")
        yield provider
    assert provider.requests


def follow(title, **given):
    """Write the recipe's files, each named by its first line, and run its program."""
    for text in blocks(RECIPES[title], "yaml"):
        path = Path(re.search(r"# (\S+)", text)[1])
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    (code,) = blocks(RECIPES[title], "python")
    Path("train.py").write_text(code)
    return runpy.run_path(str(Path("train.py").resolve()), given, "__main__")


def test_constraints_func():
    study = follow("Coming from TPE")["study"]
    assert 150 < study.best_params["hidden_size"] <= 400


def test_ask_and_tell():
    study = follow("Ask and tell")["study"]
    assert n_distinct(study.trials) == 6
    assert column(study, "source")[0] == "model"


@pytest.mark.slow
def test_scikit_learn(provider):
    assert follow("scikit-learn")["search"].best_score_ > 0.7
    assert "CV score: train" in provider.requests[0].prompt


@pytest.mark.slow
@pytest.mark.parametrize("library", ["XGBoost", "LightGBM"])
def test_pruning_callbacks(library, provider):
    study = follow(library)["study"]
    assert {trial.state for trial in study.trials} == {TrialState.COMPLETE, TrialState.PRUNED}
    assert re.search(r"train_\w*logloss: .*50 steps", provider.requests[0].prompt)
    assert any("TrialPruned: Trial was pruned at" in str(e) for e in column(study, "error"))


@pytest.mark.slow
def test_transformers(provider):
    from transformers import BertConfig
    from transformers import BertForSequenceClassification
    from transformers import Trainer
    from transformers import TrainingArguments

    tiny = BertConfig(
        vocab_size=4,
        hidden_size=8,
        num_hidden_layers=1,
        num_attention_heads=1,
        intermediate_size=8,
    )
    data = [{"input_ids": [1, 2 + i % 2], "labels": i % 2} for i in range(8)]
    trainer = Trainer(
        model_init=lambda: BertForSequenceClassification(tiny),
        args=TrainingArguments(eval_strategy="epoch", save_strategy="no", report_to="none"),
        train_dataset=data,
        eval_dataset=data,
    )
    best = follow("transformers", trainer=trainer)["best"]
    assert set(best.hyperparameters) == {"learning_rate", "weight_decay"}
    assert "reported to step 3" in provider.requests[0].prompt


@pytest.mark.slow
def test_ray_tune(monkeypatch):
    """Starting a cluster would probe cloud metadata addresses, so a loop stands in for Tuner."""
    losses = {}

    def tuner(train, param_space, tune_config):
        search = tune_config.search_alg
        search.set_search_properties(tune_config.metric, tune_config.mode, param_space)
        for name in map(str, range(tune_config.num_samples)):
            result = train(config := search.suggest(name))
            search.on_trial_result(name, result | {"training_iteration": 1})
            search.on_trial_complete(name, result)
            search = pickle.loads(pickle.dumps(search))  # as at a checkpoint
            losses[config["dropout"]] = result["loss"]
        best = SimpleNamespace(config=min(losses, key=losses.get))
        return SimpleNamespace(fit=lambda: SimpleNamespace(get_best_result=lambda: best))

    monkeypatch.setattr("ray.tune.Tuner", tuner)
    follow("Ray Tune")
    assert len(losses) == 6


@pytest.mark.slow
def test_yaml(provider):
    names = follow("YAML")
    assert column(names["study"], "source") == ["model"]
    assert "number from 1e-05 to 0.1, log scale" in provider.requests[0].prompt


@pytest.mark.slow
def test_hydra(provider, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["train.py", "--multirun"])
    follow("Hydra")
    (results,) = Path().glob("multirun/*/*/optimization_results.yaml")
    assert "dropout" in results.read_text()
    assert "Task: A small image classifier" in provider.requests[0].prompt


@pytest.mark.slow
def test_optunahub(monkeypatch):
    import optunahub
    import yaml

    Path("hub").symlink_to(ROOT / "hub")
    module = follow("OptunaHub")["module"]
    readme = (HUB / "README.md").read_text("utf-8")
    for name in module.__all__:
        assert getattr(module, name) is getattr(optuna_llm, name)
        assert f"`{name}`" in readme
    front = yaml.safe_load(readme.split("---")[1])
    assert list(front) == ["author", "title", "description", "tags", "optuna_versions", "license"]
    assert "sampler" in front["tags"]

    assert (HUB / "example.py").read_text("utf-8") in readme
    monkeypatch.setattr(optunahub, "load_module", {"samplers/optuna_llm": module}.get)
    assert "model" in column(runpy.run_path(str(HUB / "example.py"))["study"], "source")

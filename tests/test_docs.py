"""The manual's whole examples run, here on a small model."""

from pathlib import Path
import re
import runpy

import pytest

from optuna_llm import LLMGreedySampler
from tests.fakes import Script
from tests.fakes import run

ROOT = Path(__file__).parent.parent

pytestmark = pytest.mark.filterwarnings("ignore::optuna_llm.OptunaLLMWarning")


@pytest.fixture(autouse=True)
def _small_model(monkeypatch, tmp_path):
    monkeypatch.setenv("OPTUNA_LLM_MODEL", "local:HuggingFaceTB/SmolLM2-135M-Instruct")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("page", "printed"),
    [
        ("README.md", "'learning_rate': "),
        ("docs/diagnostics.md", "split0_test_score"),
        ("docs/artifacts.md", "text="),
        ("docs/compare.md", "Match tpe"),
    ],
)
def test_a_pages_first_example_runs(page, printed, capsys):
    code = re.search(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)[1]
    Path("example.py").write_text(code, "utf-8")
    runpy.run_path("example.py")
    assert printed in capsys.readouterr().out


@pytest.mark.slow
def test_the_demo_runs(capsys):
    runpy.run_path(str(ROOT / "examples" / "quickstart.py"), run_name="__main__")
    assert "optuna-dashboard" in capsys.readouterr().out


def test_the_artifact_example_scores_a_scripted_router():
    objective = runpy.run_path(str(ROOT / "examples" / "artifact.py"))["objective"]
    model = Script('{"routes": [{"keywords": ["locked"], "team": "login"}], "default": "bugs"}')
    study = run(LLMGreedySampler(model=model), objective, 2, direction="maximize")
    assert [trial.value for trial in study.trials] == [2 / 8, 3 / 8]
    assert "My account is locked (belongs to login)" in model.prompts[0]

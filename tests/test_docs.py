"""The manual's whole examples run, here on a small model."""

from pathlib import Path
import re
import runpy

import pytest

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
@pytest.mark.parametrize(
    ("script", "printed"), [("quickstart.py", "optuna-dashboard"), ("artifact.py", '"routes"')]
)
def test_an_example_script_runs(script, printed, capsys):
    runpy.run_path(str(ROOT / "examples" / script), run_name="__main__")
    assert printed in capsys.readouterr().out

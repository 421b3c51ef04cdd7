import os

from hypothesis import settings
import optuna
import pytest

from benchmarks.postgresql import postgresql_server
from tests.fakes import SAMPLERS

optuna.logging.set_verbosity(optuna.logging.ERROR)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _no_hosted_models(monkeypatch):
    """A developer's own keys and endpoints must not turn a test into a paid call."""
    prefixes = ("OPENAI_", "ANTHROPIC_", "LANGSMITH_", "LANGCHAIN_", "OPTUNA_LLM_MODEL")
    prefixes += ("OPTUNA_LLM_API_KEY",)
    for name in [name for name in os.environ if name.startswith(prefixes)]:
        monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def _skip_what_optuna_4_lacks(monkeypatch):
    def skip(trial, name, value):
        pytest.skip("Optuna 4 has only constraints_func.")

    if not hasattr(optuna.Trial, "set_constraint"):
        monkeypatch.setattr(optuna.Trial, "set_constraint", skip, raising=False)


@pytest.fixture(params=SAMPLERS, ids=lambda cls: cls.__name__)
def sampler_class(request):
    return request.param


@pytest.fixture
def sqlite(tmp_path):
    return f"sqlite:///{tmp_path}/studies.db"


@pytest.fixture(scope="module")
def postgresql():
    with postgresql_server() as url:
        yield url

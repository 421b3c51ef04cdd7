"""What a user waits for besides the trials: the import, the command, and the embedded model."""

from collections.abc import Iterator
import secrets
import subprocess
import sys
import tempfile
import time

import optuna
from optuna.distributions import FloatDistribution
import psutil

from benchmarks.model_costs import NAMES
from benchmarks.overhead.grid import instant_sampler
from benchmarks.overhead.problem import Problem
from benchmarks.overhead.storages import study_with
from optuna_llm import LLMGuidedSampler
from optuna_llm.comparison.catalog import LLM_SAMPLERS
from optuna_llm.llm.local import DEFAULT_MODEL

_N_RUNS = 5
_N_STUDIES, _N_TRIALS = 100, 50


def time_commands() -> Iterator[dict[str, str]]:
    with tempfile.TemporaryDirectory() as folder:
        url = f"sqlite:///{folder}/studies.db"
        _store_studies(url)
        commands = {
            "import optuna": ["-c", "import optuna"],
            "import optuna_llm": ["-c", "import optuna_llm"],
            "optuna-llm --help": ["-m", "optuna_llm", "--help"],
            "optuna-llm report": ["-m", "optuna_llm", "report", url, "-o", f"{folder}/a.html"],
        }
        for label, arguments in commands.items():
            seconds = min(_time_python(arguments) for _ in range(_N_RUNS))
            yield {"Command": label, "Seconds": f"{seconds:.2f}"}


def time_embedded_model() -> Iterator[dict[str, str]]:
    def describe() -> str:  # as no cache has it
        return f"Fine-tuning an image classifier, run {secrets.randbelow(10**6)}"

    first = describe()
    for label, task in [
        ("The first advice, loading included", first),
        ("The same again, from the cache", first),
        ("Advice for another task", describe()),
    ]:
        seconds = _time_advice(task)
        memory = sum(child.memory_info().rss for child in psutil.Process().children())
        yield {"Call": label, "Seconds": f"{seconds:.2f}", "GB": f"{memory / 1e9:.1f}"}


def _store_studies(url: str) -> None:
    for name in LLM_SAMPLERS:
        study = optuna.create_study(sampler=instant_sampler(name))
        study.optimize(Problem(5, "single"), _N_TRIALS)
        for _ in range(_N_STUDIES // len(LLM_SAMPLERS)):
            study_with(study.get_trials(deepcopy=False), study.directions, url)


def _time_python(arguments: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def _time_advice(task: str) -> float:
    space = dict.fromkeys(NAMES, FloatDistribution(1e-8, 1, log=True))
    start = time.perf_counter()
    sampler = LLMGuidedSampler(model=f"local:{DEFAULT_MODEL}", task=task, search_space=space)
    optuna.create_study(sampler=sampler).ask(dict(space))
    return time.perf_counter() - start

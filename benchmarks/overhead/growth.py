"""How time, memory and storage grow in a study that one sampler runs from its first trial."""

from collections.abc import Iterator
from collections.abc import Sequence
import json
import tracemalloc

import optuna
from optuna import Study

from benchmarks.overhead.grid import instant_sampler
from benchmarks.overhead.grid import time_trials
from benchmarks.overhead.problem import Problem
from optuna_llm.comparison.catalog import LLM_SAMPLERS

_PROBLEM = Problem(5, "single")
_N_TIMED = 20


def measure_growth(lengths: Sequence[int]) -> Iterator[dict[str, str]]:
    for name in ("tpe", *LLM_SAMPLERS):
        study = optuna.create_study(sampler=instant_sampler(name))
        ms, megabytes = {}, {}
        for length in lengths:
            study.optimize(_PROBLEM, length - len(study.get_trials(deepcopy=False)))
            ms[f"ms at {length:,}"] = f"{time_trials(study, _PROBLEM, _N_TIMED, None):.1f}"
            megabytes[f"MB at {length:,}"] = f"{_peak_bytes(study, name) / 1e6:.1f}"
        yield {
            "Sampler": name,
            **ms,
            **megabytes,
            "kB stored": f"{_stored_bytes(study) / 1e3:.1f}",
        }


def _peak_bytes(study: Study, name: str) -> int:
    """The most that a new sampler holds during its first two trials, its cache included."""
    tracemalloc.start()
    study.sampler = instant_sampler(name, seed=len(study.get_trials(deepcopy=False)))
    study.optimize(_PROBLEM, n_trials=2)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


def _stored_bytes(study: Study) -> float:
    """The JSON that the sampler has written for each trial, notes and chart included."""
    trials = study.get_trials(deepcopy=False)
    written = [
        study._storage.get_study_system_attrs(study._study_id),
        *(trial.system_attrs for trial in trials),
        *({k: v for k, v in t.user_attrs.items() if k.startswith("llm:")} for t in trials),
    ]
    return len(json.dumps(written)) / len(trials)

"""Each sampler's time a trial beside TPE's, by storage, kind of study and size."""

from collections.abc import Iterator
from collections.abc import Sequence
import gc
from itertools import product
import time

from optuna import Study
from optuna.samplers import BaseSampler

from benchmarks.instant import instant_model
from benchmarks.overhead.problem import Problem
from benchmarks.overhead.storages import open_storage
from benchmarks.overhead.storages import study_with
from optuna_llm.comparison.catalog import LLM_SAMPLERS
from optuna_llm.comparison.catalog import sampler_factory

_N_TIMED = 12
_SECONDS = 3  # after which no more trials of a sampler start
_MAX_GROWTH = 1.2  # The samplers share a study while they add little to its history.


def instant_sampler(name: str, seed: int = 0) -> BaseSampler:
    # Samplers that share a study must not repeat each other's replies.
    model = instant_model(f"{name} {seed}")
    return sampler_factory(name, model=model, on_error="raise")(seed=seed)


def time_grid(
    storages: Sequence[str], kinds: Sequence[str], params: Sequence[int], past: Sequence[int]
) -> Iterator[dict[str, str]]:
    _time_cell(Problem(5, "single"), 20, None)  # pays for the imports
    for storage, kind, n_params, n_past in product(storages, kinds, params, past):
        with open_storage(storage) as url:
            ms = _time_cell(Problem(n_params, kind), n_past, url)
        cell = {"Storage": storage, "Study": kind, "Params": f"{n_params}", "Past": f"{n_past:,}"}
        ratios = {name: f"{ms[name] / ms['tpe']:.2f}" for name in LLM_SAMPLERS}
        yield cell | {"tpe, ms": f"{ms['tpe']:,.1f}"} | ratios


def _time_cell(problem: Problem, n_past: int, url: str | None) -> dict[str, float]:
    history, study, ms = problem.history(n_past), None, {}
    for name in ("tpe", *LLM_SAMPLERS):
        if not study or len(study.get_trials(deepcopy=False)) > _MAX_GROWTH * n_past:
            study = study_with(history, problem.directions, url)
        study.sampler = instant_sampler(name)
        study.optimize(problem, n_trials=1)  # fills the sampler's cache
        ms[name] = time_trials(study, problem, _N_TIMED, _SECONDS)
    return ms


def time_trials(study: Study, problem: Problem, n_trials: int, seconds: float | None) -> float:
    """Mean milliseconds a trial on the wall clock, Optuna's and the storage's included."""
    gc.collect()  # or one sampler would pay for what making the history left behind
    n_before, start = len(study.get_trials(deepcopy=False)), time.perf_counter()
    study.optimize(problem, n_trials, timeout=seconds, n_jobs=problem.n_jobs)
    elapsed = time.perf_counter() - start
    return 1000 * elapsed / (len(study.get_trials(deepcopy=False)) - n_before)

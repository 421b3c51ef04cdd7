"""Finished studies as a paper's table."""

from collections.abc import Mapping
from collections.abc import Sequence
from statistics import fmean
from statistics import stdev

from optuna import Study

from benchmarks.papers.experiment import Experiment
from benchmarks.papers.runs import TEST_SCORE
from optuna_llm.comparison.table import markdown_table


def render_table(experiment: Experiment, studies: Mapping[str, Sequence[Study]]) -> str:
    """A row for each label, with means and standard deviations over its seeds."""
    rows = [{"Sampler": label, **_cells(experiment, runs)} for label, runs in studies.items()]
    rows += ({"Sampler": n, "Test": f"{score:.4f}"} for n, score in experiment.references.items())
    return markdown_table(rows)


def _cells(experiment: Experiment, studies: Sequence[Study]) -> dict[str, str]:
    trials = [trial for study in studies for trial in study.get_trials(deepcopy=False)]
    cells = {
        "Runs": str(len(studies)),
        "Trials": f"{len(trials) / len(studies):.3g}",
        "Best": _mean_and_spread([study.best_value for study in studies]),
    }
    if TEST_SCORE in studies[0].user_attrs:
        cells["Test"] = _mean_and_spread([study.user_attrs[TEST_SCORE] for study in studies])
    proposed = [trial for trial in trials if trial.number > 0]
    if experiment.catastrophe and proposed:
        n_catastrophic = sum((trial.value or 0) < experiment.catastrophe for trial in proposed)
        cells["Catastrophic"] = f"{n_catastrophic} of {len(proposed)}"
    mishaps = {
        "No score": sum(trial.value is None for trial in trials),
        "Fallbacks": sum(trial.user_attrs.get("llm:source") == "fallback" for trial in trials),
    }
    return cells | {name: str(count) for name, count in mishaps.items() if count}


def _mean_and_spread(scores: list[float]) -> str:
    spread = f" ± {stdev(scores):.2g}" if len(scores) > 1 else ""
    return f"{fmean(scores):#.4g}{spread}"

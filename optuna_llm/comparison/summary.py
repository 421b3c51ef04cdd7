"""A comparison in words: the rows of its table, and the verdicts under it."""

from collections import Counter
from collections import defaultdict
from collections.abc import Mapping
from itertools import combinations
import math

import numpy as np
from optuna.trial import FrozenTrial
from optuna.trial import TrialState

from optuna_llm.comparison.curves import CONFIDENCE
from optuna_llm.comparison.curves import MIN_SEEDS
from optuna_llm.comparison.curves import is_ahead
from optuna_llm.comparison.curves import trials_to_match
from optuna_llm.comparison.series import Run
from optuna_llm.comparison.series import SamplerResults
from optuna_llm.comparison.studies import Limit
from optuna_llm.comparison.table import NOTHING
from optuna_llm.numeric.domain import Array
from optuna_llm.study.records import count_tokens
from optuna_llm.study.records import spend

HYPERVOLUME = "Hypervolume"


def rows(
    samplers: Mapping[str, SamplerResults], heading: str, sign: int, times: Array | None
) -> list[dict[str, str]]:
    """``times`` are the seconds at which a timed comparison's curves were read."""
    targets = {label: s.final_loss for label, s in samplers.items() if s.is_baseline}
    table = []
    for label, results in _best_first(samplers):
        row = {"Sampler": label, "Seeds": str(len(results.studies))}
        if times is not None:
            row["Trials"] = f"{len(results.trials) / len(results.studies):.0f}"
        row[heading] = _best(sign * results.best)
        for rival, target in targets.items():
            cell = NOTHING if rival == label else match(results.curves, target, times)
            row[f"Match {rival}"] = cell
        row |= _mishaps(results.trials)
        if not results.is_baseline:
            row |= _model_use(results.trials)
        table.append(row)
    return table


def legend(samplers: Mapping[str, SamplerResults], heading: str, is_timed: bool) -> str:
    """What the table's columns mean, promising no more than the seeds allow."""
    n_seeds = max(len(results.studies) for results in samplers.values())
    sentences = []
    if heading == HYPERVOLUME:
        sentences.append(
            "Hypervolume: the share of a box around all fronts that a study dominates."
        )
    if n_seeds > 1:
        sentences.append("Values are the mean ± standard deviation over seeds.")
    if any(results.is_baseline for results in samplers.values()):
        unit = "seconds" if is_timed else "trials"
        sentences.append(f"Match: {unit} until a sampler reaches that baseline's final result.")
    if n_seeds >= MIN_SEEDS:
        sentences.append(f"Ahead: by a paired t-test at {CONFIDENCE:.0%}.")
    else:
        sentences.append(f"It takes {MIN_SEEDS} seeds or more to say which sampler is ahead.")
    return " ".join(sentences)


def models(samplers: Mapping[str, SamplerResults]) -> str:
    """Which samplers asked which model, or nothing if none is known to have."""
    users = defaultdict(list)
    for label, results in samplers.items():
        if results.model:
            users[results.model].append(label)
    if len(users) <= 1:
        return "".join(f"model {model}" for model in users)
    return "models " + ", ".join(f"{m} ({', '.join(labels)})" for m, labels in users.items())


def left_out(samplers: Mapping[str, list[Run]], limit: Limit) -> list[str]:
    sentences = []
    for label, runs in samplers.items():
        seeds = [str(run.key.seed) for run in runs if not run.has_reached(limit)]
        if len(seeds) == len(runs):
            sentences.append(f"{label} is left out, as it has not run {limit}.")
        elif seeds:
            which = f"seeds {', '.join(seeds)}" if len(seeds) > 1 else f"seed {seeds[0]}"
            sentences.append(f"{label} is counted without {which}, which did not run {limit}.")
    return sentences


def verdicts(samplers: Mapping[str, SamplerResults]) -> list[str]:
    if all(math.isnan(results.final_loss) for results in samplers.values()):
        return ["No trial gave a value to compare."]
    ahead: dict[str, list[str]] = defaultdict(list)
    level: dict[str, list[str]] = defaultdict(list)
    for (label, better), (rival, worse) in combinations(_best_first(samplers), 2):
        is_clear = is_ahead(better.curves_paired_with(worse), worse.curves_paired_with(better))
        (ahead if is_clear else level)[label].append(rival)
    return [
        *(f"{a} is ahead of {', '.join(rivals)}." for a, rivals in ahead.items()),
        *(f"The seeds cannot tell {a} from {' or '.join(rivals)}." for a, rivals in level.items()),
    ]


def match(curves: Array, target: float, times: Array | None = None) -> str:
    """A "Match" cell: the trials, or the time, that the mean curve takes to reach ``target``."""
    n_steps = trials_to_match(curves, target)
    if times is None:
        return str(n_steps or f">{curves.shape[1]}")
    if n_steps is None:
        return "never"
    time = times[n_steps - 1]
    return f"{time:.3g} s" if time < 100 else f"{time:.0f} s"


def _best_first(samplers: Mapping[str, SamplerResults]) -> list[tuple[str, SamplerResults]]:
    return sorted(samplers.items(), key=lambda item: item[1].final_loss)


def _best(by_seed: Array) -> str:
    if n_empty := np.isnan(by_seed).sum():
        return f"none in {n_empty} of {len(by_seed)} seeds"
    spread = f" ± {by_seed.std(ddof=1):.2g}" if len(by_seed) > 1 else ""
    return f"{by_seed.mean():.5g}{spread}"


def _mishaps(trials: list[FrozenTrial]) -> dict[str, str]:
    states = Counter(trial.state for trial in trials)
    cells = {"Failed": str(states[TrialState.FAIL])}
    if n_pruned := states[TrialState.PRUNED]:
        cells["Pruned"] = str(n_pruned)
    return cells


def _model_use(trials: list[FrozenTrial]) -> dict[str, str]:
    sources = [trial.user_attrs.get("llm:source") for trial in trials]
    spent = spend(trials)
    tokens = count_tokens(spent)
    return {
        "Fallbacks": str(sources.count("fallback")),
        "Tokens": f"{tokens:,}" if tokens else NOTHING,
        "Cost": f"${spent['cost_usd']:.4f}" if "cost_usd" in spent else NOTHING,
    }

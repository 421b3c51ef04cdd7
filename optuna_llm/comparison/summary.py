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
from optuna_llm.comparison.curves import is_ahead
from optuna_llm.comparison.curves import trials_to_match
from optuna_llm.comparison.series import SamplerResults
from optuna_llm.comparison.table import NOTHING
from optuna_llm.numeric.domain import Array
from optuna_llm.study.records import count_tokens
from optuna_llm.study.records import spend

KEY = (
    "Best: mean ± standard deviation over seeds. Match: trials until the mean reaches\n"
    f"that baseline's best. Ahead: by a paired t-test at {CONFIDENCE:.0%}."
)


def rows(samplers: Mapping[str, SamplerResults], sign: int) -> list[dict[str, str]]:
    targets = {label: s.final_loss for label, s in samplers.items() if s.is_baseline}
    table = []
    for label, series in _best_first(samplers):
        best = _best(sign * np.fmin.reduce(series.losses, axis=1))
        row = {"Sampler": label, "Seeds": str(len(series.studies)), "Best": best}
        for rival, target in targets.items():
            row[f"Match {rival}"] = NOTHING if rival == label else match(series.curves, target)
        row |= _mishaps(series.trials)
        if not series.is_baseline:
            row |= _model_use(series.trials)
        table.append(row)
    return table


def verdicts(samplers: Mapping[str, SamplerResults]) -> list[str]:
    if all(math.isnan(series.final_loss) for series in samplers.values()):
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


def match(curves: Array, target: float) -> str:
    """A "Match" cell: the trials that the mean curve takes to reach ``target``."""
    return str(trials_to_match(curves, target) or f">{curves.shape[1]}")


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

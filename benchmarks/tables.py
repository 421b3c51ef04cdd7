"""The results as Markdown."""

import numpy as np

from benchmarks.paired import PEER
from benchmarks.paired import paired_rows
from benchmarks.scores import Scores
from benchmarks.tasks import Task
from optuna_llm.comparison.curves import confidence_band
from optuna_llm.comparison.summary import match
from optuna_llm.comparison.table import NOTHING
from optuna_llm.comparison.table import markdown_table
from optuna_llm.numeric.domain import Array

_CHECKPOINTS = (5, 10, 15, 30, 50, 100, 200)
_PEER_TRIALS = 50
_MIN_TIMED = 3  # A sampler that always calls its model has only start-up trials timed.
_PEERS = ("tpe",), ("gp", "smac"), ("nsga",)

_KEY = """\
Regret is 0 at the optimum and 1 at the median configuration; "@n" is its mean after n trials,
and ± the 95% interval over seeds. "Match" is the trials until the mean regret is what that peer
(the better one, of two) has at {n}. "ms" is CPU time a trial over the first {n}, less the
objective's and the model's. Tokens are a study's. A row named `sampler+advice` is a control:
`recorded` is advice.json, `defaults` are the library's own, `random` and `bad` are scripted, and a
baseline has the advice enqueued. `written` rows replay a strong model's replies: `scores` without
diagnostics, `code` with the source, `paper` with two agents and `single` with one.
"""


def render_tables(suite: str, scores: dict[str, Scores], tasks: list[Task]) -> str:
    """All tasks together, the held-out ones, and then each family, or each task of a lone one."""
    families = {task.family: [t for t in tasks if t.family == task.family] for task in tasks}
    overall = [row | _costs(scores[row["Sampler"]]) for row in _rows(scores, tasks)]
    sections = {f"All {len(tasks)} tasks": overall}
    held_out = [task for task in tasks if task.held_out]
    if 0 < len(held_out) < len(tasks):
        sections[f"The {len(held_out)} held-out tasks"] = _rows(scores, held_out)
    groups = families if len(families) > 1 else {task.name: [task] for task in tasks}
    if suite == "messy" and PEER in scores and len(scores) > 1:
        for label in scores:
            if label != PEER:
                sections[f"{label} beside {PEER}"] = paired_rows(label, scores, families)
    else:
        sections |= {name: _rows(scores, group) for name, group in groups.items()}
    parts = [f"## {title}\n\n{markdown_table(rows)}\n" for title, rows in sections.items()]
    return "\n".join([f"# The {suite} suite\n", _KEY.format(n=_PEER_TRIALS), *parts])


def _rows(scores: dict[str, Scores], tasks: list[Task]) -> list[dict[str, str]]:
    curves = {label: row.curves(tasks) for label, row in scores.items()}
    checkpoints = [n for n in _CHECKPOINTS if any(c.shape[1] >= n for c in curves.values())]
    targets = _targets(curves)
    return [
        {"Sampler": label, "Seeds": str(len(seeds))}
        | {f"@{n}": _regret(seeds, n) for n in checkpoints}
        | {heading: match(seeds, target) for heading, target in targets.items()}
        for label, seeds in curves.items()
    ]


def _targets(curves: dict[str, Array]) -> dict[str, float]:
    """The regret to match, by column heading: that of the best peer in each group."""
    targets = {}
    for group in _PEERS:
        if peers := [p for p in group if p in curves and curves[p].shape[1] >= _PEER_TRIALS]:
            regrets = [curves[peer][:, _PEER_TRIALS - 1].mean() for peer in peers]
            targets[f"Match {'/'.join(peers)}"] = min(regrets)
    return targets


def _regret(curves: Array, n_trials: int) -> str:
    if curves.shape[1] < n_trials:
        return NOTHING
    _, mean, high = (edge[n_trials - 1] for edge in confidence_band(curves))
    if n_trials == min(curves.shape[1], _PEER_TRIALS) and not np.isnan(high):
        return f"{mean:#.3g} ± {high - mean:#.2g}"
    return f"{mean:#.3g}"


def _costs(scores: Scores) -> dict[str, str]:
    runs = [run for seed in scores.runs for run in seed]
    timed = [[ms for ms in run.sampler_ms[:_PEER_TRIALS] if ms is not None] for run in runs]
    # The median leaves out the studies that paid for an import.
    milliseconds = [np.mean(laps) for laps in timed if len(laps) > _MIN_TIMED]
    tokens = np.mean([sum(run.tokens) for run in runs])
    return {
        "ms": f"{np.median(milliseconds):.1f}" if milliseconds else NOTHING,
        "Tokens": f"{tokens:,.0f}" if tokens else NOTHING,
        "Fallbacks": str(sum(run.sources.count("fallback") for run in runs)),
    }

"""A row beside TPE on each family of tasks, run by run, as Markdown."""

import numpy as np

from benchmarks.scores import Scores
from benchmarks.tasks import Task
from optuna_llm.comparison.curves import confidence_band
from optuna_llm.comparison.table import NOTHING

PEER = "tpe"


def paired_rows(
    label: str, scores: dict[str, Scores], families: dict[str, list[Task]]
) -> list[dict[str, str]]:
    """Final regrets, and the 95% interval of their difference over pairs of a seed and a task."""
    ours, peer = scores[label], scores[PEER]
    n_seeds, _, n_trials = np.minimum(ours.regrets.shape, peer.regrets.shape)
    rows = []
    for family, tasks in families.items():
        names = {task.name for task in tasks}
        chosen = [task.name in names for task in ours.tasks]
        mine, theirs = (s.regrets[:n_seeds, chosen, n_trials - 1].ravel() for s in (ours, peer))
        low, mean, high = (edge[0] for edge in confidence_band((mine - theirs)[:, None]))
        rows.append(
            {
                "Condition": family,
                "Pairs": str(len(mine)),
                f"{label} @{n_trials}": f"{mine.mean():.3f}",
                f"{PEER} @{n_trials}": f"{theirs.mean():.3f}",
                "Difference": f"{mean:+.3f}",
                "95% interval": NOTHING if np.isnan(low) else f"{low:+.3f} to {high:+.3f}",
                "Verdict": _verdict(low, high),
            }
        )
    return rows


def _verdict(low: float, high: float) -> str:
    if np.isnan(low):
        return NOTHING
    if high < 0:
        return "ahead"
    return "behind" if low > 0 else "level"

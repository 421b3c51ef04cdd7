"""Recompute the true trainings' references: `python -m benchmarks.tasks.real.calibrate`.

The median is that of the `random` row, which is run if need be. The best known is where a climb
ends that starts from the best trial of any kept run, so run the baselines first.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.results import Run
from benchmarks.rows import Row
from benchmarks.runner import Job
from benchmarks.runner import run_jobs
from benchmarks.tasks import Task
from benchmarks.tasks import load_suite
from benchmarks.tasks.real.training import REFERENCES
from optuna_llm.space import Configuration
from optuna_llm.space import Space


def calibrate(task: Task, folder: Path, n_steps: int, known: Configuration) -> dict[str, Any]:
    """`known` is the best configuration so far, which a new calibration must not lose."""
    runs = [Run.load(path) for path in sorted(folder.glob(f"*/{task.name}/*.json"))]
    trials = [trial for run in runs for trial in zip(run.values, run.params, strict=True)]
    trials.append((task.try_out(known), known))
    start = min(trials, key=lambda trial: task.loss(trial[0]))[1]
    best = _climb(task, start, n_steps)

    random_runs = [Run.load(path) for path in folder.glob(f"random/{task.name}/*.json")]
    scores = sorted((score for run in random_runs for score in run.values), key=task.loss)
    return {"optimum": task.try_out(best), "median": scores[len(scores) // 2], "best": best}


def _climb(task: Task, start: Configuration, n_steps: int) -> Configuration:
    """Move a few parameters at a time by shrinking steps, and keep each move that gains."""
    space, rng = Space(task.space), np.random.default_rng(0)
    best = space.centre | start
    best_loss = task.loss(task.try_out(best))
    for step in np.geomspace(0.25, 0.02, n_steps):
        point = space.encode([best])[0]
        moved = space.decode(np.clip(point + rng.normal(0, step, len(space)), 0, 1))
        candidate = best | {name: moved[name] for name in rng.choice(list(space), 3)}
        loss = task.loss(task.try_out(candidate))
        if loss <= best_loss:
            best, best_loss = candidate, loss
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default="results", help="where runs are kept")
    parser.add_argument("--seeds", type=int, default=4, help="of random search, 50 trials each")
    parser.add_argument("--steps", type=int, default=200, help="trials of the climb")
    args = parser.parse_args()
    references = json.loads(REFERENCES.read_text())
    for task in load_suite("real"):
        run_jobs([Job(Row("random"), task, seed, 50, args.out) for seed in range(args.seeds)], 1)
        known = references[task.name]["best"] if task.name in references else task.defaults
        references[task.name] = calibrate(task, args.out, args.steps, known or {})
        lines = [f"  {json.dumps(name)}: {json.dumps(r)}" for name, r in references.items()]
        REFERENCES.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()

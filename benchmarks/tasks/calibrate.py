"""Recompute each surrogate's optimum and median: `python -m benchmarks.tasks.calibrate`."""

import argparse
import json
from pathlib import Path

import numpy as np

from benchmarks.tasks import load_suite
from benchmarks.tasks.yahpo import REFERENCES
from benchmarks.tasks.yahpo import Surrogate
from optuna_llm.numeric.domain import Array
from optuna_llm.space import Space


def calibrate(surrogate: Surrogate, space: Space) -> dict[str, float]:
    """Score random points, then let the best of them climb with shrinking steps."""

    def score(points: Array) -> Array:
        values = space.domain.to_values(points)
        return surrogate.predict(dict(zip(space, values.T, strict=True)))

    rng = np.random.default_rng(0)
    points = rng.random((30_000, len(space)))
    scores = score(points)
    median = float(np.median(scores))

    best = np.argsort(-scores)[:200]
    points, scores = points[best], scores[best]
    for step in np.geomspace(0.5, 0.01, 400):
        moves = rng.normal(0, step, points.shape) * (rng.random(points.shape) < 0.3)
        moved = np.clip(points + moves, 0, 1)
        moved_scores = score(moved)
        better = moved_scores > scores
        points[better], scores[better] = moved[better], moved_scores[better]
    return {"optimum": float(scores.max()), "median": median}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path)
    references = {
        task.name: calibrate(task.reference, Space(task.space))
        for task in load_suite("fast", parser.parse_args().data_dir)
        if isinstance(task.reference, Surrogate)
    }
    REFERENCES.write_text(json.dumps(references, indent=2) + "\n")


if __name__ == "__main__":
    main()

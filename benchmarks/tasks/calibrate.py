"""Find the best known and the median results of tasks on measured data, for their regret."""

import argparse
import json
from pathlib import Path
from typing import Any

import moocore
import numpy as np

from benchmarks.tasks import SUITES
from benchmarks.tasks import load_suite
from benchmarks.tasks.measured import REFERENCES
from benchmarks.tasks.measured import Measure
from benchmarks.tasks.records import Records
from optuna_llm.numeric.domain import Array
from optuna_llm.space import Configuration
from optuna_llm.space import Space

_N_RANDOM = 3000
_N_PARENTS = 100
_N_GENERATIONS = 60


def calibrate(objective: Measure) -> dict[str, Any]:
    """Score random points. The best known is among the records, or else found by evolution."""
    space, rng = Space(objective.problem.space), np.random.default_rng(0)
    points = rng.random((_N_RANDOM, len(space)))
    at_random = _losses(objective, [space.decode(point) for point in points])
    if isinstance(objective.source, Records):
        known = _losses(objective, objective.source.configurations)
    else:
        known = _evolve(objective, points, at_random)

    if len(objective.signs) == 1:
        (sign,) = objective.signs
        return {"optimum": sign * known.min(), "median": sign * np.median(at_random)}
    # A trade-off counts if it beats the median result, and is not among the slowest tenth.
    corner = np.array([np.median(at_random[:, 0]), np.quantile(at_random[:, 1], 0.9)])
    front = moocore.filter_dominated(known[(known < corner).all(axis=1)])
    return {
        "front": sorted((front * objective.signs).round(6).tolist()),
        "corner": (corner * objective.signs).round(6).tolist(),
    }


def _evolve(objective: Measure, points: Array, losses: Array) -> Array:
    """Add the losses of the best points' children, which lie ever closer to their parents."""
    space, rng = Space(objective.problem.space), np.random.default_rng(1)
    for step in np.geomspace(0.7, 0.02, _N_GENERATIONS):
        ranks = moocore.pareto_rank(losses) if losses.shape[1] > 1 else losses[:, 0]
        parents = points[np.lexsort([rng.random(len(points)), ranks])[:_N_PARENTS]]
        moves = rng.normal(0, step, parents.shape) * (rng.random(parents.shape) < 0.3)
        children = np.clip(parents + moves, 0, 1)
        points = np.vstack([points, children])
        losses = np.vstack([losses, _losses(objective, [space.decode(c) for c in children])])
    return losses


def _losses(objective: Measure, configurations: list[Configuration]) -> Array:
    results = [objective.source(objective.problem.active(c.__getitem__)) for c in configurations]
    values = [[metric.read(result) for metric in objective.metrics] for result in results]
    return np.asarray(np.multiply(values, objective.signs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=SUITES, help="only its tasks with no entry are done")
    parser.add_argument("--data-dir", type=Path)
    args = parser.parse_args()
    references = json.loads(REFERENCES.read_text())
    for task in load_suite(args.suite, args.data_dir):
        if isinstance(task.objective, Measure) and task.name not in references:
            references[task.name] = calibrate(task.objective)
    lines = [f"  {json.dumps(name)}: {json.dumps(entry)}" for name, entry in references.items()]
    REFERENCES.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()

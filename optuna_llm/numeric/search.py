"""Choose the next point: fill the space at first, then follow the acquisition."""

from collections.abc import Callable

import numpy as np

from optuna_llm.numeric.acquisition import fit_acquisition
from optuna_llm.numeric.domain import Array
from optuna_llm.numeric.evidence import Evidence
from optuna_llm.numeric.gaussian_process import squared_gaps
from optuna_llm.numeric.novelty import find_gap
from optuna_llm.numeric.novelty import is_exhausted
from optuna_llm.numeric.novelty import repeats

__all__ = ["View", "fill_space", "identity", "is_exhausted", "propose", "repeats", "shortlist"]

View = Callable[[Array], Array]  # puts NaN where a candidate would not use a parameter

_N_STARTUP_TRIALS = 5


def identity(candidates: Array) -> Array:
    return candidates


def propose(evidence: Evidence, rng: np.random.Generator, view: View = identity) -> Array:
    """The most promising new point, or any point once all have been tried."""
    best = shortlist(evidence, rng, 1, view)
    return np.asarray(best[0] if len(best) else _draw(evidence, rng, 1)[0])


def fill_space(evidence: Evidence, rng: np.random.Generator) -> Array:
    """A new point away from the others, or any point once all have been tried."""
    candidates = _draw_new(evidence, rng, 10)
    if not len(candidates):
        return np.asarray(_draw(evidence, rng, 1)[0])
    return np.asarray(candidates[_isolation(candidates, evidence).argmax()])


def shortlist(
    evidence: Evidence, rng: np.random.Generator, n: int, view: View = identity
) -> Array:
    """Up to `n` distinct new points, best first. Empty only once all have been tried."""
    if len(evidence.losses) < _N_STARTUP_TRIALS or not len(evidence.domain):
        candidates = _draw_new(evidence, rng, max(n, 10))
        return _best_distinct(candidates, _isolation(view(candidates), evidence), n)

    acquisition = fit_acquisition(evidence)
    candidates = _draw_new(evidence, rng, max(n, 60))
    if not len(candidates):
        return candidates
    scores = acquisition(view(candidates))
    parents = evidence.points[evidence.ranking[:3]]
    for n_children, scale in (200, 0.25), (80, 0.1):
        children = _mutate(parents, evidence, rng, n_children, scale)
        children = children[~repeats(children, evidence)]
        candidates = np.concatenate([candidates, children])
        scores = np.concatenate([scores, acquisition(view(children))])
        parents = _best_distinct(candidates, scores, 4)
    return _best_distinct(candidates, scores, n)


def _draw(evidence: Evidence, rng: np.random.Generator, n: int) -> Array:
    return _pin(evidence.domain.snap(rng.random((n, len(evidence.domain)))), evidence.pinned)


def _draw_new(evidence: Evidence, rng: np.random.Generator, n: int) -> Array:
    candidates = _draw(evidence, rng, n)
    new = candidates[~repeats(candidates, evidence)]
    if len(new) or (gap := find_gap(evidence)) is None:
        return new
    return _pin(candidates, gap)


def _mutate(
    parents: Array, evidence: Evidence, rng: np.random.Generator, n: int, scale: float
) -> Array:
    domain = evidence.domain
    points = parents[np.arange(n) % len(parents)]
    fresh = rng.random(points.shape)
    moved = np.where(domain.unordered, fresh, rng.normal(points, scale))
    points = np.where(rng.random(points.shape) < 2 / len(domain), moved, points)
    return _pin(domain.snap(np.where(np.isnan(points), fresh, points)), evidence.pinned)


def _pin(points: Array, pinned: Array) -> Array:
    return np.where(np.isnan(pinned), points, pinned)


def _isolation(candidates: Array, evidence: Evidence) -> Array:
    gaps = squared_gaps(evidence.domain, candidates, evidence.tried)
    return np.asarray(gaps.sum(axis=2).min(axis=1, initial=np.inf))


def _best_distinct(candidates: Array, scores: Array, n: int) -> Array:
    best: dict[bytes, int] = {}
    for index in np.argsort(-scores, kind="stable"):
        if len(best) == n:
            break
        best.setdefault(candidates[index].tobytes(), index)
    return candidates[list(best.values())]

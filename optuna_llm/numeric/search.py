"""Choose the next point: fill the space at first, then follow the acquisition."""

from collections.abc import Callable

import numpy as np

from optuna_llm.numeric.acquisition import fit_acquisition
from optuna_llm.numeric.blas import one_thread
from optuna_llm.numeric.candidates import best_new
from optuna_llm.numeric.candidates import draw
from optuna_llm.numeric.candidates import draw_new
from optuna_llm.numeric.candidates import keep_new
from optuna_llm.numeric.candidates import mutate
from optuna_llm.numeric.domain import Array
from optuna_llm.numeric.evidence import Evidence
from optuna_llm.numeric.gaussian_process import squared_gaps
from optuna_llm.numeric.novelty import has_untried_choice
from optuna_llm.numeric.novelty import is_exhausted
from optuna_llm.numeric.novelty import repeats
from optuna_llm.numeric.region import MAX_TRIALS
from optuna_llm.numeric.region import Region

__all__ = ["View", "fill_space", "identity", "is_exhausted", "propose", "repeats", "shortlist"]

View = Callable[[Array], Array]  # puts NaN where a candidate would not use a parameter

_N_STARTUP_TRIALS = 3
_ZOOM_PERIOD = 2  # one trial in so many looks closely around the best
_CURIOSITY_PERIOD = 10  # and one prefers untried choices, which may hide whole branches
_ROUNDS = (160, 0.3), (80, 0.2), (80, 0.07)  # each one's number of mutations, and their step


def identity(candidates: Array) -> Array:
    return candidates


def propose(evidence: Evidence, rng: np.random.Generator, view: View = identity) -> Array:
    """The most promising new point, or any point once all have been tried."""
    return _first_or_any(shortlist(evidence, rng, 1, view), evidence, rng)


def fill_space(evidence: Evidence, rng: np.random.Generator) -> Array:
    """A new point away from the others, or any point once all have been tried."""
    return _first_or_any(_most_isolated(evidence, rng, 1, identity), evidence, rng)


@one_thread()
def shortlist(
    evidence: Evidence, rng: np.random.Generator, n: int, view: View = identity
) -> Array:
    """Up to `n` distinct new points, best first. Empty only once all have been tried."""
    if len(evidence.losses) < _N_STARTUP_TRIALS or not len(evidence.domain):
        return _most_isolated(evidence, rng, n, view)

    turn = len(evidence.losses) + len(evidence.pending)
    region, candidates = _choose_region(evidence, rng, max(n, 60), turn)
    if not len(candidates):
        return candidates
    acquisition = fit_acquisition(evidence, region)

    scores = acquisition(view(candidates))
    parents = evidence.points[evidence.ranking[:1]]
    for n_children, step in _ROUNDS:
        children = mutate(parents, evidence, region, rng, n_children, step)
        candidates = np.concatenate([candidates, children])
        scores = np.concatenate([scores, acquisition(view(children))])
        parents = best_new(candidates, scores, 4, evidence)

    if (turn + 1) % _CURIOSITY_PERIOD == 0:
        scores += (np.ptp(scores) + 1) * has_untried_choice(view(candidates), evidence)
    return best_new(candidates, scores, n, evidence)


def _choose_region(
    evidence: Evidence, rng: np.random.Generator, n: int, turn: int
) -> tuple[Region, Array]:
    """This turn's region, and up to `n` new points in it."""
    if turn % _ZOOM_PERIOD == 0 and len(evidence.losses) >= len(evidence.domain) + 4:
        region = Region.around_best(evidence)
        if len(candidates := keep_new(draw(evidence, region, rng, n), evidence)):
            return region, candidates
    return Region.whole(evidence), draw_new(evidence, rng, n)


def _most_isolated(evidence: Evidence, rng: np.random.Generator, n: int, view: View) -> Array:
    candidates = draw_new(evidence, rng, max(n, 10))  # the best of many more would be a corner
    gaps = squared_gaps(evidence.domain, view(candidates), evidence.tried[-MAX_TRIALS:])
    return best_new(candidates, gaps.sum(axis=2).min(axis=1, initial=np.inf), n, evidence)


def _first_or_any(candidates: Array, evidence: Evidence, rng: np.random.Generator) -> Array:
    if not len(candidates):
        candidates = draw(evidence, Region.whole(evidence), rng, 1)
    return np.asarray(candidates[0])

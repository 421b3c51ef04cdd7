"""Choose the next point: fill the space at first, then follow the acquisition."""

import numpy as np

from optuna_llm.numeric.acquisition import fit_acquisition
from optuna_llm.numeric.blas import one_thread
from optuna_llm.numeric.candidates import MAX_TRIALS
from optuna_llm.numeric.candidates import Region
from optuna_llm.numeric.candidates import best_new
from optuna_llm.numeric.candidates import draw
from optuna_llm.numeric.candidates import draw_new
from optuna_llm.numeric.candidates import keep_new
from optuna_llm.numeric.candidates import mutate
from optuna_llm.numeric.data import SearchData
from optuna_llm.numeric.domain import Array
from optuna_llm.numeric.domain import Domain
from optuna_llm.numeric.gaussian_process import squared_gaps
from optuna_llm.numeric.novelty import has_untried_choice
from optuna_llm.numeric.surrogate import Surrogate
from optuna_llm.numeric.surrogate import fit_warp
from optuna_llm.numeric.surrogate import impute_pruned

_N_STARTUP_TRIALS = 3
_N_DRAWS = 200
_ZOOM_PERIOD = 2  # one trial in so many looks closely around the best
_CURIOSITY_PERIOD = 10  # and one prefers untried choices, which may hide whole branches
_ROUNDS = (160, 0.3), (80, 0.2), (80, 0.07)  # each one's number of mutations, and their step


def propose(data: SearchData, rng: np.random.Generator) -> Array:
    """The most promising new point or, once all have been tried, one that is worth repeating."""
    best = shortlist(data, rng, 1)
    return np.asarray(best[0] if len(best) else _contender(data, rng))


def fill_space(domain: Domain, taken: Array, rng: np.random.Generator) -> Array:
    """A new point away from those taken, or any point once all are."""
    return propose(SearchData.without_results(domain, taken), rng)


@one_thread()
def shortlist(data: SearchData, rng: np.random.Generator, n: int) -> Array:
    """Up to `n` distinct new points, best first. Empty only once all have been tried."""
    if len(data.points) < _N_STARTUP_TRIALS or not len(data.domain):
        return _most_isolated(data, rng, n)

    turn, view = len(data.points) + len(data.pending), data.branches.view
    region, candidates = _choose_region(data, rng, max(n, _N_DRAWS), turn)
    if not len(candidates):
        return candidates
    acquisition = fit_acquisition(data, Surrogate(data, region))

    scores = acquisition(view(candidates))
    parents = data.points[data.ranking[: 1 if data.results.n_objectives == 1 else 5]]
    for n_children, step in _ROUNDS:
        children = mutate(parents, data, region, rng, n_children, step)
        candidates = np.concatenate([candidates, children])
        scores = np.concatenate([scores, acquisition(view(children))])
        parents = best_new(candidates, scores, 4, data)

    if (turn + 1) % _CURIOSITY_PERIOD == 0:
        scores += (np.ptp(scores) + 1) * has_untried_choice(view(candidates), data)
    return best_new(candidates, scores, n, data)


def _choose_region(
    data: SearchData, rng: np.random.Generator, n: int, turn: int
) -> tuple[Region, Array]:
    """This turn's region, and up to `n` new points in it."""
    n_results = (~data.results.has_failed).sum()
    if turn % _ZOOM_PERIOD == 0 and n_results >= max(len(data.domain) - 3, _N_STARTUP_TRIALS):
        region = Region.around_best(data)
        if len(candidates := keep_new(draw(data, region, rng, n), data)):
            return region, candidates
    return Region.whole(data), draw_new(data, rng, n)


def _most_isolated(data: SearchData, rng: np.random.Generator, n: int) -> Array:
    candidates = draw_new(data, rng, max(n, 10))  # the best of many more would be a corner
    if data.costs is not None:  # Until costs are known, the dearest trials may lie at any edge.
        ordered = ~data.domain.unordered & np.isnan(data.pinned)
        inner = np.where(ordered, data.domain.snap(0.25 + candidates / 2), candidates)
        candidates = inner if len(keep_new(inner, data)) >= n else candidates
    gaps = squared_gaps(data.domain, data.branches.view(candidates), data.tried[-MAX_TRIALS:])
    return best_new(candidates, gaps.sum(axis=2).min(axis=1, initial=np.inf), n, data)


@one_thread()
def _contender(data: SearchData, rng: np.random.Generator) -> Array:
    """Results may be noisy, so a point is repeated about as often as it may be the best."""
    region = Region.whole(data)
    candidates = draw(data, region, rng, _N_DRAWS)
    if not (data.results.is_feasible.any() and len(data.domain)):
        return np.asarray(candidates[0])
    candidates = np.unique(candidates, axis=0)
    losses = np.where(data.results.is_feasible, impute_pruned(data.results)[0], 2)[region.trials]
    predict = Surrogate(data, region).regress(region.trials, fit_warp(losses)(losses))
    return np.asarray(candidates[rng.normal(*predict(data.branches.view(candidates))).argmin()])

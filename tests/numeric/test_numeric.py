from collections.abc import Callable
from dataclasses import replace
import itertools

import numpy as np
import pytest
from scipy.optimize import check_grad

from optuna_llm.numeric import gaussian_process
from optuna_llm.numeric.branches import Branches
from optuna_llm.numeric.candidates import MAX_TRIALS
from optuna_llm.numeric.data import SearchData
from optuna_llm.numeric.domain import Array
from optuna_llm.numeric.domain import Domain
from optuna_llm.numeric.gaussian_process import GaussianProcess
from optuna_llm.numeric.novelty import is_exhausted
from optuna_llm.numeric.novelty import repeats
from optuna_llm.numeric.results import Results
from optuna_llm.numeric.search import fill_space
from optuna_llm.numeric.search import propose
from optuna_llm.numeric.search import shortlist

pytestmark = pytest.mark.filterwarnings("error")

NAN = np.nan
FLOAT = (0, 1, 0, False, False)
LOG_INTEGER = (1, 6, 1, True, False)


def integers(n):
    return (0, n - 1, 1, False, False)


def choices(n):
    return (0, n - 1, 1, False, True)


def make_domain(*axes) -> Domain:
    low, high, step, log, unordered = np.array(axes, dtype=float).reshape(-1, 5).T
    return Domain(low, high, step, log > 0, unordered > 0)


def make_results(losses, constraints=None):
    losses, nothing = np.array(losses, dtype=float)[:, None], np.zeros(len(losses))
    constraints = nothing * NAN if constraints is None else constraints
    return Results(losses, np.fmax(constraints, 0), constraints, nothing, nothing)


def make_data(domain, points=(), losses=None, constraints=None, **changes) -> SearchData:
    points = np.array(points, dtype=float).reshape(len(points), len(domain))
    results = make_results(bowl(points) if losses is None else losses, constraints)
    empty = SearchData.without_results(domain, points[:0])
    branches = Branches(domain, points)
    return replace(
        empty, points=points, results=results, branches=branches, excluded=points, **changes
    )


def random_points(domain, n) -> Array:
    return domain.snap(rng(99).random((n, len(domain))))


def rng(seed=0):
    return np.random.default_rng(seed)


def bowl(points):
    return np.nansum((points - 0.27) ** 2, axis=-1)


def optimize(
    domain, loss: Callable, n_trials, constraint=None, view=lambda points: points
) -> SearchData:
    data, generator = make_data(domain), rng()
    for _ in range(n_trials):
        points = np.vstack([data.points, view(propose(data, generator)[None])])
        constraints = constraint(points) if constraint else None
        data = make_data(domain, points, loss(points), constraints=constraints)
    return data


MIXED = make_domain(FLOAT, FLOAT, LOG_INTEGER, choices(3))


def test_refines_a_continuous_optimum_finely():
    assert optimize(make_domain(FLOAT, FLOAT, FLOAT), bowl, 45).results.losses.min() < 1e-5


def test_a_catastrophic_region_hides_no_detail():
    def loss(points):
        return np.where(points[:, 0] > 0.7, 1e300, bowl(points))

    assert optimize(make_domain(FLOAT, FLOAT), loss, 30).results.losses.min() < 1e-3


@pytest.mark.parametrize(("scale", "shift"), [(1e-300, 0), (1e300, 0), (3, -1000)])
def test_ignores_the_scale_and_shift_of_losses(scale, shift):
    data = make_data(MIXED, random_points(MIXED, 12))
    moved = replace(data, results=make_results(bowl(data.points) * scale + shift))
    assert propose(moved, rng()) == pytest.approx(propose(data, rng()))


def test_is_deterministic_and_leaves_the_global_generator_alone():
    data = make_data(MIXED, random_points(MIXED, 12))
    state = repr(np.random.get_state())
    first, again, other = (shortlist(data, rng(seed), 50).tolist() for seed in (1, 1, 2))
    assert first == again != other
    assert repr(np.random.get_state()) == state


AWKWARD = {
    "no trial": make_data(MIXED),
    "one trial": make_data(MIXED, random_points(MIXED, 1)),
    "constant losses": make_data(MIXED, random_points(MIXED, 12), np.ones(12)),
    "extreme losses": make_data(
        MIXED, random_points(MIXED, 12), [1.7e308, -1.7e308, 1e-300, 0] * 3
    ),
    "one point many times": make_data(MIXED, random_points(MIXED, 1).repeat(12, 0), range(12)),
    "out of range": make_data(MIXED, random_points(MIXED, 12) * [9, -4, 1, 1]),
    "nothing used": make_data(MIXED, np.full((12, 4), NAN), range(12)),
    "infinite constraints": make_data(
        MIXED, random_points(MIXED, 12), constraints=np.array([np.inf, -np.inf, 0] * 4)
    ),
    "many parameters": make_data(d := make_domain(*[FLOAT] * 150), random_points(d, 12)),
    "many choices": make_data(d := make_domain(choices(1000), FLOAT), random_points(d, 12)),
}


@pytest.mark.parametrize("n_pending", [0, 1, 2])  # each count leads to another kind of step
@pytest.mark.parametrize("case", AWKWARD)
def test_proposes_a_valid_new_point_from_awkward_data(case, n_pending):
    domain = AWKWARD[case].domain
    pending = domain.snap(rng(5).random((n_pending, len(domain))))
    data = replace(AWKWARD[case], pending=pending)
    point = propose(data, rng())
    assert point == pytest.approx(domain.snap(point))
    assert not repeats(point[None], data).any()


def test_a_space_without_parameters_has_an_empty_point():
    assert propose(make_data(make_domain(), [[]] * 6), rng()).shape == (0,)


@pytest.mark.parametrize("n_trials", [5000, 5001, 5002])
def test_a_long_history_is_cut_down(n_trials, monkeypatch):
    sizes, fit = [], GaussianProcess.fit

    def spy(domain, points, targets):
        sizes.append(len(points))
        return fit(domain, points, targets)

    monkeypatch.setattr(GaussianProcess, "fit", spy)
    propose(make_data(MIXED, random_points(MIXED, n_trials)), rng())
    assert max(sizes) <= MAX_TRIALS


@pytest.mark.parametrize("n_trials", [0, 12, 13])
def test_honours_pinned_coordinates(n_trials):
    pinned = np.array([NAN, 1.25, NAN, 0.5])
    point = propose(make_data(MIXED, random_points(MIXED, n_trials), pinned=pinned), rng())
    assert point[[1, 3]].tolist() == [1.25, 0.5]


def test_visits_every_configuration_once_and_then_any():
    data = optimize(make_domain(LOG_INTEGER, choices(2), integers(3)), bowl, 36)
    assert len(np.unique(data.points, axis=0)) == 36
    assert is_exhausted(data)
    assert len(shortlist(data, rng(), 5)) == 0
    assert repeats(propose(data, rng())[None], data).all()


def test_finds_the_last_configuration_of_a_large_grid():
    domain = make_domain(integers(15), integers(15), choices(10))
    grid = domain.to_points(
        np.array(list(itertools.product(range(15), range(15), range(10))), float)
    )
    data = make_data(domain, grid[:1234], pending=grid[1235:])
    assert not is_exhausted(data)
    assert propose(data, rng()) == pytest.approx(grid[1234])


def test_exhaustion_follows_branches_and_pins():
    domain = make_domain(FLOAT, integers(2), choices(2))
    first_branch = [[NAN, 0.25, 0.25], [NAN, 0.75, 0.25]]
    assert is_exhausted(make_data(domain, [*first_branch, [NAN, NAN, 0.75]]))
    endless = make_data(domain, [*first_branch, [0.3, NAN, 0.75]])
    assert not is_exhausted(endless)
    assert is_exhausted(replace(endless, pinned=np.array([NAN, NAN, 0.25])))
    assert is_exhausted(replace(endless, pinned=np.array([0.3, NAN, NAN])))


def test_a_repeat_matches_all_that_a_trial_used():
    data = make_data(
        make_domain(FLOAT, FLOAT), [[0.1, NAN], [NAN, NAN]], pending=np.array([[0.5, 0.6]])
    )
    candidates = np.array([[0.1, 0.9], [0.5, 0.6 + 1e-10], [0.5, 0.6 + 1e-8], [0.6, 0.5]])
    assert repeats(candidates, data).tolist() == [True, True, False, False]


def test_a_shortlist_is_distinct_and_led_by_the_proposal():
    data = make_data(MIXED, random_points(MIXED, 12))
    best = shortlist(data, rng(), 8)
    assert len(np.unique(best, axis=0)) == 8
    assert (best[0] == propose(data, rng())).all()


def test_fills_the_space_away_from_earlier_trials():
    data = make_data(make_domain(FLOAT), [[0.0], [0.1], [0.2], [0.3], [0.4]])
    assert min(fill_space(data.domain, data.points, rng(seed))[0] for seed in range(10)) > 0.6


def test_pending_trials_push_the_search_elsewhere():
    domain = make_domain(FLOAT, FLOAT)
    data = make_data(domain, random_points(domain, 4))
    first, unaware = propose(data, rng(0)), propose(data, rng(1))
    aware = propose(replace(data, pending=first[None]), rng(1))
    assert np.linalg.norm(unaware - first) < 0.1 < np.linalg.norm(aware - first)


def test_finds_the_best_point_of_a_small_feasible_region():
    def constraint(points):
        return np.linalg.norm(points - 0.8, axis=1) - 0.08

    data = optimize(make_domain(FLOAT, FLOAT), bowl, 30, constraint)
    best = data.points[data.results.ranking[0]]
    assert constraint(best[None]) <= 0
    assert best == pytest.approx(0.8 - 0.08 / np.sqrt(2), abs=0.02)


def test_finds_the_better_branch_and_tunes_it():
    def view(points):
        unused = np.column_stack([points[:, 0] < 0, points[:, 0] < 0.5, points[:, 0] > 0.5])
        return np.where(unused, NAN, points)

    def loss(points):
        return np.where(points[:, 0] < 0.5, 0.1, 0) + bowl(points[:, 1:])

    assert (
        optimize(make_domain(choices(2), FLOAT, FLOAT), loss, 25, view=view).results.losses.min()
        < 1e-3
    )


def test_tries_a_choice_that_looks_irrelevant():
    domain = make_domain(choices(6), FLOAT, FLOAT, FLOAT)
    points = domain.snap(rng().random((39, 4)) * [5 / 6, 1, 1, 1])
    data = make_data(domain, points, points[:, 1:].sum(axis=1))
    assert all(propose(data, rng(seed))[0] > 5 / 6 for seed in range(5))


def test_the_order_of_choices_carries_no_meaning():
    points = random_points(MIXED, 20)
    shuffled = MIXED.snap(np.column_stack([points[:, :3], (points[:, 3] + 1 / 3) % 1]))
    predictions = [
        GaussianProcess.fit(MIXED, p[:15], bowl(points[:15])).predict(p[15:])
        for p in (points, shuffled)
    ]
    np.testing.assert_allclose(*predictions)


def test_the_process_interpolates_and_learns_what_matters():
    points = random_points(MIXED, 40)
    points[::3, 1] = NAN
    targets = np.sin(8 * points[:, 0])
    process = GaussianProcess.fit(MIXED, points[:30], targets[:30])
    mean, std = process.predict(points)
    assert mean == pytest.approx(targets, abs=0.25)
    assert std[:30].mean() < std[30:].mean()
    assert process.relevance[0] > 10 * process.relevance[1:].max()


def test_the_likelihood_gradient_is_right():
    points = random_points(MIXED, 10)
    gaps = gaussian_process.squared_gaps(MIXED, points, points)

    def surprise(logs):
        return gaussian_process._negative_log_likelihood(
            np.exp(logs), gaps, np.ones((10, 10)), bowl(points)
        )

    error = check_grad(lambda x: surprise(x)[0], lambda x: surprise(x)[1], rng().normal(size=6))
    assert error < 1e-5

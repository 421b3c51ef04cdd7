"""The expected gain in hypervolume, for any number of objectives.

It is the integral, over all that the front does not yet dominate, of the probability that a
candidate would. That is summed along random rays from the reference point (Zhang and Golovin,
2020), so its time does not grow with the size of the front or explode with the objectives.
"""

import numpy as np

from optuna_llm.numeric.domain import Array
from optuna_llm.numeric.results import Results

_N_RAYS = 24
_EDGES = np.array([0, 0.02, 0.08, 0.25, 0.7])  # of the cells on a ray, from the front outwards


def undominated_cells(results: Results) -> tuple[Array, Array]:
    """The centres of cells beyond the front, as scaled losses, and each cell's volume."""
    front, n_objectives = results.front, results.front.shape[1]
    ideal = front.min(axis=0)
    # Few users want a point that is among the worst quarter in some objective. But every third
    # trial values the whole front, or its ends would never move.
    nadir = np.quantile(results.eligible_losses, 0.75, axis=0)
    if len(results) % 3 == 0:
        nadir = np.maximum(nadir, 2 * front.max(axis=0) - ideal)
    # Where the feasible trials have no spread yet, that of the others stands in.
    extent = 1.1 * np.where(nadir > ideal, nadir - ideal, 0.1)
    reference = ideal + extent

    rays = np.abs(np.random.default_rng(len(results)).standard_normal((_N_RAYS, n_objectives)))
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    reach = (((reference - front) / extent)[:, None] / rays).min(axis=2).max(axis=0)
    edges = reach.clip(0)[:, None] + _EDGES
    middles = (edges[:, 1:] + edges[:, :-1]) / 2
    centres = reference - middles[:, :, None] * rays[:, None] * extent
    return centres.reshape(-1, n_objectives), np.diff(edges**n_objectives).ravel()

"""The four criteria of Multi-Agent LLMs for Adaptive Acquisition, section 3.1."""

import numpy as np

from optuna_llm.numeric.blas import one_thread
from optuna_llm.numeric.candidates import MAX_TRIALS
from optuna_llm.numeric.data import SearchData
from optuna_llm.numeric.domain import Array
from optuna_llm.numeric.gaussian_process import GaussianProcess
from optuna_llm.numeric.gaussian_process import squared_gaps


@one_thread()
def score_criteria(candidates: Array, data: SearchData) -> dict[str, Array]:
    """Each criterion for each candidate, scaled so that the candidates span [0, 1]."""
    gaps = squared_gaps(data.domain, candidates, data.tried[-MAX_TRIALS:])
    distances = np.sqrt(gaps.sum(axis=2))
    density = np.exp(-((distances / (np.median(distances) or 1)) ** 2)).mean(axis=1)
    criteria = {
        "exploitation": -_predict_rank(candidates, data),
        "informativeness": distances.min(axis=1),
        "diversity": distances.mean(axis=1),
        "representativeness": density,
    }
    return {name: (v - v.min()) / (np.ptp(v) or 1) for name, v in criteria.items()}


def _predict_rank(candidates: Array, data: SearchData) -> Array:
    best = data.ranking[:MAX_TRIALS]
    ranks = np.linspace(-1.7, 1.7, len(best))  # of about unit variance
    # Fitted hyperparameters would take longer, and pick no better among so few candidates.
    process = GaussianProcess.typical(data.domain, data.points[best], ranks)
    return process.predict(candidates)[0]

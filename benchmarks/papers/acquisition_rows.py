"""The rows that the second paper's three tasks share (section 4)."""

from typing import Any

from benchmarks.papers.bayesian import BayesianSampler
from benchmarks.papers.bayesian import expected_improvement
from benchmarks.papers.bayesian import upper_confidence_bound
from benchmarks.papers.experiment import Row

N_TRIALS = 30
N_RANDOM_STARTS = 3


def _agents(**options: Any) -> Row:
    return Row("acquisition", N_TRIALS, {"numeric_candidates": False, **options})


ROWS = {
    "random": Row("random", N_TRIALS),
    "ei": Row(BayesianSampler, N_TRIALS, {"acquisition": expected_improvement}),
    "ucb": Row(BayesianSampler, N_TRIALS, {"acquisition": upper_confidence_bound}),
    "two-agents": _agents(),
    "one-agent": _agents(single_agent=True),
    **{
        criterion: _agents(criteria=["exploitation", criterion])
        for criterion in ("informativeness", "diversity", "representativeness")
    },
    "acquisition": Row("acquisition", N_TRIALS),  # our default, with numeric candidates
}

"""Task 5: the Rosenbrock function, unnamed and shifted (second paper, section 4)."""

from pathlib import Path

from benchmarks.papers.acquisition_rows import N_RANDOM_STARTS
from benchmarks.papers.acquisition_rows import ROWS
from benchmarks.papers.experiment import Experiment
from benchmarks.papers.experiment import Problem
from benchmarks.papers.experiment import Size
from benchmarks.tasks import load_suite


def load(size: Size, data_dir: Path | None) -> Experiment:
    (task,) = (t for t in load_suite("analytic", None) if t.name == "analytic/rosenbrock_2d")
    problem = Problem(
        "rosenbrock", "", task.objective, direction="minimize", n_random_starts=N_RANDOM_STARTS
    )
    return Experiment([problem], ROWS)

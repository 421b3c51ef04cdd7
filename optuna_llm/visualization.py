"""Plotly figures of studies and comparisons, in the manner of :mod:`optuna.visualization`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from optuna import Study

from optuna_llm.comparison import Comparison
from optuna_llm.dashboard import charts
from optuna_llm.study.history import observe

if TYPE_CHECKING:
    from optuna_llm.optional_plotly import Figure

__all__ = ["plot_comparison", "plot_proposals", "plot_weights"]


def plot_proposals(study: Study, *, objective: int = 0) -> "Figure":
    """Plot each trial's value, coloured by who proposed it.

    A ring marks an accepted trial or, for a sampler without an acceptance rule, a new best.
    With several objectives it marks the Pareto front. Failed, pruned and infeasible trials are
    crosses in a strip underneath, and so are results too bad for the scale.

    Example:
        .. code-block:: python

            plot_proposals(study).show()

    Args:
        study: A study of any sampler.
        objective: Which of several objectives to plot, counting from 0.
    """
    names = charts.objective_names(study)
    if objective not in range(len(names)):
        raise ValueError(f"objective must be from 0 to {len(names) - 1}. Got {objective!r}.")
    return _figure(charts.proposals(observe(study), names[objective], objective))


def plot_weights(study: Study) -> "Figure":
    """Plot the weight that the strategy agent gave each criterion, trial by trial.

    Args:
        study: A study of :class:`~optuna_llm.LLMAcquisitionSampler`.

    Raises:
        ValueError: No trial of the study has weights.
    """
    chart = charts.weights(observe(study))
    if not chart["data"]:
        raise ValueError("No trial has weights. LLMAcquisitionSampler gives them from trial 3 on.")
    return _figure(chart)


def plot_comparison(comparison: Comparison | Iterable[Study]) -> "Figure":
    """Plot each sampler's best value so far, as a mean over seeds with a confidence band.

    Args:
        comparison: What :func:`~optuna_llm.compare` returned, or some of the studies it made.
    """
    if not isinstance(comparison, Comparison):
        comparison = Comparison(comparison)
    return comparison.plot()


def _figure(chart: charts.Chart) -> "Figure":
    from optuna_llm.optional_plotly import Figure

    return Figure(chart)

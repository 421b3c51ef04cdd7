"""Curves with confidence bands, drawn with Plotly."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np

from optuna_llm.comparison.curves import CONFIDENCE
from optuna_llm.comparison.curves import confidence_band
from optuna_llm.numeric.domain import Array
from optuna_llm.optional_plotly import Figure
from optuna_llm.optional_plotly import colors


def plot_curves(curves: Mapping[str, Array], title: str) -> Figure:
    figure = Figure()
    for (label, rows), color in zip(curves.items(), cycle(colors.qualitative.D3)):
        band, trials = confidence_band(rows), np.arange(1, rows.shape[1] + 1)
        figure.add_scatter(
            x=np.r_[trials, trials[::-1]],
            y=np.r_[band.low, band.high[::-1]],
            mode="none",
            fill="toself",
            fillcolor=color,
            opacity=0.12,
            hoverinfo="skip",
            legendgroup=label,
            showlegend=False,
        )
        legend = {"name": label, "legendgroup": label}
        figure.add_scatter(x=trials, y=band.mean, mode="lines", line_color=color, **legend)
    # With few seeds the first trials' bands would dwarf the means.
    means = np.concatenate([rows.mean(axis=0) for rows in curves.values()])
    margin = 0.15 * np.ptp(means)
    return figure.update_layout(
        title=f"{title}: mean over seeds, with {CONFIDENCE:.0%} confidence bands",
        xaxis_title="Trials",
        yaxis_title="Best value so far",
        yaxis_range=[means.min() - margin, means.max() + margin] if margin > 0 else None,
        hovermode="x unified",
        template="plotly_white",
    )

"""The outcome of a comparison."""

from collections.abc import Iterable
from itertools import cycle
from typing import TYPE_CHECKING
from typing import Self

import numpy as np
import optuna
from optuna import Study
from optuna.storages import BaseStorage

from optuna_llm.comparison import summary
from optuna_llm.comparison.curves import CONFIDENCE
from optuna_llm.comparison.curves import confidence_band
from optuna_llm.comparison.series import line_up
from optuna_llm.comparison.series import n_common_trials
from optuna_llm.comparison.series import read_runs
from optuna_llm.comparison.studies import finished_trials
from optuna_llm.comparison.studies import list_comparisons
from optuna_llm.comparison.table import markdown_table
from optuna_llm.numeric.domain import Array
from optuna_llm.study.observation import sign

if TYPE_CHECKING:
    from optuna_llm.optional_plotly import Figure


class Comparison:
    """The studies that :func:`compare` ran on one objective. Printing it gives the table.

    Args:
        studies: The studies.
        n_trials: How many trials of each to count; by default as many as every sampler has.
            A study that has not got that far is left out.

    Attributes:
        name: The comparison's name.
        direction: The studies' direction.
        n_trials: The trials counted in each study.
        studies: Each sampler's studies, by label and then by seed.
    """

    def __init__(self, studies: Iterable[Study], n_trials: int | None = None) -> None:
        runs = list(read_runs(studies))
        if len({(run.key.name, run.key.problem) for run in runs}) != 1:
            raise ValueError("Pass the studies of one comparison, or use Comparison.load_all.")
        self.name = runs[0].key.name
        self.direction = runs[0].study.direction
        self.n_trials = n_trials or n_common_trials(runs)
        self._series = line_up(runs, self.n_trials)
        self.studies = {label: series.studies for label, series in self._series.items()}

    @classmethod
    def load_all(cls, storage: str | BaseStorage) -> list[Self]:
        """Every comparison in a storage, passing over the studies that belong to none."""
        storage = optuna.storages.get_storage(storage)
        comparisons = []
        for name, study_names in list_comparisons(storage).items():
            studies = [
                optuna.load_study(study_name=study_name, storage=storage)
                for study_name in study_names.values()
            ]
            if any(map(finished_trials, studies)):
                comparisons.append(cls(studies))
                comparisons[-1].name = name
        return comparisons

    @property
    def curves(self) -> dict[str, Array]:
        """Each sampler's best value so far, with a row for each seed and a column for each trial.

        Until a study has a result, it stands at the worst value that any study has.
        """
        return {label: sign(self.direction) * s.curves for label, s in self._series.items()}

    @property
    def caption(self) -> str:
        """How to read the table's values."""
        better = "lower" if sign(self.direction) > 0 else "higher"
        return f"{self.n_trials} trials a study, {better} is better"

    def rows(self) -> list[dict[str, str]]:
        """The table as text by heading, with the best sampler first."""
        return summary.rows(self._series, sign(self.direction))

    def verdicts(self) -> list[str]:
        """Which samplers end ahead of which, and which the seeds cannot tell apart."""
        return summary.verdicts(self._series)

    def plot(self) -> "Figure":
        """The mean best value after each trial, with confidence bands, as a Plotly figure."""
        from optuna_llm.optional_plotly import Figure
        from optuna_llm.optional_plotly import colors

        curves = self.curves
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
            title=f"{self.name}: mean over seeds, with {CONFIDENCE:.0%} confidence bands",
            xaxis_title="Trials",
            yaxis_title="Best value so far",
            yaxis_range=[means.min() - margin, means.max() + margin] if margin > 0 else None,
            hovermode="x unified",
            template="plotly_white",
        )

    def __repr__(self) -> str:
        title = f"{self.name}: {self.caption}"
        parts = [title, markdown_table(self.rows()), "\n".join(self.verdicts()), summary.KEY]
        return "\n\n".join(filter(None, parts))

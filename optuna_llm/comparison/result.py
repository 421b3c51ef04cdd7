"""The outcome of a comparison."""

from collections.abc import Iterable
from itertools import cycle
import textwrap
from typing import TYPE_CHECKING
from typing import Self

import numpy as np
import optuna
from optuna import Study
from optuna.storages import BaseStorage
from optuna.study import StudyDirection

from optuna_llm.comparison import summary
from optuna_llm.comparison.curves import CONFIDENCE
from optuna_llm.comparison.curves import MIN_SEEDS
from optuna_llm.comparison.curves import confidence_band
from optuna_llm.comparison.series import common_limit
from optuna_llm.comparison.series import group_by_sampler
from optuna_llm.comparison.series import line_up
from optuna_llm.comparison.series import read_runs
from optuna_llm.comparison.studies import Limit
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
        n_trials: How many trials of each to count.
        timeout: How many seconds of each to count. With neither limit, that of the longest run
            that two samplers finished. A study that has not got that far is left out.

    Attributes:
        name: The comparison's name.
        direction: The studies' direction. With several objectives, the hypervolume is maximized.
        n_trials: The trials counted in each study, or ``None`` if only time limits them.
        timeout: The seconds counted in each study, or ``None``.
        steps: The trials, or under a ``timeout`` the seconds, at which the curves are read.
        studies: Each sampler's studies, by label and then by seed.
    """

    def __init__(
        self, studies: Iterable[Study], n_trials: int | None = None, timeout: float | None = None
    ) -> None:
        runs = list(read_runs(studies))
        if len({(run.key.name, run.key.problem) for run in runs}) != 1:
            raise ValueError("Pass the studies of one comparison, or use Comparison.load_all.")
        samplers = group_by_sampler(runs)
        is_given = n_trials is not None or timeout is not None
        self._limit = Limit(n_trials, timeout) if is_given else common_limit(samplers)
        self._notes = summary.left_out(samplers, self._limit)
        if not is_given and any(self._limit.is_reached(run.trials[:-1]) for run in runs):
            self._notes.append(f"Some studies ran further, and count up to {self._limit}.")
        self.steps, self._results = line_up(samplers, self._limit)

        directions = runs[0].study.directions
        self._heading = "Best" if len(directions) == 1 else summary.HYPERVOLUME
        self.direction = directions[0] if len(directions) == 1 else StudyDirection.MAXIMIZE
        self.name = runs[0].key.name
        self.n_trials, self.timeout = self._limit.n_trials, self._limit.timeout
        self.studies = {label: results.studies for label, results in self._results.items()}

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
        """Each sampler's best value so far, with a row for each seed and a column for each step.

        Until a study has a result, it stands at the worst value that any study has.
        """
        return {label: sign(self.direction) * s.curves for label, s in self._results.items()}

    @property
    def caption(self) -> str:
        """How to read the table's values."""
        better = "lower" if sign(self.direction) > 0 else "higher"
        parts = [f"{self._limit} a study", f"{better} is better", summary.models(self._results)]
        return ", ".join(filter(None, parts))

    @property
    def legend(self) -> str:
        """What the table's columns mean."""
        return summary.legend(self._results, self._heading, is_timed=self.timeout is not None)

    def rows(self) -> list[dict[str, str]]:
        """The table as text by heading, with the best sampler first."""
        times = None if self.timeout is None else self.steps
        return summary.rows(self._results, self._heading, sign(self.direction), times)

    def verdicts(self) -> list[str]:
        """Which samplers end ahead, which the seeds cannot tell apart, and what was left out."""
        return summary.verdicts(self._results) + self._notes

    def plot(self) -> "Figure":
        """The mean best value after each trial, with confidence bands, as a Plotly figure."""
        from optuna_llm.optional_plotly import Figure
        from optuna_llm.optional_plotly import colors

        curves = self.curves
        figure = Figure()
        for (label, rows), color in zip(curves.items(), cycle(colors.qualitative.D3)):
            band = confidence_band(rows)
            figure.add_scatter(
                x=np.r_[self.steps, self.steps[::-1]],
                y=np.r_[band.low, band.high[::-1]],
                mode="none",
                fill="toself",
                fillcolor=color,
                opacity=0.12,
                hoverinfo="skip",
                legendgroup=label,
                showlegend=False,
            )
            names = {"name": label, "legendgroup": label}
            figure.add_scatter(x=self.steps, y=band.mean, mode="lines", line_color=color, **names)
        # With few seeds the first trials' bands would dwarf the means.
        means = np.concatenate([rows.mean(axis=0) for rows in curves.values()])
        margin = 0.15 * np.ptp(means)
        has_bands = max(map(len, curves.values())) >= MIN_SEEDS
        quantity = "Best value" if self._heading == "Best" else self._heading
        bands = f" (mean and {CONFIDENCE:.0%} band)" if has_bands else ""
        return figure.update_layout(
            title=self.name,
            xaxis_title="Trials" if self.timeout is None else "Seconds",
            yaxis_title=f"{quantity} so far{bands}",
            yaxis_range=[means.min() - margin, means.max() + margin] if margin > 0 else None,
            hovermode="x unified",
            template="plotly_white",
        )

    def __repr__(self) -> str:
        title = f"{self.name}: {self.caption}"
        verdicts, legend = "\n".join(self.verdicts()), textwrap.fill(self.legend, width=80)
        parts = [title, markdown_table(self.rows()), verdicts, legend]
        return "\n\n".join(filter(None, parts))

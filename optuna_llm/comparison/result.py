"""The outcome of a comparison."""

from collections import Counter
from collections import defaultdict
from collections.abc import Iterable
from itertools import combinations
import math
from typing import TYPE_CHECKING
from typing import Self

import numpy as np
import optuna
from optuna import Study
from optuna.storages import BaseStorage
from optuna.trial import FrozenTrial
from optuna.trial import TrialState

from optuna_llm.comparison.curves import CONFIDENCE
from optuna_llm.comparison.curves import best_so_far
from optuna_llm.comparison.curves import is_ahead
from optuna_llm.comparison.curves import trials_to_match
from optuna_llm.comparison.entry import Entry
from optuna_llm.comparison.losses import finished_trials
from optuna_llm.comparison.losses import loss
from optuna_llm.comparison.running import STOPPED_KEY
from optuna_llm.comparison.table import NOTHING
from optuna_llm.comparison.table import markdown_table
from optuna_llm.numeric.domain import Array
from optuna_llm.study.observation import sign
from optuna_llm.study.records import spend

if TYPE_CHECKING:
    from optuna_llm.optional_plotly import Figure

KEY = (
    "Best: mean ± standard deviation over seeds. Match: trials until the mean reaches\n"
    f"that baseline's best. Ahead: by a paired t-test at {CONFIDENCE:.0%}."
)


class Comparison:
    """The studies that :func:`compare` ran on one objective. Printing it gives the table.

    Args:
        studies: The studies, each with a finished trial.
        n_trials: How many trials of each to count; by default as many as every sampler has.
            A study that has not got that far is left out.

    Attributes:
        name: The comparison's name.
        direction: The studies' direction.
        n_trials: The trials counted in each study.
        studies: Each sampler's studies, by label and then by seed.
    """

    def __init__(self, studies: Iterable[Study], n_trials: int | None = None) -> None:
        entries = {entry: study for study in studies if (entry := Entry.of(study))}
        if len({(entry.name, entry.problem) for entry in entries}) != 1:
            raise ValueError("Pass the studies of one comparison, or use Comparison.load_all.")
        entry, study = next(iter(entries.items()))
        self.name, self.direction = entry.name, study.direction

        by_label = _by_label(entries)
        reach = min(max(map(_reach, seeds.values())) for seeds in by_label.values())
        longest = max(len(finished_trials(study)) for study in entries.values())
        self.n_trials = n_trials or int(min(reach, longest))
        self.studies = {
            label: complete
            for label, seeds in by_label.items()
            if (complete := {k: s for k, s in seeds.items() if _reach(s) >= self.n_trials})
        }
        self._trials = {
            label: [finished_trials(study)[: self.n_trials] for study in seeds.values()]
            for label, seeds in self.studies.items()
        }
        self._curves = self._read_curves()

    @classmethod
    def load_all(cls, storage: str | BaseStorage) -> list[Self]:
        """Every comparison in a storage, passing over the studies that belong to none."""
        storage = optuna.storages.get_storage(storage)
        groups = defaultdict(list)
        for name in optuna.get_all_study_names(storage):
            study = optuna.load_study(study_name=name, storage=storage)
            if (entry := Entry.of(study)) and finished_trials(study):
                groups[entry.name, entry.problem].append(study)
        return [cls(studies) for studies in groups.values()]

    @property
    def curves(self) -> dict[str, Array]:
        """Each sampler's best value so far, with a row for each seed and a column for each trial.

        Until a study has a result, it stands at the worst value that any study has.
        """
        return {label: sign(self.direction) * curves for label, curves in self._curves.items()}

    def rows(self) -> list[dict[str, str]]:
        """The table as text by heading, with the best sampler first."""
        return [self._row(label) for label in self._ranking()]

    def verdicts(self) -> list[str]:
        """Which samplers end ahead of which, and which the seeds cannot tell apart."""
        if np.isnan(list(self._finals().values())).all():
            return ["No trial gave a value to compare."]
        ahead: dict[str, list[str]] = defaultdict(list)
        level: dict[str, list[str]] = defaultdict(list)
        for better, worse in combinations(self._ranking(), 2):
            is_clear = is_ahead(self._paired(better, worse), self._paired(worse, better))
            (ahead if is_clear else level)[better].append(worse)
        return [
            *(f"{label} is ahead of {', '.join(rest)}." for label, rest in ahead.items()),
            *(f"The seeds cannot tell {a} from {' or '.join(b)}." for a, b in level.items()),
        ]

    def plot(self) -> "Figure":
        """The mean best value after each trial, with confidence bands, as a Plotly figure."""
        from optuna_llm.comparison.figure import plot_curves

        return plot_curves(self.curves, title=self.name)

    def __repr__(self) -> str:
        better = "lower" if sign(self.direction) > 0 else "higher"
        title = f"{self.name}: {self.n_trials} trials a study, {better} is better"
        parts = [title, markdown_table(self.rows()), "\n".join(self.verdicts()), KEY]
        return "\n\n".join(part for part in parts if part)

    def _read_curves(self) -> dict[str, Array]:
        losses = {}
        for label, studies in self._trials.items():
            losses[label] = np.full((len(studies), self.n_trials), np.nan)
            for row, trials in zip(losses[label], studies, strict=True):
                row[: len(trials)] = [loss(trial, self.direction) for trial in trials]
        worst = np.fmax.reduce(np.concatenate(list(losses.values())), axis=None)
        return {label: np.fmin(best_so_far(rows), worst) for label, rows in losses.items()}

    def _finals(self) -> dict[str, float]:
        return {label: curves[:, -1].mean() for label, curves in self._curves.items()}

    def _ranking(self) -> list[str]:
        return sorted(self._curves, key=self._finals().__getitem__)

    def _paired(self, label: str, rival: str) -> Array:
        return self._curves[label][[seed in self.studies[rival] for seed in self.studies[label]]]

    def _row(self, label: str) -> dict[str, str]:
        trials = [trial for study in self._trials[label] for trial in study]
        row = {"Sampler": label, "Seeds": str(len(self.studies[label])), "Best": self._best(label)}
        for rival, target in self._finals().items():
            if _is_baseline(self._trials[rival][0]):
                count = trials_to_match(self._curves[label], target)
                cell = str(count or f">{self.n_trials}")
                row[f"Match {rival}"] = NOTHING if rival == label else cell
        return row | _mishaps(trials) | _expenses(trials)

    def _best(self, label: str) -> str:
        losses = [[loss(t, self.direction) for t in trials] for trials in self._trials[label]]
        bests = sign(self.direction) * np.array([np.fmin.reduce(row) for row in losses])
        if n_empty := np.isnan(bests).sum():
            return f"none in {n_empty} of {len(bests)} seeds"
        spread = f" ± {bests.std(ddof=1):.2g}" if len(bests) > 1 else ""
        return f"{bests.mean():.5g}{spread}"


def _by_label(entries: dict[Entry, Study]) -> dict[str, dict[int, Study]]:
    """A label that was used with several settings gets a row for each."""
    n_settings = Counter(label for label, _ in {(e.label, e.settings) for e in entries})
    grouped: dict[str, dict[int, Study]] = defaultdict(dict)
    for entry in sorted(entries, key=lambda entry: entry.seed):
        suffix = f" ({entry.settings})" if n_settings[entry.label] > 1 else ""
        grouped[entry.label + suffix][entry.seed] = entries[entry]
    return grouped


def _reach(study: Study) -> float:
    """Up to which trial the study's best is known: for ever, if it stopped of its own accord."""
    return math.inf if study.user_attrs.get(STOPPED_KEY) else len(finished_trials(study))


def _is_baseline(trials: list[FrozenTrial]) -> bool:
    return not any("llm:source" in trial.user_attrs for trial in trials)


def _mishaps(trials: list[FrozenTrial]) -> dict[str, str]:
    states = Counter(trial.state for trial in trials)
    sources = Counter(trial.user_attrs.get("llm:source") for trial in trials)
    cells = {"Failed": str(states[TrialState.FAIL])}
    if states[TrialState.PRUNED]:
        cells["Pruned"] = str(states[TrialState.PRUNED])
    if not _is_baseline(trials):
        cells["Fallbacks"] = str(sources["fallback"])
    return cells


def _expenses(trials: list[FrozenTrial]) -> dict[str, str]:
    if _is_baseline(trials):
        return {}
    spent = spend(trials)
    tokens = spent.get("input_tokens", 0) + spent.get("output_tokens", 0)
    return {
        "Tokens": f"{tokens:,}" if tokens else NOTHING,
        "Cost": f"${spent['cost_usd']:.4f}" if "cost_usd" in spent else NOTHING,
    }

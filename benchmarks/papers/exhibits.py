"""What the papers show besides tables: the best artifact, and the weights over time."""

from collections import defaultdict
from collections.abc import Mapping
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
import numpy as np
from optuna import Study
import yaml

from optuna_llm.comparison.studies import loss
from optuna_llm.study.records import ARTIFACT_PREFIX
from optuna_llm.study.records import read_record

_COLORS = {
    "exploitation": "#D55E00",
    "informativeness": "#0072B2",
    "diversity": "#009E73",
    "representativeness": "#CC79A7",
}


def write_best_artifact(studies: Sequence[Study], path: Path) -> None:
    """The best by validation score, if the studies have artifacts."""
    best = min(studies, key=lambda study: loss(study.best_trial, study.direction)).best_trial
    for key, artifact in best.user_attrs.items():
        if key.startswith(ARTIFACT_PREFIX):
            text = yaml.safe_dump(artifact, sort_keys=False, default_flow_style=None, width=99)
            path.write_text(text, encoding="utf-8")


def draw_weights(studies: Mapping[str, Sequence[Study]], path: Path) -> None:
    """A panel for each row that has weights, with the mean over its studies at each trial."""
    panels = {label: weights for label, runs in studies.items() if (weights := _weights(runs))}
    if not panels:
        return
    n_columns = min(3, len(panels))
    n_rows = -(-len(panels) // n_columns)
    figure = Figure(figsize=(max(7, 3.4 * n_columns), 2.6 * n_rows + 0.5), layout="constrained")
    lines = {}
    for index, (label, weights) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(n_rows, n_columns, index, xlabel="Trial", ylabel="Weight")
        for name, by_trial in weights.items():
            numbers = sorted(by_trial)
            means = [np.mean(by_trial[number]) for number in numbers]
            (lines[name],) = axes.plot(numbers, means, color=_COLORS[name])
        axes.set(title=label, ylim=(-0.02, 1.02))
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=110)


def _weights(studies: Sequence[Study]) -> dict[str, dict[int, list[float]]]:
    weights: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for trial in (trial for study in studies for trial in study.get_trials(deepcopy=False)):
        record = read_record(trial)
        for name, weight in record.details.get("weights", {}).items() if record else ():
            weights[name][trial.number].append(weight)
    return weights

"""The regret curves as a picture."""

from itertools import cycle
from pathlib import Path
import re

from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter
from matplotlib.ticker import LogLocator
from matplotlib.ticker import NullFormatter
import numpy as np

from optuna_llm.comparison.curves import confidence_band
from optuna_llm.numeric.domain import Array

# Okabe and Ito's colours, which readers with any colour vision can tell apart.
_STYLES = {
    "guided": ("LLMGuidedSampler", "#D55E00"),
    "greedy": ("LLMGreedySampler", "#882255"),
    "annealing": ("LLMAnnealingSampler", "#999933"),
    "opro": ("OPROLiteSampler", "#332288"),
    "acquisition": ("LLMAcquisitionSampler", "#56B4E9"),
    "tpe": ("TPE", "#0072B2"),
    "random": ("Random", "#888888"),
    "cmaes": ("CMA-ES", "#CC79A7"),
    "gp": ("GPSampler", "#009E73"),
    "smac": ("SMAC", "#E69F00"),
    "nsga": ("NSGA-II", "#000000"),
}
_VARIANTS = {
    "none": "no advice",
    "space": "space declared",
    "defaults": "defaults first",
    "written": "strong model",
    "scores": "no diagnostics",
    "code": "shown the code",
    "paper": "two agents",
    "single": "one agent",
}


def draw_curves(curves: dict[str, Array], title: str, path: Path) -> None:
    """One line a row, as far as all rows go. A control is its sampler's colour, dashed."""
    n_trials = min(rows.shape[1] for rows in curves.values())
    trials = np.arange(1, n_trials + 1)
    figure = Figure(figsize=(9, 4.6), layout="constrained")
    axes = figure.subplots()
    bands = {label: confidence_band(rows[:, :n_trials]) for label, rows in curves.items()}
    dashes = {sampler: cycle(["--", ":", "-.", (0, (6, 1, 1, 1, 1, 1))]) for sampler in _STYLES}
    for label in sorted(bands, key=lambda label: -bands[label].mean[-1]):  # the legend's order
        sampler = next(name for name in _STYLES if label.startswith(name))
        (name, color), variant = _STYLES[sampler], label.removeprefix(sampler)
        low, mean, high = bands[label]
        style = next(dashes[sampler]) if variant else "-"
        width = 2.4 if label == "guided" else 1.5
        axes.plot(trials, mean, color=color, ls=style, lw=width, label=name + _in_words(variant))
        axes.fill_between(trials, low, high, color=color, alpha=0.12, lw=0)

    # The first trial, often random, would squash the rest.
    means = np.concatenate([band.mean[min(1, n_trials - 1) :] for band in bands.values()])
    axes.set(xlabel="Trials", ylabel="Mean regret (lower is better)", yscale="log")
    axes.set(xlim=(0, n_trials), ylim=(0.7 * means[means > 0].min(), 1.2 * means.max()))
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter(FormatStrFormatter("%g"))
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.set_title(title, loc="left")
    axes.grid(color="0.92")
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, handlelength=3, loc="center left", bbox_to_anchor=(1.01, 0.5))
    figure.savefig(path, dpi=160)


def _in_words(variant: str) -> str:
    for variant_name, words in _VARIANTS.items():
        variant = variant.replace(f"+{variant_name}", f", {words}")
    return re.sub(r"\+(\w+)", r", \1 advice", variant).replace("@", ", ")

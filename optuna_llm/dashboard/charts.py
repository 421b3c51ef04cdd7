"""A study's charts as Plotly's JSON, which takes no Plotly to write."""

from collections import defaultdict
from collections.abc import Sequence
import html
import math
from typing import Any
from typing import NamedTuple
from typing import TypeVar

from optuna import Study

from optuna_llm.study import storage
from optuna_llm.study.observation import Observation

T = TypeVar("T")
Chart = dict[str, Any]

_NO_SOURCE = "trial"
# Colours that colour-blind readers can tell apart.
_COLORS = {
    "model": "#D55E00",
    "numeric": "#0072B2",
    "fallback": "#CC79A7",
    "user": "#009E73",
    _NO_SOURCE: "#777777",
}
_WEIGHT_COLORS = ["#332288", "#88CCEE", "#44AA99", "#DDCC77"]
_GRID = {"gridcolor": "#E8E8E8", "zeroline": False, "automargin": True}


class _Point(NamedTuple):
    number: int
    source: str
    value: float | str  # or a word that says why there is none
    is_best: bool
    is_accepted: bool


def value_names(study: Study) -> list[str]:
    """What to call each objective."""
    numbered = [f"Objective {index}" for index in range(len(study.directions))]
    return storage.read_metric_names(study) or (numbered if numbered[1:] else ["Objective value"])


def proposals(
    trials: Sequence[Observation],
    value_name: str,
    objective: int = 0,
    max_points: int | None = None,
) -> Chart:
    """Each trial's value, coloured by who proposed it, and ringed if it was accepted."""
    points = _read_points(trials, objective)
    shown = _thin_by_kind(points, max_points)
    valued = [p for p in shown if not isinstance(p.value, str)]
    valueless = [p for p in shown if isinstance(p.value, str)]

    bests = [p for p in valued if p.is_best]
    steps = [*bests, bests[-1]._replace(number=points[-1].number)] if bests else []
    line = {"color": "#AAAAAA", "shape": "hv", "width": 1.5}
    data = [_trace("best so far", steps, mode="lines", line=line, hoverinfo="skip")]
    for source, color in _COLORS.items():
        dots = [p for p in valued if p.source == source]
        crosses = [p for p in valueless if p.source == source]
        cross = {"color": color, "size": 8, "symbol": "x"}
        data.append(_trace(source, dots, marker={"color": color, "size": 8}))
        data.append(_trace(source, crosses, marker=cross, yaxis="y2", showlegend=not dots))
    accepted = [p for p in valued if p.is_accepted]
    ring = {"color": "#222222", "size": 15, "symbol": "circle-open"}
    name = "accepted" if accepted else "new best"  # Not every sampler has an acceptance rule.
    data.append(_trace(name, accepted or bests, marker=ring, hoverinfo="skip"))

    has_sources = any(p.source != _NO_SOURCE for p in points)
    title = "Who proposed each trial" if has_sources else "History"
    layout = _layout(title, value_name, len(shown), len(points))
    if valueless:  # They get a strip of their own, under the others.
        layout["yaxis"]["domain"] = [0.22, 1]
        layout["yaxis2"] = {"domain": [0, 0.18], "type": "category", "dtick": 1, **_GRID}
        layout["xaxis"]["anchor"] = "y2"
    return {"data": [trace for trace in data if trace["x"]], "layout": layout}


def weights(trials: Sequence[Observation], max_points: int | None = None) -> Chart:
    """The strategy agent's weights, stacked. A study without any gives a chart without data."""
    weighed = [t for t in trials if t.is_finished and t.record and t.record.details.get("weights")]
    shown = {t.number: t.record.details["weights"] for t in _thin(weighed, max_points) if t.record}
    data = [
        {
            "type": "bar",
            "name": html.escape(criterion),
            "x": list(shown),
            "y": [round(weights.get(criterion, 0), 3) for weights in shown.values()],
        }
        for criterion in dict.fromkeys(name for weights in shown.values() for name in weights)
    ]
    layout = _layout("Strategy weights", "Weight", len(shown), len(weighed))
    layout |= {"barmode": "stack", "bargap": 0.1, "colorway": _WEIGHT_COLORS}
    return {"data": data, "layout": layout}


def _read_points(trials: Sequence[Observation], objective: int) -> list[_Point]:
    points, best = [], math.inf
    for trial in trials:
        if trial.is_finished:
            value = _value(trial, objective)
            loss = math.inf if isinstance(value, str) else value * trial.signs[objective]
            source = trial.trial.user_attrs.get("llm:source", _NO_SOURCE)
            points.append(_Point(trial.number, source, value, loss < best, trial.is_accepted))
            best = min(best, loss)
    return points


def _value(trial: Observation, objective: int) -> float | str:
    if not trial.is_complete:
        return "pruned" if trial.state.name == "PRUNED" else "failed"
    if trial.violation:
        return "infeasible"
    value = float(trial.trial.values[objective])
    return value if math.isfinite(value) else "infinite"  # which JSON cannot hold


def _thin_by_kind(points: list[_Point], limit: int | None) -> list[_Point]:
    """Each kind gets an equal share, so that the model's few trials and the gains all stay."""
    if limit is None or len(points) <= limit:
        return points
    kinds = defaultdict(list)
    for point in points:
        kinds[point.source, point.is_best, point.is_accepted].append(point)
    return sorted(p for kind in kinds.values() for p in _thin(kind, limit // len(kinds)))


def _thin(items: list[T], limit: int | None) -> list[T]:
    """Evenly spaced items, the last among them."""
    step = math.ceil(len(items) / limit) if limit and items else 1
    return items[::-step][::-1]


def _trace(name: str, points: list[_Point], **style: Any) -> dict[str, Any]:
    x, y = [p.number for p in points], [p.value for p in points]
    return {"name": name, "legendgroup": name, "x": x, "y": y, "mode": "markers", **style}


def _layout(title: str, y_title: str, n_shown: int, n_trials: int) -> dict[str, Any]:
    if n_shown < n_trials:
        title += f" ({n_shown:,} of {n_trials:,} trials shown)"
    whole_ticks = {"dtick": 1} if n_trials < 10 else {}
    return {
        "title": {"text": title, "x": 0.02},
        "xaxis": {"title": {"text": "Trial"}, **whole_ticks, **_GRID},
        # Plotly reads tags in text, links among them.
        "yaxis": {"title": {"text": html.escape(y_title, quote=False)}, **_GRID},
        "legend": {"orientation": "h", "y": 1, "yanchor": "bottom", "traceorder": "normal"},
        "showlegend": True,
        "margin": {"t": 90, "r": 20, "b": 50, "l": 60},
        "plot_bgcolor": "white",
    }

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
_RING = {"color": "#222222", "size": 15, "symbol": "circle-open"}
_OFF_SCALE = 20  # times as far from the best as three quarters of the trials are


class _Point(NamedTuple):
    number: int
    source: str
    value: float | str  # or a word that says why there is none
    is_best: bool
    is_ringed: bool


class _Scale(NamedTuple):
    is_log: bool
    worst_loss: float  # that is drawn on the axis


def objective_names(study: Study) -> list[str]:
    return storage.read_metric_names(study) or default_names(len(study.directions))


def default_names(n_objectives: int) -> list[str]:
    if n_objectives == 1:
        return ["Objective value"]
    return [f"Objective {index}" for index in range(n_objectives)]


def better(sign: int) -> str:
    return "lower is better" if sign > 0 else "higher is better"


def best_trials(trials: Sequence[Observation]) -> list[Observation]:
    """The feasible Pareto front, by its first objective. Of equal trials it has the first."""
    feasible = [trial for trial in trials if trial.is_complete and not trial.violation]
    front: list[Observation] = []
    for trial in sorted(feasible, key=lambda trial: trial.losses):
        if not any(member.weakly_dominates(trial) for member in reversed(front)):
            front.append(trial)
    return front


def proposals(
    trials: Sequence[Observation], name: str, objective: int = 0, max_points: int | None = None
) -> Chart:
    """Each trial's value, coloured by who proposed it, with rings on those that were gains."""
    trials = [trial for trial in trials if trial.is_finished]
    if not trials:
        return {"data": [], "layout": _layout("History", {"title": _title(name)}, 0, 0)}
    scale = _scale(trials, objective)
    ring_name, ringed = _rings(trials)
    points = _read_points(trials, objective, scale, ringed)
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
    rings = [p for p in valued if p.is_ringed]
    data.append(_trace(ring_name, rings, marker=_RING, hoverinfo="skip"))

    has_sources = any(p.source != _NO_SOURCE for p in points)
    title = "Who proposed each trial" if has_sources else "History"
    axis = _value_axis(name, trials[0].signs[objective], scale)
    layout = _layout(title, axis, len(shown), len(points))
    if valueless:  # They get a strip of their own, under the others.
        layout["yaxis"]["domain"] = [0.22, 1]
        layout["yaxis2"] = {"domain": [0, 0.18], "type": "category", "dtick": 1, **_GRID}
        layout["xaxis"]["anchor"] = "y2"
    return {"data": [trace for trace in data if trace["x"]], "layout": layout}


def pareto_front(trials: Sequence[Observation], names: Sequence[str], objective: int) -> Chart:
    """The feasible trials in the plane of the first objective and another, the front ringed."""
    front = set(best_trials(trials))
    valued = [t for t in trials if all(isinstance(_value(t, i), float) for i in (0, objective))]
    if not valued:
        return {"data": [], "layout": {}}
    x, y = _scale(valued, 0), _scale(valued, objective)
    shown = [
        trial
        for trial in valued
        if trial in front
        or (trial.losses[0] <= x.worst_loss and trial.losses[objective] <= y.worst_loss)
    ]

    def trace(name: str, members: list[Observation], **style: Any) -> dict[str, Any]:
        return {
            "name": name,
            "x": [_value(trial, 0) for trial in members],
            "y": [_value(trial, objective) for trial in members],
            "text": [f"Trial {trial.number}" for trial in members],
            "mode": "markers",
            **style,
        }

    data = []
    for source, color in _COLORS.items():
        members = [trial for trial in shown if _source(trial) == source]
        data.append(trace(source, members, marker={"color": color, "size": 8}))
    rings = [trial for trial in shown if trial in front]
    data.append(trace("Pareto front", rings, marker=_RING, hoverinfo="skip"))

    signs = valued[0].signs
    y_axis = _value_axis(names[objective], signs[objective], y)
    layout = _layout("Pareto front", y_axis, len(shown), len(valued))
    layout["xaxis"] = _value_axis(names[0], signs[0], x) | _GRID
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
    layout = _layout("Strategy weights", {"title": _title("Weight")}, len(shown), len(weighed))
    layout |= {"barmode": "stack", "bargap": 0.1, "colorway": _WEIGHT_COLORS}
    return {"data": data, "layout": layout}


def _scale(trials: Sequence[Observation], objective: int) -> _Scale:
    """A scale on which a few huge values do not flatten the rest."""
    losses = sorted(t.losses[objective] for t in trials if isinstance(_value(t, objective), float))
    if len(losses) < 3:
        return _Scale(False, math.inf)
    best, typical = losses[0], losses[(len(losses) - 1) * 3 // 4]
    if trials[0].signs[objective] > 0 and 0 < 10 * best < typical:
        return _Scale(True, typical * 1e6)
    return _Scale(False, best + _OFF_SCALE * (typical - best) if typical > best else math.inf)


def _rings(trials: Sequence[Observation]) -> tuple[str, set[int] | None]:
    """What a ring means, and the trials that get one: by default, each new best."""
    if len(trials[0].signs) > 1:
        return "Pareto front", {trial.number for trial in best_trials(trials)}
    accepted = {trial.number for trial in trials if trial.is_accepted}
    return ("accepted", accepted) if accepted else ("new best", None)


def _read_points(
    trials: Sequence[Observation], objective: int, scale: _Scale, ringed: set[int] | None
) -> list[_Point]:
    points, best = [], math.inf
    for trial in trials:
        value = _value(trial, objective)
        loss = math.inf if isinstance(value, str) else trial.losses[objective]
        if scale.worst_loss < loss < math.inf:
            value = "far worse"
        is_ringed = loss < best if ringed is None else trial.number in ringed
        points.append(_Point(trial.number, _source(trial), value, loss < best, is_ringed))
        best = min(best, loss)
    return points


def _source(trial: Observation) -> str:
    return str(trial.trial.user_attrs.get("llm:source", _NO_SOURCE))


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
        kinds[point.source, point.is_best, point.is_ringed].append(point)
    return sorted(p for kind in kinds.values() for p in _thin(kind, limit // len(kinds)))


def _thin(items: list[T], limit: int | None) -> list[T]:
    """Evenly spaced items, the last among them."""
    step = math.ceil(len(items) / limit) if limit and items else 1
    return items[::-step][::-1]


def _trace(name: str, points: list[_Point], **style: Any) -> dict[str, Any]:
    x, y = [p.number for p in points], [p.value for p in points]
    return {"name": name, "legendgroup": name, "x": x, "y": y, "mode": "markers", **style}


def _title(text: str) -> dict[str, str]:
    return {"text": html.escape(text, quote=False)}  # Plotly reads tags, links among them.


def _value_axis(name: str, sign: int, scale: _Scale) -> dict[str, Any]:
    axis = {"title": _title(f"{name} ({better(sign)})"), "exponentformat": "e"}
    return axis | {"type": "log"} if scale.is_log else axis


def _layout(title: str, y_axis: dict[str, Any], n_shown: int, n_trials: int) -> dict[str, Any]:
    if n_shown < n_trials:
        title += f" ({n_shown:,} of {n_trials:,} trials shown)"
    whole_ticks = {"dtick": 1} if n_trials < 10 else {}
    return {
        "title": {"text": title, "x": 0.02},
        "xaxis": {"title": _title("Trial"), **whole_ticks, **_GRID},
        "yaxis": y_axis | _GRID,
        "legend": {"orientation": "h", "y": 1, "yanchor": "bottom", "traceorder": "normal"},
        "showlegend": True,
        "margin": {"t": 90, "r": 20, "b": 50, "l": 60},
        "modebar": {"remove": ["sendChartToCloud"]},
        "plot_bgcolor": "white",
    }

"""One self-contained HTML page about everything in a storage."""

import html
import json
from typing import Any

import optuna
from optuna import Study
from optuna.storages import BaseStorage

from optuna_llm.comparison import Comparison
from optuna_llm.comparison.curves import CONFIDENCE
from optuna_llm.comparison.summary import KEY
from optuna_llm.dashboard import charts
from optuna_llm.dashboard.notes import changes
from optuna_llm.study import records
from optuna_llm.study.history import observe
from optuna_llm.study.observation import Observation


def render_report(storage: str | BaseStorage) -> str:
    """Return a page with each comparison's curves and table, and each study's decisions.

    The page needs no network. It holds every prompt and reply, but not the storage's address.

    Args:
        storage: An Optuna storage or its URL.
    """
    from optuna_llm.optional_plotly import get_plotlyjs  # first, for its hint at the extra

    import jinja2  # isort: skip

    storage = optuna.storages.get_storage(storage)  # once, so that its cache of trials is shared
    names = sorted(optuna.get_all_study_names(storage))
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    return templates.get_template("report.html").render(
        comparisons=[(c, _curves(c)) for c in Comparison.load_all(storage)],
        studies=[_study(optuna.load_study(study_name=name, storage=storage)) for name in names],
        key=f"Curves: mean over seeds, with {CONFIDENCE:.0%} bands. {KEY}",
        changes=changes,
        expense=_expense,
        plotly=get_plotlyjs(),
    )


def _curves(comparison: Comparison) -> str:
    # Plotly reads tags in text, links among them. The heading does for a title.
    figure = comparison.plot().update_layout(title=None, margin_t=20)
    for trace in figure.data:
        trace.name = html.escape(trace.name or "", quote=False)
    return str(figure.to_json())


def _study(study: Study) -> dict[str, Any]:
    trials = [t for t in observe(study) if t.has_started]
    by_number: dict[int | None, Observation] = {trial.number: trial for trial in trials}
    names = charts.value_names(study)
    figures = [charts.proposals(trials, name, index) for index, name in enumerate(names)]
    figures.append(charts.weights(trials))
    return {
        "name": study.study_name,
        "facts": _facts(trials),
        "figures": [json.dumps(figure) for figure in figures if figure["data"]],
        "trials": [(t, by_number.get(t.record.incumbent) if t.record else None) for t in trials],
    }


def _facts(trials: list[Observation]) -> list[str]:
    facts = [f"trials: {len(trials):,}"]
    feasible = [trial for trial in trials if not trial.violation]
    if feasible and len(feasible[0].losses) == 1:
        best = min(feasible, key=lambda trial: trial.losses)
        facts.append(f"best: {best.result()} at trial {best.number}")
    if calls := [call for trial in trials for call in trial.calls]:
        facts += [f"model calls: {len(calls):,}", *_expense(calls)]
    return facts


def _expense(calls: list[records.Call]) -> list[str]:
    """Tokens and cost in words, as far as there were any."""
    used = records.usage(calls)
    tokens = records.count_tokens(used)
    words = [f"{tokens:,} tokens"] if tokens else []
    return [*words, f"${used['cost_usd']:.4f}"] if used.get("cost_usd") else words

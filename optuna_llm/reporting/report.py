"""One self-contained HTML page about everything in a storage."""

import html
from importlib import resources
import json
from string import Template

import optuna
from optuna import Study
from optuna.storages import BaseStorage

from optuna_llm.comparison import Comparison
from optuna_llm.comparison.curves import CONFIDENCE
from optuna_llm.comparison.summary import KEY
from optuna_llm.comparison.table import NOTHING
from optuna_llm.dashboard import charts
from optuna_llm.reporting.decisions import decisions
from optuna_llm.reporting.decisions import expense
from optuna_llm.reporting.markup import Html
from optuna_llm.reporting.markup import fold
from optuna_llm.reporting.markup import join
from optuna_llm.reporting.markup import table
from optuna_llm.reporting.markup import tag
from optuna_llm.study.history import observe
from optuna_llm.study.observation import Observation


def render_report(storage: str | BaseStorage) -> str:
    """Return a page with each comparison's curves and table, and each study's decisions.

    The page needs no network. It holds every prompt and reply, but not the storage's address.

    Args:
        storage: An Optuna storage or its URL.
    """
    from optuna_llm.optional_plotly import get_plotlyjs

    storage = optuna.storages.get_storage(storage)  # once, so that its cache of trials is shared
    names = sorted(optuna.get_all_study_names(storage))
    studies = [optuna.load_study(study_name=name, storage=storage) for name in names]
    body = join(
        *map(_comparison, Comparison.load_all(storage)),
        tag("h2", "Studies"),
        tag("p", "Open one to see its decisions." if studies else "This storage has none yet."),
        *(_study(study, is_open=len(studies) == 1) for study in studies),
    )
    page = resources.files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    return Template(page).substitute(body=body, plotly=get_plotlyjs())


def _comparison(comparison: Comparison) -> Html:
    # Plotly reads tags in text, links among them. The heading does for a title.
    figure = comparison.plot().update_layout(title=None, margin_t=20)
    for trace in figure.data:
        trace.name = html.escape(trace.name or "", quote=False)
    return tag(
        "section",
        tag("h2", f"Comparison: {comparison.name}"),
        tag("p", f"{comparison.caption}."),
        _plot(figure.to_json()),
        table(comparison.rows(), "figures", missing=NOTHING),
        tag("ul", *(tag("li", verdict) for verdict in comparison.verdicts())),
        tag("p", f"Curves: mean over seeds, with {CONFIDENCE:.0%} bands. {KEY}", class_="key"),
    )


def _study(study: Study, is_open: bool) -> Html:
    trials = [t for t in observe(study) if t.has_started]
    names = charts.value_names(study)
    figures = [charts.proposals(trials, name, index) for index, name in enumerate(names)]
    figures.append(charts.weights(trials))
    return fold(
        join(tag("strong", study.study_name), tag("span", " · ".join(_facts(trials)))),
        *(_plot(json.dumps(figure)) for figure in figures if figure["data"]),
        decisions(trials) if trials else tag("p", "No trial has started."),
        class_="study",
        **({"open": ""} if is_open else {}),
    )


def _facts(trials: list[Observation]) -> list[str]:
    facts = [f"trials: {len(trials):,}"]
    feasible = [trial for trial in trials if not trial.violation]
    if feasible and len(feasible[0].losses) == 1:
        best = min(feasible, key=lambda trial: trial.losses)
        facts.append(f"best: {best.result()} at trial {best.number}")
    if calls := [call for trial in trials for call in trial.calls]:
        facts += [f"model calls: {len(calls):,}", *expense(calls)]
    return facts


def _plot(figure_json: str) -> Html:
    return tag("div", class_="plot", data_figure=figure_json)

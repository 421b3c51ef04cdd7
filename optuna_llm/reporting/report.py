"""One self-contained HTML page about everything in a storage."""

import html
import json
import math
from pprint import pformat
from typing import TYPE_CHECKING

import optuna
from optuna.storages import BaseStorage

from optuna_llm.comparison import Comparison
from optuna_llm.comparison.table import NOTHING
from optuna_llm.dashboard import charts
from optuna_llm.dashboard.notes import changes
from optuna_llm.dashboard.notes import literal
from optuna_llm.reporting.answers import Answers
from optuna_llm.reporting.answers import cause
from optuna_llm.study import effects
from optuna_llm.study import narrow_ranges
from optuna_llm.study import records
from optuna_llm.study.observation import Observation

if TYPE_CHECKING:
    from jinja2 import Template


def render_report(storage: str | BaseStorage) -> str:
    """Return a page with each comparison's verdict, and each study's findings and decisions.

    The page needs no network. It holds every prompt and reply, but not the storage's address.

    Args:
        storage: An Optuna storage or its URL.
    """
    from optuna_llm.optional_plotly import get_plotlyjs

    storage = optuna.storages.get_storage(storage)  # once, so that its cache of trials is shared
    studies = {
        name: Answers(optuna.load_study(study_name=name, storage=storage), f"study-{index}")
        for index, name in enumerate(optuna.get_all_study_names(storage))
    }
    comparisons = Comparison.load_all(storage)
    compared = {name for comparison in comparisons for name in _study_names(comparison)}
    newest_first = [study for name, study in reversed(studies.items()) if name not in compared]
    return _template().render(
        comparisons=comparisons,
        studies=studies,
        other_studies=sorted(newest_first, key=lambda study: not study.has_sources),
        plotly=get_plotlyjs(),
    )


def _template() -> "Template":
    import jinja2  # which comes with the dashboard extra

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("optuna_llm.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        better=charts.better,
        cause=cause,
        changes=changes,
        curves=_curves,
        expense=_expense,
        python=_python,
        study_names=_study_names,
        NOTHING=NOTHING,
        MIN_EFFECT_TRIALS=effects.MIN_TRIALS,
        MIN_RANGE_TRIALS=narrow_ranges.MIN_TRIALS,
    )
    environment.filters.update(json=json.dumps, score=_score)
    return environment.get_template("report.html")


def _study_names(comparison: Comparison) -> list[str]:
    return [study.study_name for seeds in comparison.studies.values() for study in seeds.values()]


def _curves(comparison: Comparison) -> str:
    # Plotly reads tags in text, links among them. The heading does for a title.
    figure = comparison.plot().update_layout(title=None)
    for trace in figure.data:
        trace.name = html.escape(trace.name or "", quote=False)
    return str(figure.to_json())


def _python(trial: Observation) -> str:
    """A trial's exact parameters and artifacts, to paste into a program."""
    code = []
    if trial.params or not trial.artifacts:
        items = [f"    {name!r}: {literal(value)}," for name, value in trial.params.items()]
        code += ["params = {", *items, "}"]
    if trial.artifacts:
        code.append(f"artifacts = {pformat(trial.artifacts, sort_dicts=False)}")
    return "\n".join(code)


def _score(value: float) -> str:
    """Six digits, or all of them where six would make a whole number of a small fraction."""
    text = f"{value:.6g}"
    return repr(value) if float(text).is_integer() and abs(value) < 10 and value % 1 else text


def _expense(calls: list[records.Call]) -> list[str]:
    """Tokens and cost in words, as far as they are known."""
    used = records.usage(calls)
    tokens, cost = records.count_tokens(used), used.get("cost_usd")
    words = [f"{tokens:,} tokens"] if tokens else []
    if cost:
        n_decimals = max(2, 1 - math.floor(math.log10(cost)))
        words.append(f"${cost:,.{n_decimals}f}")
    return words

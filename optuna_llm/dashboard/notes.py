"""A trial's note for the dashboard, in Markdown."""

import re
import textwrap

from optuna_llm.dashboard.changes import changes
from optuna_llm.study.observation import Observation

_WIDTH = 80
_MAX_LENGTH = 3000


def note(trial: Observation, incumbent: Observation | None) -> str:
    """The model's rationale, and what it changed from the incumbent."""
    rationale = (trial.record and trial.record.rationale) or "The model gave no reason."
    heading = "**Proposed**"
    if incumbent:
        outcome = f"{incumbent.result()} → {trial.result()}"
        heading = f"**Changed from trial {incumbent.number}** (result: {outcome})"
    changed = "\n".join(map(_wrap_change, changes(trial, incumbent))) or "Nothing."
    parts = ["**Why**", _verbatim(textwrap.fill(rationale, _WIDTH)), heading]
    return "\n\n".join([*parts, _verbatim(changed, "diff")])


def _wrap_change(line: str) -> str:
    """The dashboard does not wrap code, and colours each line of a diff by its first character."""
    sign = line[0] if line.startswith(("+", "-")) else " "
    return textwrap.fill(line, _WIDTH, subsequent_indent=f"{sign}   ")


def _verbatim(text: str, language: str = "") -> str:
    """A code block that the text cannot close. Outside one, even an escaped URL becomes a link."""
    if len(text) > _MAX_LENGTH:
        text = f"{text[:_MAX_LENGTH]}\n... (optuna-llm report shows the rest)"
    fence = "```" + max(re.findall("`+", text), default="")
    return f"{fence}{language}\n{text}\n{fence}"

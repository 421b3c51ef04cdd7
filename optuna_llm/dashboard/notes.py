"""A trial's note for the dashboard: why it was proposed, and what it changed."""

from collections.abc import Iterator
import difflib
from itertools import islice
import json
import math
import re
import textwrap
from typing import Any

import numpy as np

from optuna_llm.study.observation import Observation

_WIDTH = 80
_MAX_LENGTH = 3000
_UNUSED = object()


def note(trial: Observation, incumbent: Observation | None) -> str:
    """The model's rationale or the cause of a fallback, and what changed from the incumbent."""
    rationale = (trial.record and trial.record.rationale) or "The model gave no reason."
    heading = "**Proposed**"
    if incumbent:
        outcome = f"{incumbent.result()} → {trial.result()}"
        heading = f"**Changed from trial {incumbent.number}** (result: {outcome})"
    changed = "\n".join(map(_wrap_change, changes(trial, incumbent))) or "Nothing."
    why = "**Why the model did not choose**" if trial.source == "fallback" else "**Why**"
    parts = [why, _verbatim(textwrap.fill(rationale, _WIDTH)), heading]
    return "\n\n".join([*parts, _verbatim(changed, "diff")])


def changes(trial: Observation, incumbent: Observation | None) -> list[str]:
    """A line for each parameter that differs, then a diff of each artifact that does."""
    lines = list(_param_changes(trial, incumbent))
    old_artifacts = incumbent.artifacts if incumbent else {}
    for name, artifact in trial.artifacts.items():
        old = _json_lines(old_artifacts[name]) if name in old_artifacts else []
        if diff := _diff(old, _json_lines(artifact)):
            lines += [f"{name}:", *diff]
    return lines


def literal(value: Any) -> str:
    """Python code for exactly this value."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    return repr(value)


def _param_changes(trial: Observation, incumbent: Observation | None) -> Iterator[str]:
    if incumbent is None:
        yield from (f"{name}: {_show(value)}" for name, value in trial.params.items())
        return
    new, old = trial.params, incumbent.params
    # A trial that ended early may just not have reached its other parameters.
    for name in new | old if trial.is_complete else new:
        before, after = old.get(name, _UNUSED), new.get(name, _UNUSED)
        if literal(before) != literal(after):  # NaN can be a category, and differs from itself.
            show = literal if _show(before) == _show(after) else _show
            yield f"{name}: {show(before)} → {show(after)}"


def _diff(old: list[str], new: list[str]) -> list[str]:
    # The first three lines are the file names and the first hunk's position.
    lines = islice(difflib.unified_diff(old, new, n=2), 3, None)
    return ["..." if line.startswith("@@") else line for line in lines]


def _show(value: Any) -> str:
    """A value as Python writes it. A long float is rounded, but never to a whole number."""
    if value is _UNUSED:
        return "(unused)"
    exact = literal(value)
    if isinstance(value, float) and len(exact) > 8 and math.isfinite(value):
        for digits in range(4, 17):
            rounded = float(f"{value:.{digits}g}")
            if not rounded.is_integer():
                return repr(rounded)
    return exact


def _json_lines(artifact: Any) -> list[str]:
    # A long text, such as a prompt, is compared line by line.
    text = json.dumps(artifact, indent=2, ensure_ascii=False)
    return text.replace("\\n", "\\n\n").splitlines()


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

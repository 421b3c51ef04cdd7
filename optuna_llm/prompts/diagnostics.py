"""What a trial tells the model besides its score, summarised to a bounded size."""

from collections.abc import Collection
from collections.abc import Iterator
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
import json
import re
from typing import Any
import warnings

from optuna_llm.credentials import find_secrets
from optuna_llm.credentials import redact
from optuna_llm.errors import OptunaLLMWarning
from optuna_llm.prompts import numbers
from optuna_llm.prompts.barrier import Barrier
from optuna_llm.prompts.barrier import names_test_set
from optuna_llm.study import records
from optuna_llm.study.observation import Observation

_MAX_LIST = 10  # A longer list of numbers is taken for a curve.
_MIN_LINE = 200
_MIN_PART = 40


class Diagnostics:
    """Summarises the user attrs in ``shown``: all that are safe, none, or those named."""

    def __init__(self, shown: bool | Collection[str]) -> None:
        if not isinstance(shown, bool | Collection):
            raise TypeError(f"diagnostics takes True, False or a list of names. Got {shown!r}.")
        self._shown = [shown] if isinstance(shown, str) else shown
        self._announced: set[str] = set()

    def lines(self, trial: Observation) -> list[str]:
        """One line for each thing that the model may see."""
        return [f"{finding.name}: {finding.full}" for finding in self._findings(trial)]

    def brief(self, trial: Observation, limit: int = 200) -> str:
        """One line of at most ``limit`` characters, with what an expert would look at first."""
        parts: list[str] = []
        room = limit
        for finding in sorted(self._findings(trial), key=lambda finding: finding.rank):
            part = f"{finding.name}: {finding.short}"
            if finding.is_text and room >= _MIN_PART:
                part = abridge(part, min(room, max(limit * 2 // 3, _MIN_PART)))
            if len(part) <= room:
                parts.append(part)
                room -= len(part) + 2
        return "; ".join(parts)

    def _findings(self, trial: Observation) -> list["_Finding"]:
        if self._shown is False:
            return []
        findings, withheld = _summarise(trial, None if self._shown is True else tuple(self._shown))
        self._announce(withheld)
        return findings

    def _announce(self, withheld: set[str]) -> None:
        if news := sorted(withheld - self._announced):
            self._announced.update(news)
            warnings.warn(
                f"Kept from the model, as test results or credentials: {', '.join(news)}. "
                "To choose what it sees, list user attrs in the sampler's `diagnostics=[...]`.",
                OptunaLLMWarning,
                stacklevel=2,
            )


@dataclass(frozen=True)
class _Finding:
    name: str
    full: str
    short: str
    rank: int = 0  # in a brief: Optuna's own and the folds, then curves, numbers and the rest
    is_text: bool = False  # and so can be abridged


@lru_cache(maxsize=32)  # The best and the latest trials are in prompt after prompt.
def _summarise(
    trial: Observation, named: tuple[str, ...] | None
) -> tuple[list[_Finding], set[str]]:
    """The findings, and the names of what the barrier withheld."""
    texts = {name: value for name, value in trial.params.items() if isinstance(value, str)}
    secrets = [text for name, text in texts.items() if any(find_secrets(name, [text]))]
    # What the user names may be a test result; nothing else may.
    strict, chosen = Barrier(secrets), Barrier(secrets, allow_test_sets=named is not None)
    selected = {str(k): v for k, v in trial.trial.user_attrs.items() if _selects(str(k), named)}
    error = selected.get(records.ERROR_KEY)
    attrs = chosen.filter({k: v for k, v in selected.items() if not k.startswith(records.PREFIX)})

    findings = []
    if error and not trial.is_complete:
        findings.append(_error(redact(str(error), secrets)))
    for name, value in _flatten({"constraints": strict.filter(trial.constraints)}):
        findings.append(_Finding(name, _render(value, 6), _render(value, 3)))
    findings += _take_folds(attrs)
    if reports := trial.trial.intermediate_values:
        steps = sorted(reports)
        curve = numbers.curve([reports[step] for step in steps], steps)
        findings.append(_Finding(f"reported to step {steps[-1]}", curve, curve))
    findings += [_attr(name, value) for name, value in _flatten(attrs)]
    return findings, strict.withheld | chosen.withheld


def _selects(name: str, patterns: tuple[str, ...] | None) -> bool:
    return patterns is None or any(fnmatchcase(name, pattern) for pattern in patterns)


def _error(text: str) -> _Finding:
    """An error that mentions a test set still says what went wrong without its numbers."""
    text = " ".join(text.split())
    if names_test_set(text):
        text = re.sub(r"\d+", "#", text)
    return _Finding("error", text, text, is_text=True)


def _take_folds(attrs: dict[str, Any]) -> list[_Finding]:
    """Remove what ``report_cv`` stored from ``attrs``, and give one finding for each metric."""
    scores = {name: value for name, value in attrs.items() if isinstance(value, int | float)}
    findings = []
    for name, mean in scores.items():
        metric = name.removeprefix("mean_test_")
        spread = scores.get(f"std_test_{metric}")
        if metric == name or spread is None:
            continue
        digits = numbers.digits_within(mean, spread)
        text = f"validation {numbers.number(mean, digits)} ± {numbers.number(spread, 1)}"
        if (train := scores.get(f"mean_train_{metric}")) is not None:
            text = f"train {numbers.number(train, digits)}, {text}"
        findings.append(_Finding(f"CV {metric}", text, text))
        summarised = re.compile(rf"(split\d+|mean|std)_(test|train)_{re.escape(metric)}")
        for key in filter(summarised.fullmatch, scores):
            del attrs[key]
    return findings


def _flatten(attrs: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in attrs.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield " ".join(f"{prefix}{name}".split()), value


def _attr(name: str, value: Any) -> _Finding:
    if _is_numbers(value):
        return _Finding(name, _render(value, 3), numbers.curve(value), rank=1)
    if isinstance(value, int | float):
        return _Finding(name, _render(value, 6), _render(value, 3), rank=2)
    return _Finding(name, _render(value, 4), _render(value, 2), rank=3, is_text=True)


def _is_numbers(value: Any) -> bool:
    is_list = isinstance(value, list) and len(value) > 0
    return is_list and all(isinstance(item, int | float) for item in value)


def _render(value: Any, digits: int) -> str:
    if isinstance(value, float):
        return numbers.number(value, digits)
    if isinstance(value, dict):
        pairs = (f"{_render(key, digits)}: {_render(v, digits)}" for key, v in value.items())
        return "{" + ", ".join(pairs) + "}"
    if not isinstance(value, list):
        return json.dumps(value, ensure_ascii=False)
    if len(value) > _MAX_LIST and _is_numbers(value):
        return numbers.curve(value)
    return f"[{', '.join(_render(item, digits) for item in value)}]"


def fit(lines: list[str], limit: int) -> str:
    """Shorten the longest lines first, and drop lines only once all are short."""
    width = limit
    while width > _MIN_LINE and sum(min(len(line), width) + 1 for line in lines) > limit:
        width = width * 9 // 10
    text = "\n".join(abridge(line, width) for line in lines)
    return text if len(text) <= limit else text[: limit - 4].rpartition("\n")[0] + "\n..."


def abridge(line: str, width: int) -> str:
    """Keep both ends: an error's cause is usually at the end."""
    half = (width - 5) // 2
    return line if len(line) <= width else f"{line[:half]} ... {line[-half:]}"

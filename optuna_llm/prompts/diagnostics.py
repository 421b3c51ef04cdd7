"""What a trial tells the model besides its score, summarised to a bounded size."""

from collections.abc import Collection
from collections.abc import Iterator
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import lru_cache
import json
from typing import Any
import warnings

import numpy as np
from numpy.typing import ArrayLike
from optuna import Trial

from optuna_llm.errors import OptunaLLMWarning
from optuna_llm.prompts.barrier import Barrier
from optuna_llm.study import records
from optuna_llm.study.observation import Observation

_N_CURVE_POINTS = 10
_MIN_LINE = 200


def report_cv(trial: Trial, result: Mapping[str, ArrayLike]) -> None:
    """Store the folds of a cross-validation on a trial, for the model and the dashboard.

    The names are those of scikit-learn's ``cv_results_``, such as ``split0_test_score`` and
    ``mean_train_score``. The information barrier knows that these are validation scores.

    Example:
        .. code-block:: python

            result = cross_validate(estimator, X, y, return_train_score=True)
            report_cv(trial, result)
            return result["test_score"].mean()

    Args:
        trial: The running trial.
        result: What ``sklearn.model_selection.cross_validate`` returned.
    """
    if not isinstance(result, Mapping):
        raise TypeError(
            f"report_cv takes the dict that cross_validate returns, not {type(result).__name__}. "
            'For the array from cross_val_score, pass {"test_score": scores}.'
        )
    for name, values in result.items():
        is_score = name.startswith(("test_", "train_"))
        if is_score or name == "fit_time":
            folds = np.asarray(values, dtype=float)
            trial.set_user_attr(f"mean_{name}", float(folds.mean()))
        if is_score:
            trial.set_user_attr(f"std_{name}", float(folds.std()))
            for index, score in enumerate(folds.tolist()):
                trial.set_user_attr(f"split{index}_{name}", score)


class Diagnostics:
    """Summarises the user attrs in ``shown``: all that are safe, none, or those named."""

    def __init__(self, shown: bool | Collection[str]) -> None:
        if not isinstance(shown, bool | Collection):
            raise TypeError(f"diagnostics takes True, False or a list of names. Got {shown!r}.")
        self._shown = [shown] if isinstance(shown, str) else shown
        self._announced: set[str] = set()

    def lines(self, trial: Observation) -> list[str]:
        """One line for each attr that the model may see."""
        if self._shown is False:
            return []
        lines, withheld = _summarise(trial, None if self._shown is True else tuple(self._shown))
        self._announce(withheld)
        return lines

    def _announce(self, withheld: set[str]) -> None:
        if news := sorted(withheld - self._announced):
            self._announced.update(news)
            warnings.warn(
                f"Kept from the model, as test results or credentials: {', '.join(news)}. "
                "To choose what it sees, list user attrs in the sampler's `diagnostics=[...]`.",
                OptunaLLMWarning,
                stacklevel=2,
            )


@lru_cache(maxsize=8)  # The incumbent is in prompt after prompt.
def _summarise(trial: Observation, named: tuple[str, ...] | None) -> tuple[list[str], set[str]]:
    """The lines, and the names of what the barrier withheld."""
    attrs = {str(k): v for k, v in trial.trial.user_attrs.items() if _selects(str(k), named)}
    own: dict[str, Any] = {"constraints": trial.constraints}
    if reports := sorted(trial.trial.intermediate_values.items()):
        own[f"values reported up to step {reports[-1][0]}"] = [v for _, v in reports]
    # What the user names may be a test result; nothing else may.
    strict, chosen = Barrier(), Barrier(allow_test_sets=named is not None)
    lines = [*_lines(strict.filter(own)), *_lines(chosen.filter(attrs))]
    return lines, strict.withheld | chosen.withheld


def _selects(name: str, patterns: tuple[str, ...] | None) -> bool:
    if name.startswith(records.PREFIX):
        return False
    return patterns is None or any(fnmatchcase(name, pattern) for pattern in patterns)


def _lines(attrs: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in attrs.items():
        if isinstance(value, dict):
            yield from _lines(value, f"{prefix}{name}.")
        else:
            yield f"{' '.join(f'{prefix}{name}'.split())}: {_render(value)}"


def _render(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_render(k)}: {_render(v)}" for k, v in value.items()) + "}"
    if not isinstance(value, list):
        return json.dumps(value, ensure_ascii=False)
    if len(value) <= _N_CURVE_POINTS or not isinstance(value[0], int | float):
        return f"[{', '.join(map(_render, value))}]"
    curve = [item for item in value if isinstance(item, (int, float))]
    spaced = [curve[i] for i in np.linspace(0, len(curve) - 1, _N_CURVE_POINTS, dtype=int)]
    return (
        f"{_render(spaced)} (evenly spaced from {len(curve)}; "
        f"min {_render(min(curve))}, max {_render(max(curve))})"
    )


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

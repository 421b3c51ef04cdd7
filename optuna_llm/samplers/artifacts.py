"""Optimising an object that no distribution can express: Greedy Is a Strong Default, 3.1."""

import json
from typing import TYPE_CHECKING
from typing import Any
from typing import TypeVar

from optuna import Trial
from optuna.trial import FrozenTrial

from optuna_llm.samplers.climbing import ClimbingSampler
from optuna_llm.study import records

if TYPE_CHECKING:
    from pydantic import BaseModel

T = TypeVar("T", bound="BaseModel")


def suggest_artifact(
    trial: Trial, name: str, kind: type[T], *, initial: T | dict[str, Any] | None = None
) -> T:
    """Return an object that the model has revised from the incumbent's and its diagnostics.

    It needs :class:`LLMGreedySampler`, :class:`LLMAnnealingSampler` or :class:`OPROLiteSampler`.
    The object is validated, stored on the trial as JSON, and never executed.

    When the model gives no artifact, the incumbent's is returned if the trial has new parameters
    to try with it. Otherwise the trial is pruned before it costs anything, and if the model will
    not be asked again, the study stops.

    Example:
        .. code-block:: python

            def objective(trial):
                rules = suggest_artifact(trial, "rules", Rules, initial=first_draft)
                trial.set_user_attr("mistakes", mistakes(rules, training_rows))
                return accuracy(rules, validation_rows)

    Args:
        trial: The running trial.
        name: The artifact's name within the study.
        kind: A Pydantic model. Its docstrings and field descriptions reach the language model.
        initial: The artifact of the first trial. Without one, the model writes it.
    """
    if not isinstance(trial, Trial) or records.ARTIFACT_PREFIX + name in trial.user_attrs:
        return get_artifact(trial, name, kind)
    sampler = trial.study.sampler
    if not isinstance(sampler, ClimbingSampler):
        raise TypeError(
            f"{type(sampler).__name__} cannot propose an artifact. "
            "Use LLMGreedySampler, LLMAnnealingSampler or OPROLiteSampler."
        )
    data = sampler.sample_artifact(trial.study, trial.number, name, kind, initial)
    trial.set_user_attr(records.ARTIFACT_PREFIX + name, data)
    return get_artifact(trial, name, kind)


def get_artifact(trial: Trial | FrozenTrial, name: str, kind: type[T]) -> T:
    """Return the artifact that a trial used, as in ``get_artifact(study.best_trial, ...)``."""
    if (key := records.ARTIFACT_PREFIX + name) not in trial.user_attrs:
        raise KeyError(f"Trial {trial.number} has no artifact named {name!r}.")
    return kind.model_validate_json(json.dumps(trial.user_attrs[key]))

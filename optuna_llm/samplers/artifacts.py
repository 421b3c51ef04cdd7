"""Optimising an object that no distribution can express: Greedy Is a Strong Default, 3.1."""

from dataclasses import replace
import json
from typing import TYPE_CHECKING
from typing import Any
from typing import TypeVar

from optuna import Trial
from optuna import TrialPruned
from optuna.trial import FrozenTrial

from optuna_llm.numeric import search
from optuna_llm.samplers.climbing import ClimbingSampler
from optuna_llm.samplers.context import NO_ANSWER
from optuna_llm.samplers.context import TrialContext
from optuna_llm.study import records
from optuna_llm.study import storage
from optuna_llm.study.records import Record
from optuna_llm.study.search_space import learn_space
from optuna_llm.study.snapshot import Snapshot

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
    # Pydantic takes as long to import as Optuna does.
    from optuna_llm.prompts.artifacts import ArtifactPromptBuilder
    from optuna_llm.prompts.artifacts import dump

    if not isinstance(trial, Trial) or records.ARTIFACT_PREFIX + name in trial.user_attrs:
        return get_artifact(trial, name, kind)
    sampler = trial.study.sampler
    if not isinstance(sampler, ClimbingSampler):
        raise TypeError(
            f"{type(sampler).__name__} cannot propose an artifact. "
            "Use LLMGreedySampler, LLMAnnealingSampler or OPROLiteSampler."
        )
    trials = sampler._history.read(trial.study)
    turn = sampler._open_turn(trial.study, trials, trials[trial.number], learn_space({}, trials))
    turn = replace(turn, briefing=ArtifactPromptBuilder.of(turn.briefing, name, kind))

    if initial is not None and _is_first(turn.snapshot, name):
        data, record = dump(kind.model_validate(initial)), Record("user")
    else:
        data, record = _revise(sampler, turn)
    turn.write(record := record.following(turn.snapshot.current.record))
    turn.announce(record)

    if data is None:
        data = _keep_incumbent(sampler, turn, name, record)
    trial.set_user_attr(records.ARTIFACT_PREFIX + name, data)
    return get_artifact(trial, name, kind)


def get_artifact(trial: Trial | FrozenTrial, name: str, kind: type[T]) -> T:
    """Return the artifact that a trial used, as in ``get_artifact(study.best_trial, ...)``."""
    if (key := records.ARTIFACT_PREFIX + name) not in trial.user_attrs:
        raise KeyError(f"Trial {trial.number} has no artifact named {name!r}.")
    return kind.model_validate_json(json.dumps(trial.user_attrs[key]))


def _is_first(snapshot: Snapshot, name: str) -> bool:
    """Whether no other trial has the artifact, nor started earlier and may be about to."""
    number = snapshot.current.number
    return not any(
        name in t.artifacts or (t.number < number and not t.is_finished) for t in snapshot.trials
    )


def _revise(sampler: ClimbingSampler, turn: TrialContext) -> tuple[Any, Record]:
    """The artifact is ``None`` when the model gives none, and the record says why."""
    climb = sampler._replay(turn.snapshot)
    if climb.is_over:
        return None, Record("numeric", "The model's rounds are over.")
    try:
        return sampler._revise(turn, climb)
    except NO_ANSWER as error:
        return None, sampler._excuse(error, turn)


def _keep_incumbent(
    sampler: ClimbingSampler, turn: TrialContext, name: str, record: Record
) -> Any:
    snapshot = turn.snapshot
    incumbent = sampler._replay(snapshot).front.incumbent
    kept = incumbent.artifacts.get(name) if incumbent else None
    is_undecided = snapshot.space and not snapshot.current.planned
    is_stuck = is_undecided and search.is_exhausted(snapshot.evidence)
    if kept is not None and not (is_stuck or snapshot.would_repeat(artifacts={name: kept})):
        return kept
    if record.source != "fallback":
        storage.stop(snapshot.study)
    raise TrialPruned(f"There is no new {name!r} to try. {record.rationale}")

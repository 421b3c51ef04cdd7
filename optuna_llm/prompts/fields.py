"""The things that a model is asked for: configurations and weights."""

from collections.abc import Collection
from collections.abc import Sequence
from dataclasses import replace
import math
from typing import Any

from optuna.distributions import FloatDistribution

from optuna_llm.llm.question import ValueRequest
from optuna_llm.prompts import values
from optuna_llm.prompts.artifacts import ArtifactPromptBuilder
from optuna_llm.prompts.builder import PromptBuilder
from optuna_llm.prompts.parsing import BadReply
from optuna_llm.prompts.request import Field
from optuna_llm.prompts.request import strict_object
from optuna_llm.space import Configuration
from optuna_llm.space import Space
from optuna_llm.space import nearest
from optuna_llm.study import user_priors
from optuna_llm.study.observation import Observation
from optuna_llm.study.snapshot import Snapshot

_CONFIGURATION = "{<name>: <value>, for every parameter}"


def revision(prompts: PromptBuilder, incumbent: Observation | None = None) -> Field:
    """One new configuration, or the artifact that the prompts describe."""
    if isinstance(prompts, ArtifactPromptBuilder):
        return prompts.field()
    params = incumbent.params if incumbent else None
    wanted = replace(_value_request(prompts, "configuration"), incumbent=params)
    schema = _configuration_schema(prompts.snapshot.space)
    return Field(wanted.key, _CONFIGURATION, schema, lambda v: _read_new(prompts, v)[0], wanted)


def configurations(prompts: PromptBuilder, count: int) -> Field:
    """A list of new configurations. One usable entry is enough, as asking again costs tokens."""
    wanted = replace(_value_request(prompts, "configurations"), count=count)
    items = _configuration_schema(prompts.snapshot.space)
    schema = {"type": "array", "items": items, "minItems": count, "maxItems": count}
    sketch = f"[{count} objects, each {_CONFIGURATION}]" if count > 1 else f"[{_CONFIGURATION}]"
    return Field(wanted.key, sketch, schema, lambda v: _read_new(prompts, v)[:count], wanted)


def late_value(prompts: PromptBuilder) -> Field:
    """A parameter that no trial has had before, so that any value is new."""
    snapshot = prompts.snapshot
    wanted = replace(
        _value_request(prompts, "configuration"), is_new=lambda params: True, branches=()
    )
    schema = _configuration_schema(snapshot.space)
    return Field(
        wanted.key, _CONFIGURATION, schema, lambda v: _read_configuration(snapshot, v), wanted
    )


def weights(criteria: Sequence[str], situation: str) -> Field:
    """A weight for each criterion, scaled to sum to 1."""

    def read(value: Any) -> dict[str, float]:
        given = _by_name(value, criteria)
        try:
            raw = {name: float(values.to_number(given.get(name))) for name in criteria}
        except (ValueError, OverflowError):
            raise BadReply(f"each of {', '.join(criteria)} needs a number") from None
        if min(raw.values()) < 0 or not 0 < sum(raw.values()) < float("inf"):
            raise BadReply("weights must be zero or more, and sum to 1")
        return {name: weight / sum(raw.values()) for name, weight in raw.items()}

    space = Space({name: FloatDistribution(0, 1) for name in criteria})
    sketch = "{" + ", ".join(f'"{name}": <weight>' for name in criteria) + "}"
    wanted = ValueRequest("weights", situation, space)
    return Field(wanted.key, sketch, _configuration_schema(space), read, wanted)


def _value_request(prompts: PromptBuilder, key: str) -> ValueRequest:
    snapshot = prompts.snapshot

    # The user knows better than a model that only recalls, so it is not asked about these.
    likely = user_priors.likeliest(prompts.knowledge.priors, snapshot.space)

    def is_new(params: Configuration) -> bool:
        if params.keys() >= snapshot.space.keys():
            return not prompts.would_repeat(params, None)
        # A part is old if some trial has the same in all that they share.
        for trial in snapshot.trials:
            tried = trial.params if trial.is_finished else trial.planned
            shared = params.keys() & tried.keys()
            if shared and all(params[name] == tried[name] for name in shared):
                return False
        return True

    return ValueRequest(
        key,
        prompts.task,
        snapshot.space,
        is_new=is_new,
        branches=snapshot.branches,
        chosen=likely | snapshot.current.params | snapshot.pinned,
        code=prompts.code,
    )


def _configuration_schema(space: Space) -> dict[str, Any]:
    return strict_object({name: values.schema(name, d) for name, d in space.items()})


def _read_new(prompts: PromptBuilder, value: Any) -> list[Configuration]:
    usable, complaints = [], []
    for item in value[:20] if isinstance(value, list) and value else [value]:
        try:
            read = _read_configuration(prompts.snapshot, item)
        except BadReply as complaint:
            complaints.append(str(complaint))
            continue
        if read not in usable and not prompts.would_repeat(read, None):
            usable.append(read)
        else:
            complaints.append(
                f"{values.show(read, prompts.snapshot.space)[:500]} has been tried already"
            )
    if not usable:
        raise BadReply(complaints[0])
    return usable


def _read_configuration(snapshot: Snapshot, value: Any) -> Configuration:
    given = _by_name(value, snapshot.space)
    read, complaints = {}, []
    for name, distribution in snapshot.space.items():
        try:
            if name in snapshot.pinned:
                read[name] = snapshot.pinned[name]
            elif name in given:
                read[name] = _unround(snapshot, name, values.read(name, distribution, given[name]))
            else:
                raise BadReply(f"{values.quote(name)} is missing")
        except BadReply as complaint:
            if given.get(name) is None and name in snapshot.conditional:
                read[name] = snapshot.space.centre[name]  # It belongs to another branch.
            else:
                complaints.append(str(complaint))
    if complaints:
        raise BadReply("; ".join(complaints[:5]))
    return read


def _unround(snapshot: Snapshot, name: str, value: Any) -> Any:
    """A prompt rounds its numbers, so a model that copies one means the exact value."""
    if isinstance(distribution := snapshot.space[name], FloatDistribution):
        show = values.formatter(name, distribution)
        for trial in (*snapshot.ranked[:10], *snapshot.finished[-10:]):
            exact = trial.params.get(name, math.nan)
            if math.isclose(exact, value, rel_tol=1e-3) and float(show(exact)) == value:
                return nearest(distribution, exact)
    return value


def _by_name(value: Any, names: Collection[str]) -> dict[str, Any]:
    """An object's properties under their real names, even if the model changed their case."""
    if not isinstance(value, dict):
        raise BadReply(f"{values.quote(value)[:60]} is not an object keyed by name")
    real = {name.strip().casefold(): name for name in names}
    renamed = {
        real.get(key.strip().casefold(), ""): v for key, v in value.items() if key not in names
    }
    return renamed | value

"""The parts of a prompt that describe a search for an artifact."""

from dataclasses import dataclass
from dataclasses import fields
import json
from typing import TYPE_CHECKING
from typing import Any
from typing import Self

from optuna_llm.prompts.builder import PromptBuilder
from optuna_llm.prompts.builder import section
from optuna_llm.prompts.parsing import BadReply
from optuna_llm.prompts.request import Field
from optuna_llm.prompts.values import quote
from optuna_llm.prompts.values import show
from optuna_llm.study.observation import Observation

if TYPE_CHECKING:  # Pydantic takes as long to import as Optuna does.
    from pydantic import BaseModel

MAX_ARTIFACT = 16_000


def dump(artifact: "BaseModel") -> Any:
    text = artifact.model_dump_json(by_alias=True, round_trip=True)
    artifact.model_validate_json(text)  # It must come back: JSON turns infinity into null.
    data = json.loads(text)
    if (size := len(quote(data))) > MAX_ARTIFACT:
        raise ValueError(f"The artifact takes {size} characters of JSON; {MAX_ARTIFACT} fit.")
    return data


@dataclass(frozen=True, kw_only=True)
class ArtifactPromptBuilder(PromptBuilder):
    kind: type["BaseModel"]

    noun = "artifact"
    table_limit = 6000
    findings_limit = 6000  # Revising an artifact takes the failing cases, not just their count.

    @classmethod
    def of(cls, prompts: PromptBuilder, name: str, kind: type["BaseModel"]) -> Self:
        shared: dict[str, Any] = {
            field.name: getattr(prompts, field.name) for field in fields(prompts)
        }
        shared.update(name=name, kind=kind)
        return cls(**shared)

    def subject(self) -> str:
        lines = [
            f"You are improving {quote(self.name)}, data that follows this JSON schema:",
            quote(self.kind.model_json_schema()),
        ]
        if params := self.snapshot.current.planned:
            lines.append(f"It will run with these parameters: {show(params, self.snapshot.space)}")
        return section("Artifact", "\n".join(lines))

    def show(self, trial: Observation) -> str:
        beside = f" with parameters {super().show(trial)}" if trial.params else ""
        return quote(trial.artifacts.get(self.name)) + beside

    def field(self) -> Field:
        return Field(self.noun, "<the whole artifact>", self.kind.model_json_schema(), self._read)

    def _read(self, value: Any) -> Any:
        from pydantic import ValidationError

        try:
            data = dump(self.kind.model_validate_json(json.dumps(value)))
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:5])
            raise BadReply("; ".join(problems)) from None
        except ValueError as error:
            raise BadReply(str(error)) from None
        if self.would_repeat(None, {self.name: data}):
            raise BadReply("that artifact has been tried already")
        return data

    def _columns(self) -> list[str]:
        return [self.noun]

    def _cells(self, trial: Observation) -> str:
        return self.show(trial)

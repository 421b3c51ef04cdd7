"""A row of the table: a sampler, and where its advice comes from."""

from dataclasses import dataclass
from dataclasses import replace
import re
from typing import Any

from optuna import Study
from optuna.samplers import BaseSampler
from optuna.samplers import NSGAIISampler

from benchmarks import advice
from benchmarks import teaching
from benchmarks.tasks import Task
from optuna_llm import Budget
from optuna_llm.comparison.catalog import BASELINES
from optuna_llm.comparison.catalog import sampler_factory
from optuna_llm.llm.function import ModelFunction

_NSGA = "nsga"  # not among the package's baselines, which are compared on one objective
_NSGA_POPULATION = 10  # at the default of 50, a study of 50 trials is a random search
_SCRIPTED = {
    "random": advice.random_advice,
    "bad": advice.bad_advice,
    "recorded": advice.recorded_advice,
    "defaults": advice.default_advice,
    "retrieved": teaching.retrieved_advice,
}
# The second paper's forms, with the model and no numeric candidates: two agents, and one.
_PAPER: dict[str, dict[str, Any]] = {
    "paper": {"numeric_candidates": False},
    "single": {"numeric_candidates": False, "single_agent": True},
}
_VARIANTS: dict[str, dict[str, Any]] = {
    "scores": {"diagnostics": False},
    "code": {},
    "untaught": {},
    **_PAPER,
}


@dataclass(frozen=True)
class Row:
    """Named `sampler`, `sampler+advice`, `sampler+variant` or `sampler+variant+advice`.

    A baseline has the advice enqueued. Our samplers get it in place of their model's.
    """

    name: str
    model: str | None = None
    base_url: str | None = None
    declares_space: bool = False  # whether our samplers are given `search_space`

    def __post_init__(self) -> None:
        if self.sampler != _NSGA:
            sampler_factory(self.sampler)
        variants = [
            "",
            *(v for v in _VARIANTS if v not in _PAPER or self.sampler == "acquisition"),
        ]
        sources = ["", *_SCRIPTED, "none", "written"]
        if self.is_baseline:
            variants, sources = [""], ["", *_SCRIPTED, "model"]
        names = ["+".join(filter(None, (self.sampler, v, s))) for v in variants for s in sources]
        if self.name not in names:
            choices = ", ".join(f"{self.sampler}+{word}" for word in sources + variants if word)
            raise ValueError(f"There is no row named {self.name!r}. Choose from {choices}.")

    @property
    def sampler(self) -> str:
        return self.name.partition("+")[0]

    @property
    def variant(self) -> str:
        return next((word for word in self.name.split("+")[1:] if word in _VARIANTS), "")

    @property
    def advice(self) -> str:
        return next((word for word in self.name.split("+")[1:] if word not in _VARIANTS), "")

    @property
    def is_baseline(self) -> bool:
        return self.sampler in (*BASELINES, _NSGA)

    @property
    def label(self) -> str:
        """The name with the options that matter to this row, fit to name a folder."""
        label = self.name + ("+space" if self.declares_space and not self.is_baseline else "")
        asks_model = self.advice == ("model" if self.is_baseline else "")
        if asks_model and self.model:
            label += "@" + re.sub(r"[^\w.]+", "-", self.model)
        return label

    def make_sampler(
        self, task: Task, seed: int, writer: ModelFunction | None = None
    ) -> BaseSampler:
        """`writer` is the model of a `written` row."""
        if self.sampler == _NSGA:
            return NSGAIISampler(population_size=_NSGA_POPULATION, seed=seed)
        options: dict[str, Any] = {
            "task": task.description or None,
            "search_space": task.space if self.declares_space else None,
        }
        if self.advice == "none":
            options |= {"model": "none"}
        elif self.advice == "written":
            options["model"] = writer
        elif self.advice in _SCRIPTED:
            options["model"] = advice.scripted_model(_SCRIPTED[self.advice], task, seed)
            # Asked again, random and bad advice are drawn anew, but a recording has no more.
            options["budget"] = None if self.advice in ("random", "bad") else Budget(calls=1)
        else:
            options |= {"model": self.model, "base_url": self.base_url}
        options |= _VARIANTS.get(self.variant, {})
        if self.variant == "untaught" and not self.advice:
            options["model"] = teaching.untaught_model(task, self.model)
        if self.variant == "code":
            if task.code is None:
                raise ValueError(f"{task.name} has no source to show; leave out +code rows.")
            options["code"] = task.code
        return sampler_factory(self.sampler, **options)(seed=seed)

    def enqueue_advice(self, study: Study, task: Task, seed: int) -> None:
        if not self.is_baseline or not self.advice or study.trials:
            return
        if self.advice == "model":
            adviser = replace(self, name="guided").make_sampler(task, seed)
            guesses = advice.model_advice(task, adviser)
        else:
            guesses = _SCRIPTED[self.advice](task, advice.advice_rng(task, seed))
        for guess in guesses:
            study.enqueue_trial(task.to_indices(guess))

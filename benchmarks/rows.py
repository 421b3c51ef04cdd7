"""A row of the table: a sampler, and where its advice comes from."""

from dataclasses import dataclass
from dataclasses import replace
import re
from typing import Any

from optuna import Study
from optuna.distributions import CategoricalDistribution
from optuna.samplers import BaseSampler
from optuna.samplers import NSGAIISampler

from benchmarks import advice
from benchmarks.tasks import Task
from optuna_llm import Budget
from optuna_llm.comparison.catalog import BASELINES
from optuna_llm.comparison.catalog import sampler_factory
from optuna_llm.space import Configuration
from optuna_llm.space import is_ordered

_NSGA = "nsga"  # not among the package's baselines, which are compared on one objective
_NSGA_POPULATION = 10  # at the default of 50, a study of 50 trials is a random search
_SCRIPTED = {
    "random": advice.random_advice,
    "bad": advice.bad_advice,
    "recorded": advice.recorded_advice,
    "defaults": advice.default_advice,
}


@dataclass(frozen=True)
class Row:
    """Named `sampler` or `sampler+advice`.

    A baseline has the advice enqueued. Our samplers get it in place of their model's.
    `acquisition+paper` is the paper's form, with the model and no numeric candidates.
    """

    name: str
    model: str | None = None
    base_url: str | None = None
    declares_space: bool = False  # whether our samplers are given `search_space`

    def __post_init__(self) -> None:
        if self.sampler != _NSGA:
            sampler_factory(self.sampler)
        if self.is_baseline:
            allowed = [*_SCRIPTED, "model"]
        else:
            allowed = [*_SCRIPTED, "none", *(["paper"] if self.sampler == "acquisition" else [])]
        if self.advice and self.advice not in allowed:
            choices = ", ".join(f"{self.sampler}+{source}" for source in allowed)
            raise ValueError(f"There is no row named {self.name!r}. Choose from {choices}.")

    @property
    def sampler(self) -> str:
        return self.name.partition("+")[0]

    @property
    def advice(self) -> str:
        return self.name.partition("+")[2]

    @property
    def is_baseline(self) -> bool:
        return self.sampler in (*BASELINES, _NSGA)

    @property
    def label(self) -> str:
        """The name with the options that matter to this row, fit to name a folder."""
        label = self.name + ("+space" if self.declares_space and not self.is_baseline else "")
        asks_model = self.advice in (["model"] if self.is_baseline else ["", "paper"])
        if asks_model and self.model:
            label += "@" + re.sub(r"[^\w.]+", "-", self.model)
        return label

    def make_sampler(self, task: Task, seed: int) -> BaseSampler:
        if self.sampler == _NSGA:
            return NSGAIISampler(population_size=_NSGA_POPULATION, seed=seed)
        options: dict[str, Any] = {
            "task": task.description or None,
            "search_space": task.space if self.declares_space else None,
        }
        if self.advice == "none":
            options |= {"model": lambda prompt, schema: "", "budget": Budget(calls=0)}
        elif self.advice in _SCRIPTED:
            options["model"] = advice.scripted_model(_SCRIPTED[self.advice], task, seed)
            # Asked again, random and bad advice are drawn anew, but a recording has no more.
            options["budget"] = None if self.advice in ("random", "bad") else Budget(calls=1)
        else:
            options |= {"model": self.model, "base_url": self.base_url}
        if self.advice == "paper":
            options["numeric_candidates"] = False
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
            study.enqueue_trial(_as_indices(task, guess) if task.grids_by_index else guess)


def _as_indices(task: Task, configuration: Configuration) -> Configuration:
    """The configuration as `Task.ordinal_objective` asks for it."""
    return {
        name: d.choices.index(configuration[name])
        if isinstance(d, CategoricalDistribution) and is_ordered(d)
        else configuration[name]
        for name, d in task.space.items()
    }

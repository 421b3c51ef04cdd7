"""What the user knows beforehand: priors, earlier studies, and what a trial costs."""

from collections.abc import Iterator
from collections.abc import Mapping
from collections.abc import Sequence
import math
from typing import Any

from optuna_llm.numeric.priors import Prior
from optuna_llm.space import Configuration
from optuna_llm.space import Distribution
from optuna_llm.space import Space
from optuna_llm.space import is_number
from optuna_llm.study import source_studies
from optuna_llm.study import user_priors
from optuna_llm.study.observation import Observation
from optuna_llm.study.records import PREFIX

DURATION = "duration"

_MAX_GUESSES = 3


class Knowledge:
    def __init__(
        self, priors: Mapping[str, Any], sources: Sequence[source_studies.Source], cost: str | None
    ) -> None:
        self.priors, self.sources, self.cost = priors, sources, cost
        self._fitted: tuple[list[tuple[str, Distribution]], list[Prior]] = [], []

    def guesses(self, space: Space) -> list[Configuration]:
        """The first trials, as far as they are known: each source's best, under the priors."""
        likely = user_priors.likeliest(self.priors, space) if self.priors else {}
        bests = [source_studies.within(source[0], space) for source in self.sources[:_MAX_GUESSES]]
        return [best | likely for best in bests] or ([likely] if self.priors else [])

    def fit(self, space: Space) -> list[Prior]:
        """A process is fitted to each source once, and again only if the space changes."""
        if not (self.priors or self.sources):
            return []
        items, priors = self._fitted
        if items != list(space.items()):
            priors = user_priors.fit(self.priors, space)
            priors += [p for source in self.sources for p in source_studies.fit(source, space)]
            self._fitted = list(space.items()), priors
        return priors

    def cost_of(self, trial: Observation) -> float:
        """NaN if it is unknown. A trial that ended early cost less than its parameters would."""
        if self.cost is None or not trial.is_complete:
            return math.nan
        if self.cost == DURATION:
            waited = trial.record.details.get("seconds_deciding", 0) if trial.record else 0
            return max(trial.seconds - waited, 0) if trial.seconds else math.nan
        cost = trial.trial.user_attrs.get(self.cost)
        return float(cost) if cost is not None and is_number(cost) and cost >= 0 else math.nan

    def complaints(self, space: Space, trials: Sequence[Observation]) -> Iterator[str]:
        """What does not fit the study, now that the last of these trials has ended."""
        latest, n_complete = trials[-1], sum(trial.is_complete for trial in trials)
        names = {name for trial in {t.branch: t for t in trials}.values() for name in trial.params}
        yield from user_priors.complaints(self.priors, space, sorted(names), n_complete)
        for index, source in enumerate(self.sources):
            if n_complete and not any(
                name in names for configuration in source for name in configuration
            ):
                yield f"source_studies[{index}] shares no parameter with this study so far."
        if (
            self.cost
            and self.cost != DURATION
            and latest.is_complete
            and math.isnan(self.cost_of(latest))
        ):
            attrs = {k: v for k, v in latest.trial.user_attrs.items() if not k.startswith(PREFIX)}
            found = f"has {attrs[self.cost]!r} there" if self.cost in attrs else "does not set it"
            hint = "" if self.cost in attrs else user_priors.hint(self.cost, attrs)
            yield (
                f"cost={self.cost!r} names a user attr that must hold a number, 0 or more, but "
                f"a trial {found}, so its cost is ignored. Set it with trial.set_user_attr, or "
                f'pass cost="duration".{hint}'
            )

"""Simulated annealing: Greedy Is a Strong Default, section 2.3."""

import math
from statistics import median

from optuna_llm.samplers.arguments import check_count
from optuna_llm.samplers.arguments import from_yaml
from optuna_llm.samplers.arguments import sampler_dataclass
from optuna_llm.samplers.climbing import ClimbingSampler
from optuna_llm.samplers.context import TrialContext
from optuna_llm.samplers.rounds import Climb
from optuna_llm.samplers.rounds import Rules
from optuna_llm.study.observation import Observation

_TYPICAL_ACCEPTANCE = 0.85  # section 3.4


@sampler_dataclass
class LLMAnnealingSampler(ClimbingSampler):
    """Like :class:`LLMGreedySampler`, but a regression may be accepted too.

    In round k, a regression of size d is accepted with probability exp(-d / T_k), where
    T_k = T_0 * cooling_rate ** (k - 1). The run ends after ``n_rounds``, or at the plateau. From
    `Greedy Is a Strong Default <https://arxiv.org/abs/2603.27415>`_.

    Args:
        initial_temperature: T_0, in the units of the (first) objective. By default it is such
            that the median of the model's regressions so far would be accepted in round 1 with
            probability 0.85.
        cooling_rate: The factor from one round's temperature to the next.
        n_rounds: The number of rounds, each of up to three trials.
        on_plateau: See :class:`LLMGreedySampler`.

    See :class:`LLMSampler` for the other arguments.
    """

    initial_temperature: float | None = None
    cooling_rate: float = 0.7
    n_rounds: int = 10

    def __post_init__(self) -> None:
        self.initial_temperature = from_yaml(self.initial_temperature)
        self.cooling_rate = from_yaml(self.cooling_rate)
        temperature, rate = self.initial_temperature, self.cooling_rate
        if temperature is not None and not 0 < temperature < math.inf:
            raise ValueError(f"initial_temperature must be positive. Got {temperature!r}.")
        if not 0 < rate <= 1:
            raise ValueError(f"cooling_rate must be above 0 and at most 1. Got {rate!r}.")
        check_count("n_rounds", self.n_rounds)
        super().__post_init__()

    @property
    def _rules(self) -> Rules:
        return Rules(n_attempts=3, n_skips=2, n_rounds=self.n_rounds)

    def _tolerates(self, context: TrialContext, climb: Climb, trial: Observation) -> bool:
        incumbent = climb.front.incumbent
        units = _units([*context.snapshot.finished, trial])
        regression = _regression(incumbent, trial, units) if incumbent else math.inf
        regressions = [_regression(*setback, units) for setback in climb.setbacks]
        if not climb.front.is_gain(trial):
            regressions.append(regression)

        if not (initial := self.initial_temperature or _calibrate(regressions)):
            return regression == 0
        temperature = initial * self.cooling_rate ** (climb.round_number - 1)
        context.writer.show(temperature=temperature)
        # Boltzmann's criterion, u < exp(-d / T), in a form that holds at any scale.
        return regression <= temperature * context.rng.exponential()


def _calibrate(regressions: list[float]) -> float | None:
    sizes = [size for size in regressions if 0 < size < math.inf]
    return -median(sizes) / math.log(_TYPICAL_ACCEPTANCE) if sizes else None


def _regression(incumbent: Observation, trial: Observation, units: list[float]) -> float:
    """The largest loss in any objective. No temperature makes up for lost feasibility."""
    if trial.violation > incumbent.violation:
        return math.inf
    losses = zip(trial.losses, incumbent.losses, units, strict=True)
    return max(0.0, *((new - old) * unit for new, old, unit in losses))


def _units(trials: list[Observation]) -> list[float]:
    """Factors that give every objective the spread of the first."""
    columns = zip(*(trial.losses for trial in trials), strict=True)
    finite = ([loss for loss in column if math.isfinite(loss)] or [0.0] for column in columns)
    spreads = [(max(column) - min(column)) or 1.0 for column in finite]
    return [spreads[0] / spread for spread in spreads]

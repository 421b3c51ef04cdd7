"""What befalls ordinary studies. Numbers refer to the issues of Optuna that describe each."""

import math
from typing import ClassVar

import numpy as np
from optuna import Trial
from optuna import TrialPruned
from optuna.distributions import BaseDistribution
from optuna.distributions import FloatDistribution
from optuna.distributions import IntDistribution
from optuna.pruners import BasePruner
from optuna.pruners import HyperbandPruner
from optuna.pruners import MedianPruner
from optuna.pruners import WilcoxonPruner

from benchmarks.tasks.measured import Measure
from benchmarks.tasks.messy.task import Condition
from optuna_llm.numeric.domain import Array

Distributions = dict[str, BaseDistribution]


class Failures(Condition):
    """Three trials in ten fail, for reasons outside the parameters."""

    catch = (OSError,)

    def __call__(self, trial: Trial) -> float:
        if self.fails(trial.number):
            self.value_only(trial)
            raise OSError("The node was lost.")
        return super().__call__(trial)

    def fails(self, number: int) -> bool:
        return self.rng(number).random() < 0.3


class Outage(Failures):
    """Trials 10 to 19 all fail."""

    def fails(self, number: int) -> bool:
        return 10 <= number < 20


class Noise(Condition):
    """Every value is off by about a tenth of the way from the best to the median."""

    deviation: ClassVar[float] = 0.1

    def __call__(self, trial: Trial) -> float:
        return self.worsen(self.value_only(trial), self.error(trial.number))

    def error(self, number: int) -> float:
        return self.rng(number).normal(0, self.deviation)


class LoudNoise(Noise):
    """For a small grid, where the noise must rival the gaps between cells."""

    deviation = 0.3


class Batches(Condition):
    """Eight trials are asked for before any of them is told."""

    batch_size = 8


class PrunedBetweenSuggestions(Condition):
    """An invalid pair is pruned before the other parameters are asked for (optuna#2478)."""

    extra_space: ClassVar[Distributions] = dict.fromkeys(["fast", "slow"], IntDistribution(1, 20))

    def __call__(self, trial: Trial) -> float:
        fast, slow = self.suggest(trial)
        if fast >= slow:
            raise TrialPruned
        return self.worsen(super().__call__(trial), (abs(fast - 12) + abs(slow - 15)) / 20)


class PrunedBeforeConstraint(Condition):
    """A trial worse than the median is pruned before it says whether it is feasible."""

    extra_space: ClassVar[Distributions] = {"offload": FloatDistribution(0, 1)}

    def __call__(self, trial: Trial) -> float:
        (offload,) = self.suggest(trial)
        value = self.worsen(self.value_only(trial), (offload - 0.7) / 2)
        trial.report(value, 0)
        if self.regret(value) > 1:
            raise TrialPruned
        trial.set_constraint("memory", 0.7 - offload)
        return value


class LogarithmOfBound(Condition):
    """The FAQ's recipe for proportions, which raises where a value is 0 (optuna#2718)."""

    extra_space: ClassVar[Distributions] = {f"u{i}": FloatDistribution(0, 1) for i in range(3)}
    catch = (ValueError, ZeroDivisionError)

    def __call__(self, trial: Trial) -> float:
        draws, value = self.suggest(trial), super().__call__(trial)
        weights = [-math.log(u) for u in draws]
        return self.worsen(value, _mismatch([weight / sum(weights) for weight in weights]))


class SharesOfOne(Condition):
    """Each share's range is what the earlier ones left (optuna#1311)."""

    extra_space: ClassVar[Distributions] = {f"share{i}": FloatDistribution(0, 1) for i in range(2)}

    def __call__(self, trial: Trial) -> float:
        first = trial.suggest_float("share0", 0, 1)
        second = trial.suggest_float("share1", 0, 1 - first)
        return self.worsen(super().__call__(trial), _mismatch([first, second, 1 - first - second]))


class MovedRange(Condition):
    """Halfway, a range moves away from the best trials, which no longer count (optuna#822)."""

    extra_space: ClassVar[Distributions] = {"x": FloatDistribution(0, 7)}
    restart = 25

    def __call__(self, trial: Trial) -> float:
        x = trial.suggest_float("x", *((0, 3) if trial.number < self.restart else (3, 7)))
        penalty = 0.5 * math.sin(3 * x) + 0.1 * (x - 1) ** 2 - 0.17978  # the least from 3 to 7
        return self.worsen(super().__call__(trial), penalty)

    def error(self, number: int) -> float:
        """Before the move, regret counts from the least penalty of the old range."""
        return -0.64859 if number < self.restart else 0.0


class HugeInteger(Condition):
    """The best value is the top of a range that floats cannot count (optuna#1931)."""

    extra_space: ClassVar[Distributions] = {"n": IntDistribution(0, 2**63 - 1)}
    catch = (OverflowError,)

    def __call__(self, trial: Trial) -> float:
        (n,), value = self.suggest(trial), super().__call__(trial)
        return self.worsen(value, (1 - int(np.int64(int(n))) / 2**63) / 2)


class MedianPruning(Condition):
    """A training reports its own curve. A look-up gets one, which can cross its rivals'."""

    @staticmethod
    def pruner() -> BasePruner:
        return MedianPruner()

    def __call__(self, trial: Trial) -> float:
        value = super().__call__(trial)
        if isinstance(self.task.objective, Measure):
            slowness = self.rng(trial.number).lognormal(0, 0.3)
            for step in range(10):
                trial.report(self.worsen(value, slowness * (1 / (step + 1) - 0.1)), step)
                if trial.should_prune():
                    raise TrialPruned
        return value


class HyperbandPruning(MedianPruning):
    @staticmethod
    def pruner() -> BasePruner:
        return HyperbandPruner(min_resource=1, max_resource=10)


class WilcoxonPruning(Condition):
    """A step names one of the shuffled instances, which differ widely (optuna#5181)."""

    hardness: ClassVar[Array] = np.random.default_rng(1).normal(0, 3, 16)

    @staticmethod
    def pruner() -> BasePruner:
        return WilcoxonPruner(p_threshold=0.1)

    def __call__(self, trial: Trial) -> float:
        value, errors = self.value_only(trial), self._errors(trial.number)
        for instance in self.rng(trial.number).permutation(len(errors)).tolist():
            trial.report(self.worsen(value, errors[instance]), instance)
            if trial.should_prune():
                raise TrialPruned
        return self.worsen(value, self.error(trial.number))

    def error(self, number: int) -> float:
        return float(self._errors(number).mean())

    def _errors(self, number: int) -> Array:
        return self.rng(number).normal(self.hardness, 0.05)


def _mismatch(shares: list[float]) -> float:
    return (
        sum(abs(share - goal) for share, goal in zip(shares, (0.6, 0.05, 0.35), strict=True)) / 2
    )

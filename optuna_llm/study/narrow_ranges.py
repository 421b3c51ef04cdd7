"""Ranges that look too narrow: the best trials lie at a bound, and results improve toward it."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
import math
from statistics import median
from typing import Literal
from typing import cast

from optuna.distributions import FloatDistribution
from optuna.distributions import IntDistribution

from optuna_llm.study.effects import Range
from optuna_llm.study.effects import estimate_effects
from optuna_llm.study.effects import has_number
from optuna_llm.study.observation import Observation

Side = Literal["low", "high"]

MIN_TRIALS = 20

_N_BEST = 5
_MARGIN = 0.1  # of the range: a search need not touch a bound to press against it
_MIN_GAIN = 3.0  # standard errors
_MIN_SHARE = 0.01
_NEARLY_ONE = 0.999


@dataclass(frozen=True)
class NarrowRange:
    """A parameter's range, the side on which it looks too narrow, and a wider one to try."""

    name: str
    side: Side
    current: Range
    wider: Range

    @property
    def bound(self) -> float:
        return self.current.low if self.side == "low" else self.current.high

    @property
    def finding(self) -> str:
        end = "lower" if self.side == "low" else "upper"
        return (
            f"The best trials have {self.name!r} near its {end} bound, "
            f"{self.bound!r}, and results still improve toward it."
        )

    @property
    def suggestion(self) -> str:
        """The wider range as the objective would ask for it."""
        wider = self.wider
        kind, usual_step = ("int", 1) if isinstance(wider, IntDistribution) else ("float", None)
        arguments = f"{self.name!r}, {wider.low!r}, {wider.high!r}"
        if wider.step != usual_step:
            arguments += f", step={wider.step!r}"
        if wider.log:
            arguments += ", log=True"
        return f"trial.suggest_{kind}({arguments})"


def find_narrow_ranges(trials: Sequence[Observation]) -> list[NarrowRange]:
    """The ranges worth widening, by how much their parameters matter.

    There are none for several objectives, whose front runs from bound to bound by its nature.
    """
    feasible = [trial for trial in trials if trial.is_complete and not trial.violation]
    if len(feasible) < MIN_TRIALS or len(feasible[0].losses) > 1:
        return []
    best = sorted(feasible, key=lambda trial: trial.losses)[:_N_BEST]

    pressed = {}
    for name in best[0].params:
        if candidate := _pressed_range(name, best, trials):
            pressed[name] = candidate
    if not pressed:
        return []

    narrow = []
    for name, effect in estimate_effects(trials).items():
        if name in pressed and effect.share >= _MIN_SHARE:
            gain = effect.gain_at_low if pressed[name].side == "low" else effect.gain_at_high
            if gain >= _MIN_GAIN:
                narrow.append(pressed[name])
    return narrow


def _pressed_range(
    name: str, best: list[Observation], trials: Sequence[Observation]
) -> NarrowRange | None:
    """The range, if the best trials lie at one of its bounds and that bound can move."""
    values = [trial.params[name] for trial in best if has_number(trial, name)]
    if 2 * len(values) < len(best):
        return None
    users = [trial for trial in trials if has_number(trial, name)]
    current = cast(Range, users[-1].distributions[name])
    if current.single() or not _is_ordinary(current):
        return None

    side: Side = "low" if _distance(current, "low", values[0]) < 0.5 else "high"
    distances = [_distance(current, side, value) for value in values]
    if round(max(distances[0], median(distances)), 9) > _MARGIN:
        return None
    # A bound that follows another parameter, or that has been moved or passed, is no obstacle.
    bound = getattr(current, side)
    for trial in users:
        if getattr(trial.distributions[name], side) != bound and trial in best:
            return None
        if _distance(current, side, trial.params[name]) < 0:
            return None

    wider = _widen(current, side)
    return None if wider == current else NarrowRange(name, side, current, wider)


def _is_ordinary(current: Range) -> bool:
    """Not at the limits of floating point, where a bound has nowhere to go."""
    size = max(-current.low, current.high)
    is_tiny = any(0 < abs(bound) < 1e-100 for bound in (current.low, current.high))
    return not is_tiny and 1e-9 * size < current.high - current.low and size < 1e100


def _distance(current: Range, side: Side, value: float) -> float:
    """From a bound inward, as a part of the range."""
    low, high = current.low, current.high
    if current.log and value > 0:
        low, high, value = math.log(low), math.log(high), math.log(value)
    return (value - low if side == "low" else high - value) / (high - low)


def _widen(current: Range, side: Side) -> Range:
    """The range with one bound moved out by whole steps, or as it is at a natural limit."""
    bound = getattr(current, side)
    moved = _lower_bound(current) if side == "low" else _higher_bound(current)
    if current.step:
        n_steps = math.trunc(round((moved - bound) / current.step, 9))
        # In decimals, as Optuna checks a step: 0.3, not 0.30000000000000004.
        moved = float(Decimal(str(bound)) + n_steps * Decimal(str(current.step)))
    elif moved != bound:
        moved = float(f"{moved:.{_n_digits(moved, bound)}g}")

    low, high = (moved, current.high) if side == "low" else (current.low, moved)
    if isinstance(current, IntDistribution):
        return IntDistribution(int(low), int(high), log=current.log, step=current.step)
    return FloatDistribution(low, high, log=current.log, step=current.step)


def _lower_bound(current: Range) -> float:
    """A positive range stays positive, and 0 and 1 are natural limits."""
    low = current.low
    if low < 0:
        return low - _reach(current)
    # Many counts begin at 2: of folds, of clusters, of samples to split.
    floor = 2 if isinstance(current, IntDistribution) else 1 if low == 1 else 0
    if low <= floor:
        return low
    if current.log:
        return max(low / _factor(current), floor)
    return max(low - _reach(current), low / 10, floor)


def _higher_bound(current: Range) -> float:
    """What might be a fraction never passes 1, and a negative range stays negative."""
    high = current.high
    if high == 0 or _NEARLY_ONE <= high <= 1:
        return high
    moved = high * _factor(current) if current.log else high + _reach(current)
    if high < 0:
        return min(moved, high / 10)
    if high < 1 and moved >= 1:
        return 1 if current.log and high <= 0.5 else 1 - (1 - high) / 10
    return moved


def _reach(current: Range) -> float:
    """A linear range doubles."""
    return current.high - current.low


def _factor(current: Range) -> float:
    """A logarithmic one gains a decade, or less where it is narrow or counts something."""
    return min(current.high / current.low, 4 if isinstance(current, IntDistribution) else 10)


def _n_digits(moved: float, bound: float) -> int:
    """Enough significant digits to keep two of the move, so that a bound is a round number."""
    return 2 + max(math.ceil(math.log10(abs(moved / (moved - bound)))), 0)

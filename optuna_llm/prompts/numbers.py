"""Numbers, curves and folds in few digits, since a model pays a token for each."""

from collections.abc import Sequence
import math

import numpy as np

_N_POINTS = 5
_MAX_DIGITS = 4


def number(value: float, digits: int) -> str:
    """Rounded, but never to 1 from just below: an accuracy of 0.998 is not a perfect one."""
    if isinstance(value, int):
        return str(value)
    while digits < 6 and value < 1 and f"{value:.{digits}g}" == "1":
        digits += 1
    return f"{float(f'{value:.{digits}g}'):g}"  # 120, not 1.2e+02


def curve(values: Sequence[float], steps: Sequence[int] | None = None) -> str:
    """Evenly spaced points from first to last, and the low or high between that they may hide."""
    indices = np.unique(np.linspace(0, len(values) - 1, _N_POINTS).round().astype(int))
    points = [values[index] for index in indices]
    digits = _digits_to_tell_apart(points)
    notes = [f"{len(values)} steps"] if len(values) > _N_POINTS and not steps else []
    steps = steps or range(len(values))
    if (turn := _turning_point(values)) is not None:
        extreme, last = values[turn], values[-1]
        if number(extreme, digits) != number(last, digits):
            kind = "min" if extreme < (last if math.isfinite(last) else values[0]) else "max"
            notes.append(f"{kind} {number(extreme, digits)} at {steps[turn]}")
    text = " ".join(number(point, digits) for point in points)
    return f"{text} ({', '.join(notes)})" if notes else text


def digits_within(mean: float, spread: float) -> int:
    """Enough to reach the first digit of the spread, as in 0.912 ± 0.004."""
    if not (0 < abs(mean) < math.inf and 0 < spread < math.inf):
        return 3
    digits = math.floor(math.log10(abs(mean))) - math.floor(math.log10(spread)) + 1
    return min(max(digits, 2), _MAX_DIGITS)


def _digits_to_tell_apart(points: Sequence[float]) -> int:
    """Two, unless a curve would look flat that is not."""
    for digits in range(2, _MAX_DIGITS):
        if len({f"{point:.{digits}g}" for point in points}) >= min(len(set(points)), 3):
            return digits
    return _MAX_DIGITS


def _turning_point(values: Sequence[float]) -> int | None:
    """The lowest or highest point, whichever lies farther beyond both ends.

    A curve does not say which way is better, but one that overfits has its best here.
    """
    array = np.array(values, dtype=float)
    finite = np.flatnonzero(np.isfinite(array))
    if len(finite) < 3:
        return None
    ends = array[finite[[0, -1]]]
    beyond = np.maximum(ends.min() - array[finite], array[finite] - ends.max())
    return int(finite[beyond.argmax()]) if beyond.max() > 0 else None

"""What the model expects of one parameter, and the values that follow from it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_BLUR = 0.05  # of the range; without it a draw could only be one of a few round numbers


@dataclass(frozen=True)
class ParamPrior:
    """Probabilities at positions in [0, 1], as in ``Space.encode``. A flat belief has none."""

    asked: str  # the code that the model continued
    positions: Sequence[float] = ()
    probabilities: Sequence[float] = ()
    is_ordered: bool = True

    @property
    def is_flat(self) -> bool:
        return not self.positions

    @property
    def confidence(self) -> float:
        return max(self.probabilities, default=0)

    def guess(self) -> float:
        if self.is_flat:
            return 0.5
        if not self.is_ordered:
            return self.positions[int(np.argmax(self.probabilities))]
        middle = np.quantile(
            self.positions, 0.5, weights=self.probabilities, method="inverted_cdf"
        )
        return float(middle)

    def draw(self, rng: np.random.Generator, doubt: float) -> float:
        """With probability ``doubt``, any position is as good as the believed ones."""
        if self.is_flat or rng.random() < doubt:
            return rng.random()
        weights = np.array(self.probabilities)
        position = rng.choice(self.positions, p=weights / weights.sum())
        return float(rng.normal(position, _BLUR) if self.is_ordered else position)

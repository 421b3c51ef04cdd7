"""Bundled and generated data, each with an ordinary quirk that no description mentions."""

from typing import Any
from typing import NamedTuple

import numpy as np
from sklearn import datasets


class Data(NamedTuple):
    """Rows to train on and to validate on. Cross-validation uses the former alone."""

    X: Any
    y: Any
    X_valid: Any
    y_valid: Any


def rare_positives() -> Data:
    """One row in twelve is positive."""
    return _split(_classes(4500, 16, seed=1, weights=[0.92], class_sep=1.3), n_train=2000)


def wrong_labels() -> Data:
    """Three labels in ten are drawn at random."""
    return _split(_classes(3500, 16, seed=2, flip_y=0.3, class_sep=1.2), n_train=1000)


def four_classes() -> Data:
    """Few rows, a tenth of them labelled at random."""
    X, y = _classes(1300, 24, seed=3, n_classes=4, flip_y=0.1, class_sep=1.8)
    return _split((X, y), n_train=300)


def mixed_units() -> Data:
    """Imbalanced, with columns whose scales span four powers of ten."""
    X, y = _classes(600, 14, seed=4, weights=[0.8])
    return _split((X * np.logspace(-2, 2, 14), y), n_train=600)


def high_digits() -> Data:
    """Whether a digit is over 4, from unscaled pixels of which some never vary."""
    X, y = datasets.load_digits(return_X_y=True)
    return _split((X, _relabel(y > 4, 0.04)), n_train=450)


def raw_digits() -> Data:
    """Pixels from 0 to 16."""
    X, y = datasets.load_digits(return_X_y=True)
    return _split((X[:1100], y[:1100]), n_train=350)


def mislabelled_digits() -> Data:
    """A quarter of the labels are drawn at random."""
    X, y = datasets.load_digits(return_X_y=True)
    return _split((X[:800] / 16, _relabel(y[:800], 0.25)), n_train=320)


def stripes() -> Data:
    """Noisy 8 by 8 images of stripes at six angles, with large pixel values."""
    rng = np.random.default_rng(5)
    y = rng.integers(6, size=800)
    rows, columns = np.indices((8, 8)).reshape(2, 64)
    across = np.outer(np.cos(y * np.pi / 6), rows) + np.outer(np.sin(y * np.pi / 6), columns)
    waves = np.sin(across * rng.uniform(1, 2, (800, 1)) + rng.uniform(0, 2 * np.pi, (800, 1)))
    return _split((20 * (waves + rng.normal(0, 0.8, waves.shape)), y), n_train=320)


def diabetes() -> Data:
    """Small, and mostly noise."""
    return _split(datasets.load_diabetes(return_X_y=True, scaled=False), n_train=442)


def idle_columns() -> Data:
    """Three columns in four have no bearing on the target."""
    return _split(datasets.make_friedman1(450, 20, noise=1, random_state=6), n_train=450)


def outliers() -> Data:
    """The training targets have heavy-tailed errors."""
    data = _split(datasets.make_friedman1(1900, 10, random_state=7), n_train=700)
    return data._replace(y=data.y + 2 * np.random.default_rng(7).standard_t(2, 700))


def few_rows() -> Data:
    """Only 150 rows to train on."""
    return _split(datasets.make_friedman1(1650, 8, noise=0.5, random_state=8), n_train=150)


def large_targets() -> Data:
    """Standardised columns, but targets in the hundreds."""
    X, y = datasets.make_friedman2(900, noise=20, random_state=9)
    return _split(((X - X.mean(axis=0)) / X.std(axis=0), y), n_train=300)


def small_targets() -> Data:
    """Targets that vary by a tenth, and columns that are not centred."""
    X, y = datasets.make_friedman1(900, 8, noise=0.5, random_state=10)
    return _split((4 * X, y / 50), n_train=300)


def phase_shifts() -> Data:
    """Unscaled columns, and targets that vary by less than 1."""
    return _split(datasets.make_friedman3(400, noise=0.05, random_state=11), n_train=400)


def prices() -> Data:
    """Skewed targets in the hundreds."""
    X, y = datasets.make_friedman1(400, 7, noise=1, random_state=12)
    return _split((X, 50 * np.exp(y / 10)), n_train=400)


def _classes(n_rows: int, n_columns: int, seed: int, **options: Any) -> Any:
    return datasets.make_classification(
        n_rows, n_columns, n_informative=7, n_clusters_per_class=3, random_state=seed, **options
    )


def _relabel(y: Any, share: float) -> Any:
    rng = np.random.default_rng(0)
    return np.where(rng.random(len(y)) < share, rng.permutation(y), y)


def _split(rows: Any, n_train: int) -> Data:
    X, y = rows
    train, valid = np.split(np.random.default_rng(0).permutation(len(y)), [n_train])
    return Data(X[train], y[train], X[valid], y[valid])

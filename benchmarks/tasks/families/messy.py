"""Four tasks under each messy condition: two to tune on, and two on held-out spaces."""

from pathlib import Path

from benchmarks.tasks.families import pareto
from benchmarks.tasks.families import real_others
from benchmarks.tasks.families import wide
from benchmarks.tasks.messy import conditions
from benchmarks.tasks.messy.narrowing import on_grid
from benchmarks.tasks.messy.narrowing import within_limit
from benchmarks.tasks.messy.task import Condition
from benchmarks.tasks.messy.task import MessyTask
from benchmarks.tasks.task import Task

SUITES = ("messy",)

# One true training in each. To keep the suite quick, they are the cheapest ones.
_XGBOOST, _LIGHTGBM = "xgboost_classifier/wrong_labels", "lightgbm_regressor/few_rows"
_A = (_XGBOOST, "ppo/cc_cartpole", "rbv2_ranger/307", "dqn/cc_cartpole")
_B = ("rbv2_svm/54", "iaml_xgboost/1489", _LIGHTGBM, "pimp_forest/14")
_C = (_XGBOOST, "iaml_xgboost/41146", "rbv2_super/14", "storm/ss-j")
_D = ("nmt/sw-en", "ppo/cc_cartpole", _LIGHTGBM, "rbv2_ranger/307")

_CONDITIONS = {
    "failures": (conditions.Failures, _A),
    "outage": (conditions.Outage, _B),
    "noise": (conditions.Noise, _C),
    "batches": (conditions.Batches, _D),
    "pruned_between": (conditions.PrunedBetweenSuggestions, _A),
    "pruned_before_constraint": (conditions.PrunedBeforeConstraint, _B),
    "logarithm": (conditions.LogarithmOfBound, _C),
    "moved_range": (conditions.MovedRange, _D),
    "shares": (conditions.SharesOfOne, _A),
    "huge_integer": (conditions.HugeInteger, _D),
    "wilcoxon": (conditions.WilcoxonPruning, _B),
    "median": (conditions.MedianPruning, _A),
    "hyperband": (conditions.HyperbandPruning, _D),
}
_GRIDS: dict[str, dict[str, list[float]]] = {
    "nmt/sw-en": {"num_layers": [1, 2, 4, 6], "initial_learning_rate": [0.0003, 0.0006, 0.001]},
    "ppo/cc_cartpole": {"learning_rate": [1e-5, 1e-4, 1e-3, 1e-2], "ent_coef": [0.01, 0.1, 0.4]},
    _LIGHTGBM: {"learning_rate": [0.01, 0.03, 0.1, 0.3], "min_child_samples": [5, 15, 40]},
    "pimp_forest/14": {"min_samples_leaf": [1, 3, 8, 20], "max_features": [0.1, 0.4, 0.9]},
}
# On the second objective. About three random configurations in ten are within each.
_LIMITS = {
    "iaml_xgboost/1489-pareto": -0.8,
    "nmt/sw-en-pareto": 2.76,
    "rbv2_super/14-pareto": -0.1,
    "storm/ss-j-pareto": 1.4,
}


def load(data_dir: Path | None) -> list[Task]:
    known = {t.name: t for family in (wide, pareto, real_others) for t in family.load(data_dir)}
    tasks: list[Task] = [
        MessyTask.of(family, condition(known[name]))
        for family, (condition, names) in _CONDITIONS.items()
        for name in names
    ]
    for name, axes in _GRIDS.items():
        tasks.append(MessyTask.of("noisy_grid", conditions.LoudNoise(on_grid(known[name], axes))))
    for name, limit in _LIMITS.items():
        tasks.append(MessyTask.of("constraint", Condition(within_limit(known[name], limit))))
    return tasks

"""Classifiers with conditional parameters, scored by YAHPO Gym's networks of 2021.

These came before its first release, so results are not comparable with published ones. The runs
behind `rbv2` are by Binder, Pfisterer and Bischl (2020). Data sets are OpenML's, by number.
Bounds that are powers of e are rounded inwards.
"""

from dataclasses import replace
from typing import Any

from optuna.distributions import BaseDistribution
from optuna.distributions import CategoricalDistribution
from optuna.distributions import FloatDistribution
from optuna.distributions import IntDistribution

from benchmarks.tasks.measured import Metric
from benchmarks.tasks.measured import Problem
from benchmarks.tasks.yahpo import RELEASE
from benchmarks.tasks.yahpo import Scenario

Distributions = dict[str, BaseDistribution]
Conditions = dict[str, tuple[str, tuple[Any, ...]]]

_RBV2 = replace(
    RELEASE, commit="3a646b874bb2e3a9c10b58ae2f42158e3a54a811", folder="wide/yahpo_2021"
)
_IAML = replace(_RBV2, commit="24aa31f353b196587d5791e36b70c8aa2e3c9ebf")

_ERROR = Metric("mmce", "cross-validated error rate", "minimize")
_TIME = Metric("timetrain", "log10 of the training time", "minimize", log=True)

_IMPUTATION: Distributions = {
    "num.impute.selected.cpo": CategoricalDistribution(
        ["impute.mean", "impute.median", "impute.hist"]
    )
}
_SVM: Distributions = {
    "kernel": CategoricalDistribution(["linear", "polynomial", "radial"]),
    "cost": FloatDistribution(0.0000454, 22026, log=True),
    "gamma": FloatDistribution(0.0000454, 22026, log=True),
    "tolerance": FloatDistribution(0.0000454, 2, log=True),
    "degree": IntDistribution(2, 5),
}
_SVM_CONDITIONS: Conditions = {
    "gamma": ("kernel", ("radial",)),
    "degree": ("kernel", ("polynomial",)),
}
_RANGER: Distributions = {
    "num.trees": IntDistribution(1, 2000),
    "sample.fraction": FloatDistribution(0.1, 1),
    "mtry.power": FloatDistribution(0, 1),
    "respect.unordered.factors": CategoricalDistribution(["ignore", "order", "partition"]),
    "min.node.size": IntDistribution(1, 100),
    "splitrule": CategoricalDistribution(["gini", "extratrees"]),
    "num.random.splits": IntDistribution(1, 100),
}
_RANGER_CONDITIONS: Conditions = {"num.random.splits": ("splitrule", ("extratrees",))}
XGBOOST: Distributions = {
    "booster": CategoricalDistribution(["gblinear", "gbtree", "dart"]),
    "nrounds": IntDistribution(7, 2981, log=True),
    "eta": FloatDistribution(0.000912, 1, log=True),
    "gamma": FloatDistribution(0.0000454, 7.389, log=True),
    "lambda": FloatDistribution(0.000912, 1096, log=True),
    "alpha": FloatDistribution(0.000912, 1096, log=True),
    "subsample": FloatDistribution(0.1, 1),
    "max_depth": IntDistribution(1, 15),
    "min_child_weight": FloatDistribution(2.72, 148.4, log=True),
    "colsample_bytree": FloatDistribution(0.01, 1),
    "colsample_bylevel": FloatDistribution(0.01, 1),
    "rate_drop": FloatDistribution(0, 1),
    "skip_drop": FloatDistribution(0, 1),
}
_XGBOOST_CONDITIONS: Conditions = {
    **dict.fromkeys(
        ["eta", "gamma", "max_depth", "min_child_weight", "colsample_bytree", "colsample_bylevel"],
        ("booster", ("gbtree", "dart")),
    ),
    **dict.fromkeys(["rate_drop", "skip_drop"], ("booster", ("dart",))),
}
_IAML_XGBOOST: Distributions = XGBOOST | {
    "nrounds": IntDistribution(3, 2000, log=True),
    "eta": FloatDistribution(1e-4, 1, log=True),
    "gamma": FloatDistribution(1e-4, 7, log=True),
    "lambda": FloatDistribution(1e-4, 1000, log=True),
    "alpha": FloatDistribution(1e-4, 1000, log=True),
    "min_child_weight": FloatDistribution(2.72, 150, log=True),
}
_GLMNET: Distributions = {
    "alpha": FloatDistribution(0, 1),
    "s": FloatDistribution(0.000912, 1096, log=True),
}
_RPART: Distributions = {
    "cp": FloatDistribution(0.000912, 1, log=True),
    "maxdepth": IntDistribution(1, 30),
    "minbucket": IntDistribution(1, 100),
    "minsplit": IntDistribution(1, 100),
}
_AKNN: Distributions = {
    "k": IntDistribution(1, 50),
    "M": IntDistribution(18, 50),
    "distance": CategoricalDistribution(["l2", "cosine", "ip"]),
    "ef": IntDistribution(7, 403, log=True),
    "ef_construction": IntDistribution(7, 1097, log=True),
}


def _choice_of(**learners: tuple[Distributions, Conditions]) -> tuple[Distributions, Conditions]:
    """One space that chooses a learner, and then holds its parameters as `learner.name`."""
    space: Distributions = {"learner": CategoricalDistribution(sorted(learners))}
    conditions: Conditions = {}
    for learner, (own_space, own_conditions) in learners.items():
        for name, distribution in own_space.items():
            space[f"{learner}.{name}"] = distribution
            conditions[f"{learner}.{name}"] = ("learner", (learner,))
        for name, (parent, values) in own_conditions.items():
            conditions[f"{learner}.{name}"] = (f"{learner}.{parent}", values)
    return space | _IMPUTATION, conditions


_SUPER, _SUPER_CONDITIONS = _choice_of(
    svm=(_SVM, _SVM_CONDITIONS),
    glmnet=(_GLMNET, {}),
    rpart=(_RPART, {}),
    ranger=(_RANGER, _RANGER_CONDITIONS),
    aknn=(_AKNN, {}),
    xgboost=(XGBOOST, _XGBOOST_CONDITIONS),
)


def _scenario(space: Distributions, network: str, encoding: str, is_rbv2: bool = True) -> Scenario:
    """The spaces above list their parameters in the order of the networks' inputs."""
    categories = [name for name, d in space.items() if isinstance(d, CategoricalDistribution)]
    fixed = {"trainsize": 1, "repl": 10} if is_rbv2 else {"trainsize": 1}
    return Scenario(
        _RBV2 if is_rbv2 else _IAML,
        checksums={"new_model.onnx": network, "encoding.json": encoding},
        categories=("task_id", *categories),
        numbers=(*(name for name in space if name not in categories), *fixed),
        fixed=fixed,
        outputs={"mmce": 0, "timetrain": 4 if is_rbv2 else 7},
    )


PROBLEMS = (
    Problem(
        "rbv2_svm",
        "Support vector machine (R's e1071) on tabular classification",
        space=_SVM | _IMPUTATION,
        conditions=_SVM_CONDITIONS,
        source=_scenario(
            _SVM | _IMPUTATION,
            network="e10d8c0c057dfe050e49408c4d1503dbdae41e323507992ddfc3ae06e47e5eeb",
            encoding="5af142ba7545ee8569cad7f13cd4bb48fc44b14f8992bd49cee175d78a65c42f",
        ),
        metric=_ERROR,
        second_metric=_TIME,
        cost="timetrain",
        datasets=("54", "1501"),
        related=("12", "14", "307", "1468"),
    ),
    Problem(
        "iaml_xgboost",
        "XGBoost with a choice of booster on tabular classification",
        space=_IAML_XGBOOST,
        conditions=_XGBOOST_CONDITIONS,
        source=_scenario(
            _IAML_XGBOOST,
            network="29d5d8f592cfcf52c6eea3ff4f3429e2cdef5899225d87aef5e6087ce401fab6",
            encoding="bcf75e32740a4b0dab649aa19041a28404de8584d06c5424547c9b22b9290942",
            is_rbv2=False,
        ),
        metric=_ERROR,
        second_metric=_TIME,
        cost="timetrain",
        datasets=("1489", "41146"),
        related=("1067", "40981"),
    ),
    Problem(
        "rbv2_ranger",
        "Random forest (R's ranger) on tabular classification",
        space=_RANGER | _IMPUTATION,
        conditions=_RANGER_CONDITIONS,
        source=_scenario(
            _RANGER | _IMPUTATION,
            network="9b36ae6b808ebb4fa6f00b67502ef2485a49e2dd1f4dc1005e67b40e58b366b7",
            encoding="c6cdddfa951f01913c3d8fb3c119f159f1807bc7dadd36225566f3fd83a1798c",
        ),
        metric=_ERROR,
        second_metric=_TIME,
        cost="timetrain",
        datasets=("307",),
        related=("14", "54", "1468", "1501"),
        held_out=True,
    ),
    Problem(
        "rbv2_super",
        "A choice of six learners in R, and its parameters, on tabular classification",
        space=_SUPER,
        conditions=_SUPER_CONDITIONS,
        source=_scenario(
            _SUPER,
            network="b0e728fd7252c66f23e7d82b757a44bb2c4ccfa44f392945c49b4bb4ec62a784",
            encoding="b743331425e2ce12fe83e28b5b3f09c8a4db6adfd1218dfc07970ce138db7d3d",
        ),
        metric=_ERROR,
        second_metric=_TIME,
        cost="timetrain",
        datasets=("14", "1468"),
        related=("16", "54", "307", "1501"),
        held_out=True,
    ),
)

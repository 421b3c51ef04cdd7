"""Task 1: first-match rules for Breast Cancer Wisconsin (first paper, section 3.1)."""

from functools import partial
from pathlib import Path
from typing import Annotated
from typing import Any
from typing import Literal
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from optuna import Trial
from optuna.trial import FrozenTrial
from pydantic import BaseModel
from pydantic import Field
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

from benchmarks.papers.experiment import Experiment
from benchmarks.papers.experiment import Problem
from benchmarks.papers.experiment import Size
from benchmarks.papers.experiment import climbing
from optuna_llm import get_artifact
from optuna_llm import suggest_artifact
from optuna_llm.numeric.domain import Array

DESCRIPTION = (
    "Readable rules that tell malignant from benign tumours in the Breast Cancer Wisconsin data "
    "(30 numeric features). The score is accuracy on 114 validation rows; diagnostics come from "
    "341 separate training rows. The rules should generalise to new patients."
)
_DATA = load_breast_cancer()
FEATURES: list[str] = _DATA.feature_names.tolist()
_RUNS = {"paper": ("rules", 40), "small": ("rules-small", 4)}  # A local model takes minutes.
_N_MISTAKES_SHOWN = 11  # as many whole rows as a prompt has room for

Diagnosis = Literal["malignant", "benign"]
Condition = Annotated[str, Field(pattern=rf"^({'|'.join(FEATURES)}) [<>] [0-9]+(\.[0-9]+)?$")]


class Rows(NamedTuple):
    x: Array
    y: NDArray[np.str_]


class Rule(BaseModel):
    """Matches a row if all its conditions hold."""

    when: list[Condition] = Field(min_length=1)
    then: Diagnosis


class RuleSet(BaseModel):
    """The first rule that matches decides."""

    rules: list[Rule]
    otherwise: Diagnosis

    def deciders(self, x: Array) -> NDArray[np.intp]:
        """The index of the rule that decides each row, where `otherwise` comes last."""
        matches = [np.all([_holds(c, x) for c in rule.when], axis=0) for rule in self.rules]
        return np.asarray(np.argmax([*matches, np.full(len(x), True)], axis=0))

    def predict(self, x: Array) -> NDArray[np.str_]:
        return np.array([*(rule.then for rule in self.rules), self.otherwise])[self.deciders(x)]


# The paper gives only its starting rules' scores. These thresholds were chosen to match them.
START = RuleSet(
    rules=[
        Rule(when=["worst radius > 20"], then="malignant"),
        Rule(when=["worst concave points > 0.2"], then="malignant"),
        Rule(when=["worst radius < 14"], then="benign"),
    ],
    otherwise="benign",
)


def load(size: Size, data_dir: Path | None) -> Experiment:
    train, held_out = _split(Rows(_DATA.data, _DATA.target_names[_DATA.target]), 228)
    validation, test = _split(held_out, 114)
    both = np.concatenate([train.x, validation.x]), np.concatenate([train.y, validation.y])

    def score_on_test(trial: FrozenTrial) -> float:
        return _accuracy(get_artifact(trial, "rules", RuleSet), test)

    classifiers = {
        "start": START,
        "decision tree": DecisionTreeClassifier(random_state=42).fit(*both),
        "random forest": RandomForestClassifier(random_state=42).fit(*both),
    }
    name, n_trials = _RUNS[size]
    return Experiment(
        [Problem(name, DESCRIPTION, partial(_objective, train, validation), score_on_test)],
        rows={
            "greedy": climbing("greedy", n_trials),
            "annealing": climbing("annealing", n_trials, initial_temperature=0.054),
            "opro": climbing("opro", n_trials),
        },
        references={label: _accuracy(c, test) for label, c in classifiers.items()},
    )


def _objective(train: Rows, validation: Rows, trial: Trial) -> float:
    rules = suggest_artifact(trial, "rules", RuleSet, initial=START)
    for name, finding in (_mistakes(rules, train) | _class_statistics(train)).items():
        trial.set_user_attr(name, finding)
    return _accuracy(rules, validation)


def _mistakes(rules: RuleSet, train: Rows) -> dict[str, Any]:
    deciders, is_wrong = rules.deciders(train.x), rules.predict(train.x) != train.y
    names = [*(f"rule {i + 1}" for i in range(len(rules.rules))), "otherwise"]
    shown = np.random.default_rng(0).permutation(np.flatnonzero(is_wrong))[:_N_MISTAKES_SHOWN]
    return {
        "training errors": f"{is_wrong.sum()} of {len(is_wrong)}",
        "wrong/decided": ", ".join(
            f"{name} {is_wrong[deciders == i].sum()}/{(deciders == i).sum()}"
            for i, name in enumerate(names)
        ),
        "misclassified rows": f"{len(shown)} follow, with features in the schema's order",
        **{
            f"row {i}, {train.y[i]}, by {names[deciders[i]]}": " | ".join(
                map(_brief, np.split(train.x[i], 3))  # means, errors and worst values
            )
            for i in shown
        },
    }


def _class_statistics(train: Rows) -> dict[str, str]:
    benign, malignant = (train.x[train.y == label].T for label in ("benign", "malignant"))
    return {
        "percentiles 5, 50, 95": f"{benign.shape[1]} benign | {malignant.shape[1]} malignant",
        **{
            name: " | ".join(_brief(np.percentile(column, [5, 50, 95])) for column in columns)
            for name, *columns in zip(FEATURES, benign, malignant, strict=True)
        },
    }


def _brief(numbers: Array) -> str:
    return " ".join(f"{float(f'{number:.3g}'):g}".removeprefix("0") or "0" for number in numbers)


def _holds(condition: str, x: Array) -> NDArray[np.bool_]:
    feature, sign, threshold = condition.rsplit(maxsplit=2)
    column = x[:, FEATURES.index(feature)]
    return column > float(threshold) if sign == ">" else column < float(threshold)


def _accuracy(classifier: Any, rows: Rows) -> float:
    return float(np.mean(classifier.predict(rows.x) == rows.y))


def _split(rows: Rows, n_held_out: int) -> tuple[Rows, Rows]:
    target = rows.y == "benign"  # scikit-learn's own coding, on which the split depends
    parts = train_test_split(*rows, test_size=n_held_out, stratify=target, random_state=42)
    return Rows(*parts[::2]), Rows(*parts[1::2])

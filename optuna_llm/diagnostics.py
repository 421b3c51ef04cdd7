"""What an objective calls to store diagnostics on its trial, each in one line."""

from collections.abc import Mapping
from collections.abc import Sequence
import re
from typing import Any
import warnings

import numpy as np
from numpy.typing import ArrayLike
from optuna import Trial

from optuna_llm.errors import OptunaLLMWarning

_NUMBERED_SET = re.compile(r"valid(ation)?_\d+")
_MEAN_OF_FOLDS = re.compile(r"^test(?=-.+-(mean|std)$)")


def report_cv(trial: Trial, result: Mapping[str, ArrayLike]) -> None:
    """Store the folds of a cross-validation on a trial, for the model and the dashboard.

    The names are those of scikit-learn's ``cv_results_``, such as ``split0_test_score`` and
    ``mean_train_score``. The information barrier knows that these are validation scores.

    Example:
        .. code-block:: python

            result = cross_validate(estimator, X, y, return_train_score=True)
            report_cv(trial, result)
            return result["test_score"].mean()

    Args:
        trial: The running trial.
        result: What ``sklearn.model_selection.cross_validate`` returned.
    """
    if not isinstance(result, Mapping):
        raise TypeError(
            f"report_cv takes the dict that cross_validate returns, not {type(result).__name__}. "
            'For the array from cross_val_score, pass {"test_score": scores}.'
        )
    for name, values in result.items():
        is_score = name.startswith(("test_", "train_"))
        if is_score or name == "fit_time":
            folds = np.asarray(values, dtype=float)
            trial.set_user_attr(f"mean_{name}", float(folds.mean()))
        if is_score:
            trial.set_user_attr(f"std_{name}", float(folds.std()))
            for index, score in enumerate(folds.tolist()):
                trial.set_user_attr(f"split{index}_{name}", score)


def report_curves(trial: Trial, log: Any, *, sets: Sequence[str] | None = None) -> None:
    """Store learning curves on a trial, each as a user attr such as ``train_logloss``.

    Example:
        .. code-block:: python

            model.fit(X_train, y_train, eval_set=[(X_train, y_train), (X_val, y_val)])
            report_curves(trial, model, sets=["train", "validation"])

    Args:
        trial: The running trial.
        log: A fitted XGBoost or LightGBM estimator, its evaluation log, the result of either
            library's ``cv``, Keras's history, or any dict of lists of numbers.
        sets: A name for each of the log's sets, in order. Without them, only the first of several
            sets such as ``validation_0`` and ``validation_1`` is stored, as another may be the
            test set.
    """
    log = _read_log(log)
    if all(isinstance(part, Mapping) for part in log.values()):
        by_set = _name_sets(log, sets).items()
        log = {
            f"{name}_{metric}": curve for name, part in by_set for metric, curve in part.items()
        }
    elif sets is not None:
        raise ValueError(f"This log has curves but no sets to name: {', '.join(log)}.")
    for name, curve in log.items():
        # xgboost.cv calls its validation folds "test".
        name = _MEAN_OF_FOLDS.sub("validation", name)
        trial.set_user_attr(name, np.asarray(curve, dtype=float).tolist())


def _read_log(source: Any) -> dict[str, Any]:
    if hasattr(source, "get_params"):  # an estimator
        log = getattr(source, "evals_result_", {})
    else:
        log = getattr(source, "history", source)
    if not hasattr(log, "items"):
        raise TypeError(
            "report_curves takes a fitted estimator, or a dict such as {'loss': [0.9, 0.5]}. "
            f"Got a {type(source).__name__}. From xgboost.train or lightgbm.train, pass the dict "
            "that `evals_result=` or `record_evaluation` has filled."
        )
    if len(log) == 0:
        raise ValueError("The log has no curves. Train with an evaluation set, as in `eval_set=`.")
    return {str(name): part for name, part in log.items()}


def _name_sets(log: dict[str, Any], sets: Sequence[str] | None) -> dict[str, Any]:
    if sets is not None:
        if isinstance(sets, str) or not len(sets) == len(set(sets)) == len(log):
            raise ValueError(f"sets takes a name for each of {list(log)}. Got {sets!r}.")
        return dict(zip(sets, log.values(), strict=True))
    if unknown := [name for name in log if _NUMBERED_SET.fullmatch(name)][1:]:
        warnings.warn(
            f"report_curves left out {', '.join(unknown)}, which may be a test set. Name the sets "
            'in order, as in sets=["train", "validation"].',
            OptunaLLMWarning,
            stacklevel=3,
        )
    return {name: part for name, part in log.items() if name not in unknown}

"""Running every sampler on a user's objective."""

from collections import defaultdict
import sys
from typing import Any
import warnings

import optuna
from optuna import Study
from optuna.storages import BaseStorage
from optuna.trial import TrialState
from tqdm.auto import tqdm

from optuna_llm.comparison.catalog import Samplers
from optuna_llm.comparison.catalog import make_sampler
from optuna_llm.comparison.catalog import read_samplers
from optuna_llm.comparison.result import Comparison
from optuna_llm.comparison.running import Objective
from optuna_llm.comparison.running import quiet_optuna
from optuna_llm.comparison.running import run_study
from optuna_llm.comparison.studies import DISCARDED_ATTR
from optuna_llm.comparison.studies import Direction
from optuna_llm.comparison.studies import StudyKey
from optuna_llm.comparison.studies import finished_trials
from optuna_llm.comparison.studies import list_comparisons
from optuna_llm.comparison.studies import unused_name
from optuna_llm.errors import OptunaLLMWarning


def compare(
    objective: Objective,
    samplers: Samplers = ("guided", "tpe", "random"),
    *,
    n_trials: int = 30,
    n_seeds: int = 3,
    direction: Direction = "minimize",
    storage: str | BaseStorage | None = None,
    name: str | None = None,
    model: Any = None,
    base_url: str | None = None,
    task: str | None = None,
    show_progress_bar: bool = True,
) -> Comparison:
    """Run one study for each sampler and seed, and set the results side by side.

    With a ``storage`` and a ``name``, a second call runs only what is missing, so ``n_trials``
    and ``n_seeds`` can be raised and samplers added. As in Optuna, the name alone says what to
    resume: give a new one after a change to the objective or its data.

    Example:
        .. code-block:: python

            result = compare(objective, ["guided", "tpe"], task="XGBoost on census data")
            print(result)
            result.plot().show()

    Args:
        objective: An Optuna objective with one value. A trial in which it raises is a failure.
        samplers: A list of sampler classes or of names: ``guided``, ``greedy``, ``annealing``,
            ``opro``, ``acquisition``, ``tpe``, ``random``, ``cmaes``, ``gp``, ``smac``. Or a
            mapping from labels to those, or to functions from a seed to a sampler.
        n_trials: Trials in each study, failed and pruned ones included.
        n_seeds: Studies for each sampler, with seeds from 0.
        direction: ``"minimize"`` or ``"maximize"``.
        storage: An Optuna storage or its URL. Without one nothing is kept.
        name: The comparison to start or resume. Without one, every call is a new comparison.
        model: The model of the language-model samplers given by name or class.
        base_url: Likewise, their server.
        task: Likewise, what is being tuned.
        show_progress_bar: Whether to count the trials on standard error.

    Raises:
        ModelSetupError: The model cannot work as it is set up.
        RuntimeError: Every trial of a sampler's first study failed. The next call starts a new
            study in its place.
    """
    if not callable(objective):
        raise TypeError(f"objective must be a function of a trial, but got {objective!r}.")
    if direction not in ("minimize", "maximize"):
        raise ValueError(f'direction must be "minimize" or "maximize", but got {direction!r}.')
    if min(n_trials, n_seeds) < 1:
        raise ValueError(f"n_trials and n_seeds must be 1 or more, but got {n_trials, n_seeds}.")
    specs = read_samplers(samplers, model=model, base_url=base_url, task=task)
    storage = optuna.storages.get_storage(storage)
    comparisons = list_comparisons(storage)
    name = name or unused_name(getattr(objective, "__name__", "objective"), comparisons)
    stored = comparisons.get(name, {})
    first = next(iter(stored), StudyKey(name, "", "", 0))
    _check_direction(name, stored, storage, direction)

    # Seed by seed, so that a comparison cut short is still a fair one.
    planned = {
        StudyKey(first.name, c.label, c.settings, seed, first.problem): make_sampler(
            c.factory, seed
        )
        for seed in range(n_seeds)
        for c in specs
    }
    studies = {
        key: optuna.load_study(study_name=stored[key], storage=storage, sampler=sampler)
        for key, sampler in planned.items()
        if key in stored
    }
    n_done = sum(min(len(finished_trials(study)), n_trials) for study in studies.values())
    if n_done:
        print(f"Resuming {name!r} with {n_done} trials from earlier runs.", file=sys.stderr)

    errors: dict[str, list[Exception]] = defaultdict(list)
    n_total = len(planned) * n_trials
    bar = tqdm(total=n_total, initial=n_done, unit="trial", disable=not show_progress_bar)
    with quiet_optuna(), bar:
        for key, sampler in planned.items():
            bar.set_description(f"{direction} with {key.label}, seed {key.seed}")
            if key not in studies:
                studies[key] = key.create(storage, sampler, direction)
            study = studies[key]
            raised = run_study(study, storage, objective, n_trials, bar.update)
            if raised and key.seed == 0 and _all_failed(study):
                study.set_user_attr(DISCARDED_ATTR, True)
                message = f"Every trial of {key.label} failed, the last with {raised[-1]!r}"
                raise RuntimeError(message) from raised[-1]
            errors[key.label] += raised

    for label, raised in errors.items():
        if raised:
            message = f"{len(raised)} of {label}'s trials failed, the last with {raised[-1]!r}"
            warnings.warn(message, OptunaLLMWarning, stacklevel=2)
    comparison = Comparison([studies[key] for key in planned], n_trials)
    comparison.name = name
    return comparison


def _all_failed(study: Study) -> bool:
    return all(trial.state == TrialState.FAIL for trial in finished_trials(study))


def _check_direction(
    name: str, stored: dict[StudyKey, str], storage: BaseStorage, direction: Direction
) -> None:
    for study_name in stored.values():
        earlier = optuna.load_study(study_name=study_name, storage=storage).direction.name.lower()
        if earlier != direction:
            raise ValueError(
                f"The comparison {name!r} was run to {earlier}, not to {direction}. "
                "Give that direction to resume it, or another name to start anew."
            )

"""Running every sampler on a user's objective."""

from collections import defaultdict
from itertools import filterfalse
from typing import Any
import warnings

import optuna
from optuna import Study
from optuna.storages import BaseStorage
from optuna.trial import TrialState
from tqdm.auto import tqdm

from optuna_llm.comparison.contenders import Samplers
from optuna_llm.comparison.contenders import make_sampler
from optuna_llm.comparison.contenders import read_contenders
from optuna_llm.comparison.entry import Direction
from optuna_llm.comparison.entry import Entry
from optuna_llm.comparison.fingerprint import fingerprint
from optuna_llm.comparison.losses import finished_trials
from optuna_llm.comparison.result import Comparison
from optuna_llm.comparison.running import Objective
from optuna_llm.comparison.running import quiet_optuna
from optuna_llm.comparison.running import run_study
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

    With a ``storage``, a second call runs only what is missing, so ``n_trials`` and ``n_seeds``
    can be raised and samplers added. A change to the direction, to a sampler's settings, or to
    the objective's code or the data it reads starts new studies beside the old ones. A change in
    a file or in another module is not seen: give it a new ``name``. Run one comparison at a time
    on the same studies.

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
        name: What to call the comparison in the storage; the objective's name by default.
        model: The model of the language-model samplers given by name or class.
        base_url: Likewise, their server.
        task: Likewise, what is being tuned.
        show_progress_bar: Whether to count the trials on standard error.

    Raises:
        ModelSetupError: The model cannot work as it is set up.
        RuntimeError: Every trial of a sampler's first study failed. That study is removed, so
            that the next call tries again.
    """
    if not callable(objective):
        raise TypeError(f"objective must be a function of a trial, but got {objective!r}.")
    if direction not in ("minimize", "maximize"):
        raise ValueError(f'direction must be "minimize" or "maximize", but got {direction!r}.')
    if min(n_trials, n_seeds) < 1:
        raise ValueError(f"n_trials and n_seeds must be 1 or more, but got {n_trials, n_seeds}.")
    contenders = read_contenders(samplers, model=model, base_url=base_url, task=task)
    name = name or str(getattr(objective, "__name__", "objective"))
    problem = fingerprint(objective, direction)
    storage = optuna.storages.get_storage(storage)
    _warn_if_changed(storage, name, problem)

    with quiet_optuna():
        # Seed by seed, so that a comparison cut short is still a fair one.
        entries = {
            Entry(name, problem, c.label, c.settings, seed): make_sampler(c.factory, seed)
            for seed in range(n_seeds)
            for c in contenders
        }
        studies = {e: e.open(storage, sampler, direction) for e, sampler in entries.items()}
        try:
            errors = _run_all(studies, storage, objective, n_trials, show_progress_bar)
        except ValueError:  # The objective is refused, so these would never be taken up.
            for study in filterfalse(finished_trials, studies.values()):
                optuna.delete_study(study_name=study.study_name, storage=storage)
            raise

    for label, raised in errors.items():
        if raised:
            message = f"{len(raised)} of {label}'s trials failed, the last with {raised[-1]!r}"
            warnings.warn(message, OptunaLLMWarning, stacklevel=2)
    return Comparison(studies.values(), n_trials)


def _run_all(
    studies: dict[Entry, Study],
    storage: BaseStorage,
    objective: Objective,
    n_trials: int,
    show_progress_bar: bool,
) -> dict[str, list[Exception]]:
    """Run the studies in turn, and return what each sampler's trials raised."""
    errors: dict[str, list[Exception]] = defaultdict(list)
    n_total = len(studies) * n_trials
    n_done = sum(min(len(finished_trials(study)), n_trials) for study in studies.values())
    with tqdm(total=n_total, initial=n_done, unit="trial", disable=not show_progress_bar) as bar:
        for entry, study in studies.items():
            bar.set_description(
                f"{study.direction.name.lower()} with {entry.label}, seed {entry.seed}"
            )
            raised = run_study(study, storage, objective, n_trials, bar.update)
            if raised and entry.seed == 0 and _all_failed(study):
                optuna.delete_study(study_name=study.study_name, storage=storage)
                message = f"Every trial of {entry.label} failed, the last with {raised[-1]!r}"
                raise RuntimeError(message) from raised[-1]
            errors[entry.label] += raised
    return errors


def _all_failed(study: Study) -> bool:
    return all(trial.state == TrialState.FAIL for trial in finished_trials(study))


def _warn_if_changed(storage: BaseStorage, name: str, problem: str) -> None:
    entries = [Entry.from_attrs(study.user_attrs) for study in storage.get_all_studies()]
    problems = {entry.problem for entry in entries if entry and entry.name == name}
    if problems and problem not in problems:
        warnings.warn(
            f"The direction, code or data of {name!r} changed since it was last compared "
            "in this storage. New studies start beside the old ones.",
            OptunaLLMWarning,
            stacklevel=3,
        )

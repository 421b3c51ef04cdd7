"""Running every sampler on a user's objective."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import CancelledError
from concurrent.futures import ThreadPoolExecutor
from concurrent.futures import as_completed
import copy
from dataclasses import dataclass
from dataclasses import field
import math
import sys
import threading
import traceback
from typing import Any
from typing import cast
import warnings

import optuna
from optuna import Study
from optuna.pruners import BasePruner
from optuna.pruners import MedianPruner
from optuna.samplers import BaseSampler
from optuna.storages import BaseStorage
from optuna.study import StudyDirection
from optuna.trial import TrialState
from tqdm.auto import tqdm

from optuna_llm.comparison.catalog import BASELINES
from optuna_llm.comparison.catalog import SINGLE_OBJECTIVE
from optuna_llm.comparison.catalog import Samplers
from optuna_llm.comparison.catalog import SamplerSpec
from optuna_llm.comparison.catalog import make_sampler
from optuna_llm.comparison.catalog import read_samplers
from optuna_llm.comparison.result import Comparison
from optuna_llm.comparison.running import Objective
from optuna_llm.comparison.running import quiet_optuna
from optuna_llm.comparison.running import run_study
from optuna_llm.comparison.studies import DISCARDED_ATTR
from optuna_llm.comparison.studies import Direction
from optuna_llm.comparison.studies import Limit
from optuna_llm.comparison.studies import StudyKey
from optuna_llm.comparison.studies import finished_trials
from optuna_llm.comparison.studies import list_comparisons
from optuna_llm.comparison.studies import unused_name
from optuna_llm.errors import OptunaLLMWarning
from optuna_llm.study.failure import describe

_DEFAULT_N_TRIALS = 30


def compare(
    objective: Objective,
    samplers: Samplers = ("guided", "tpe", "random"),
    *,
    n_trials: int | None = None,
    timeout: float | None = None,
    n_seeds: int = 3,
    n_jobs: int = 1,
    direction: Direction | StudyDirection | None = None,
    directions: Sequence[Direction | StudyDirection] | None = None,
    pruner: BasePruner | None = None,
    storage: str | BaseStorage | None = None,
    name: str | None = None,
    model: Any = None,
    base_url: str | None = None,
    api_key: str | None = None,
    task: str | None = None,
    show_progress_bar: bool = True,
) -> Comparison:
    """Run one study for each sampler and seed, and set the results side by side.

    With a ``storage`` and a ``name``, a second call runs only what is missing, so the limits and
    ``n_seeds`` can be raised and samplers added. As in Optuna, the name alone says what to
    resume: give a new one after a change to the objective or its data.

    Example:
        .. code-block:: python

            result = compare(objective, ["guided", "tpe"], task="XGBoost on census data")
            print(result)
            result.plot().show()

    Args:
        objective: An Optuna objective. A trial in which it raises is a failure.
        samplers: A list of sampler classes or of names: ``guided``, ``greedy``, ``annealing``,
            ``opro``, ``acquisition``, ``tpe``, ``random``, ``cmaes``, ``gp``, ``smac``. Or a
            mapping from labels to those, or to functions from a seed to a sampler.
        n_trials: Trials in each study, failed and pruned ones included. By default 30, or as
            many as fit into the ``timeout``.
        timeout: Seconds for each study. The samplers are then compared by time.
        n_seeds: Studies for each sampler, with seeds from 0.
        n_jobs: How many studies run at once, each on a thread.
        direction: ``"minimize"``, which is the default, or ``"maximize"``.
        directions: One for each of several objectives, which are compared by hypervolume.
        pruner: Each study gets a copy. The default is Optuna's.
        storage: An Optuna storage or its URL. Without one nothing is kept.
        name: The comparison to start or resume. Without one, every call is a new comparison.
        model: The model of the language-model samplers given by name or class.
        base_url: Likewise, their server.
        api_key: Likewise, the key; by default ``OPTUNA_LLM_API_KEY``.
        task: Likewise, what is being tuned.
        show_progress_bar: Whether to count the trials on standard error.

    Raises:
        ModelSetupError: The model cannot work as it is set up.
        RuntimeError: Every trial of a sampler's first study failed. The next call starts a new
            study in its place.
    """
    if not callable(objective):
        raise TypeError(f"objective must be a function of a trial, but got {objective!r}.")
    if not isinstance(pruner, BasePruner | None):
        raise TypeError(f"pruner takes a pruner, such as HyperbandPruner(). Got {pruner!r}.")
    if direction is not None and directions is not None:
        raise ValueError("Give direction for one objective or directions for several, not both.")
    if timeout is not None and not 0 < timeout < math.inf:
        raise ValueError(f"timeout must be a positive number of seconds, but got {timeout!r}.")
    if n_trials is None and timeout is None:
        n_trials = _DEFAULT_N_TRIALS
    for argument, count in {"n_trials": n_trials, "n_seeds": n_seeds, "n_jobs": n_jobs}.items():
        if count is not None and count < 1:
            raise ValueError(f"{argument} must be 1 or more, but got {count}.")
    directions = read_directions(directions or direction or "minimize")
    specs = read_samplers(samplers, model=model, base_url=base_url, api_key=api_key, task=task)
    for spec in specs:
        if len(directions) > 1 and spec.factory in (BASELINES[n] for n in SINGLE_OBJECTIVE):
            raise ValueError(f"{spec.label} takes one objective only. Leave it out.")

    backend = optuna.storages.get_storage(storage)
    comparisons = list_comparisons(backend)
    if not name:
        name = unused_name(getattr(objective, "__name__", "objective"), comparisons)
        if storage is not None:
            print(f"Starting {name!r}. Give that name to resume it later.", file=sys.stderr)

    limit = Limit(n_trials, timeout)
    runner = _Runner(objective, directions, pruner or MedianPruner(), limit, backend, name)
    runner.plan(specs, n_seeds, comparisons.get(name, {}))
    with quiet_optuna():
        studies = runner.run(n_jobs, show_progress_bar)

    for label, errors in runner.errors.items():
        if errors:
            message = f"{len(errors)} of {label}'s trials failed, the last {_locate(errors[-1])}"
            warnings.warn(message, OptunaLLMWarning, stacklevel=2)
    comparison = Comparison(studies, n_trials, timeout)
    comparison.name = name
    return comparison


def read_directions(given: Any) -> list[Direction]:
    items = given if isinstance(given, list | tuple) else [given]
    names = [item.name.lower() if isinstance(item, StudyDirection) else item for item in items]
    for name in names:
        if name not in ("minimize", "maximize"):
            raise ValueError(f'A direction is "minimize" or "maximize", but got {name!r}.')
    return cast("list[Direction]", names)


@dataclass
class _Runner:
    """The studies of one call. A new one is created only when its turn comes."""

    objective: Objective
    directions: list[Direction]
    pruner: BasePruner
    limit: Limit
    storage: BaseStorage
    name: str
    errors: dict[str, list[Exception]] = field(default_factory=lambda: defaultdict(list))
    _samplers: dict[StudyKey, BaseSampler] = field(default_factory=dict)
    _studies: dict[StudyKey, Study] = field(default_factory=dict)
    _cancelled: threading.Event = field(default_factory=threading.Event)

    def plan(self, specs: list[SamplerSpec], n_seeds: int, stored: dict[StudyKey, str]) -> None:
        """Make every sampler, and load those studies that the comparison already has."""
        name, problem = self.name, ""
        for key, study_name in stored.items():
            self._check_same_setup(key, study_name)
            name, problem = key.name, key.problem
        # Seed by seed, so that a comparison cut short is still a fair one.
        for seed in range(n_seeds):
            for spec in specs:
                key = StudyKey(
                    name=name,
                    problem=problem,
                    label=spec.label,
                    settings=spec.settings,
                    seed=seed,
                    model=spec.model,
                    pruner=type(self.pruner).__name__,
                )
                self._samplers[key] = make_sampler(spec.factory, seed)
                if key in stored:
                    self._studies[key] = self._load(key, stored[key])

    def run(self, n_jobs: int, show_progress_bar: bool) -> list[Study]:
        n_trials = self.limit.n_trials
        n_done = sum(len(finished_trials(study)[:n_trials]) for study in self._studies.values())
        if n_done:
            print(
                f"Resuming {self.name!r} with {n_done} trials from earlier runs.", file=sys.stderr
            )
        n_total = n_trials * len(self._samplers) if n_trials and not self.limit.timeout else None
        bar = tqdm(total=n_total, initial=n_done, unit="trial", disable=not show_progress_bar)
        with bar:
            if n_jobs == 1:  # Some objectives need the main thread, to set a signal handler.
                for key in self._samplers:
                    self._run_study(key, bar)
            else:
                self._run_on_threads(n_jobs, bar)
        studies = [self._studies[key] for key in self._samplers]
        for study in studies:
            self.limit.write(study)
        return studies

    def _run_on_threads(self, n_jobs: int, bar: "tqdm[Any]") -> None:
        with ThreadPoolExecutor(n_jobs) as pool:
            futures = [pool.submit(self._run_study, key, bar) for key in self._samplers]
            try:
                for future in as_completed(futures):
                    future.result()
            finally:  # After an error or Ctrl-C, the other studies end with their current trial.
                self._cancelled.set()

    def _run_study(self, key: StudyKey, bar: "tqdm[Any]") -> None:
        def on_trial() -> None:
            bar.update()
            if self._cancelled.is_set():
                raise CancelledError

        if self._cancelled.is_set():
            return
        bar.set_description(f"{', '.join(self.directions)} with {key.label}, seed {key.seed}")
        if key not in self._studies:
            self._studies[key] = self._create(key)
        study, limit = self._studies[key], self.limit
        try:
            errors = run_study(
                study, self.storage, self.objective, limit.n_trials, on_trial, limit.timeout
            )
        except ValueError:  # as when the directions do not fit the objective
            if not finished_trials(study):
                study.set_user_attr(DISCARDED_ATTR, True)
            raise
        except CancelledError:  # The study that ended the run may not be the only broken one.
            if _has_only_failures(study):
                study.set_user_attr(DISCARDED_ATTR, True)
            raise
        self.errors[key.label].extend(errors)
        if errors and _has_only_failures(study) and not self._has_worked(key):
            study.set_user_attr(DISCARDED_ATTR, True)
            message = f"Every trial of {key.label} failed, the last {_locate(errors[-1])}"
            raise RuntimeError(message) from errors[-1]

    def _has_worked(self, key: StudyKey) -> bool:
        """Whether the sampler has had a trial, with any seed, that did not fail."""
        studies = [study for k, study in list(self._studies.items()) if k.label == key.label]
        return not all(map(_has_only_failures, studies))

    def _create(self, key: StudyKey) -> Study:
        taken = optuna.get_all_study_names(self.storage)
        study = optuna.create_study(
            study_name=unused_name(f"{key.label} {key.seed} ({self.name})", taken),
            storage=self.storage,
            sampler=self._samplers[key],
            pruner=copy.deepcopy(self.pruner),  # Some keep what they learn of a study.
            directions=self.directions,
        )
        key.write(study)
        return study

    def _load(self, key: StudyKey, study_name: str) -> Study:
        return optuna.load_study(
            study_name=study_name,
            storage=self.storage,
            sampler=self._samplers[key],
            pruner=copy.deepcopy(self.pruner),
        )

    def _check_same_setup(self, key: StudyKey, study_name: str) -> None:
        study_id = self.storage.get_study_id_from_name(study_name)
        directions = read_directions(self.storage.get_study_directions(study_id))
        earlier = f"to {', '.join(directions)} with {key.pruner}"
        now = f"to {', '.join(self.directions)} with {type(self.pruner).__name__}"
        if earlier != now:
            raise ValueError(
                f"The comparison {self.name!r} was run {earlier}, not {now}. "
                "Give the same again to resume it, or another name to start anew."
            )


def _has_only_failures(study: Study) -> bool:
    return all(trial.state == TrialState.FAIL for trial in finished_trials(study))


def _locate(error: Exception) -> str:
    """The error, with the line of the objective that led to it."""
    frames = traceback.extract_tb(error.__traceback__)
    ours = [
        i for i, frame in enumerate(frames) if frame.filename == run_study.__code__.co_filename
    ]
    theirs = frames[max(ours) + 1 :]
    place = f" ({theirs[0].filename}:{theirs[0].lineno})" if theirs else ""
    return f"with {describe(error)}{place}"

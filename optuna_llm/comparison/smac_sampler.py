"""SMAC as an Optuna sampler."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import ConfigSpace
import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.distributions import CategoricalDistribution
from optuna.distributions import IntDistribution
from optuna.samplers import BaseSampler
from optuna.samplers import RandomSampler
from optuna.trial import FrozenTrial
import smac
from smac.initial_design import SobolInitialDesign
from smac.main.exceptions import ConfigurationSpaceExhaustedException
from smac.model.random_forest import RandomForest
from smac.runhistory import TrialInfo
from smac.runhistory import TrialValue

from optuna_llm.comparison.studies import finished_trials
from optuna_llm.comparison.studies import loss
from optuna_llm.space import Configuration
from optuna_llm.space import Distribution
from optuna_llm.space import Space
from optuna_llm.space import nearest

_Facade = smac.HyperparameterOptimizationFacade
_N_STARTUP_TRIALS = 10  # as for TPE and GPSampler
# SMAC would search once in eight trials; searching at every trial, it can look less far.
_SHORT_SEARCH = {"challengers": 2000, "local_search_iterations": 3}

# It warns whenever its best candidates have all been tried, which on a grid is routine.
logging.getLogger("smac.main.config_selector").setLevel(logging.ERROR)


class SMACSampler(BaseSampler):
    """SMAC's random-forest search (Lindauer et al., 2022), for one objective.

    Each trial tells a new SMAC the study's history and asks it once, so a study can be resumed
    and its space can grow. A trial with no result counts as the worst seen. A parameter that a
    trial did not use counts as its default, as Optuna does not reveal the conditions.

    Args:
        seed: Seed for the random number generator. SMAC keeps candidates in a set, so another
            process repeats a run only under the same ``PYTHONHASHSEED``.
    """

    def __init__(self, *, seed: int | None = None) -> None:
        self._seed = int(np.random.default_rng(seed).integers(2**30))

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        self._raise_error_if_multi_objective(study)
        seen = {name: d for t in finished_trials(study) for name, d in t.distributions.items()}
        return dict(Space(seen))

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        space, history = Space(search_space), finished_trials(study)
        losses = np.array([loss(past, study.direction) for past in history])
        if not space or np.isnan(losses).all():
            return {}
        costs = np.nan_to_num(losses, nan=np.nanmax(losses))
        with TemporaryDirectory() as directory:  # SMAC always writes its state somewhere
            scenario = smac.Scenario(
                ConfigSpace.ConfigurationSpace({n: _axis(n, d) for n, d in space.items()}),
                output_directory=Path(directory),
                deterministic=True,
                seed=self._seed + trial.number,
            )
            if trial.number < _N_STARTUP_TRIALS:
                proposal = self._initial_point(scenario, trial.number)
            else:
                configs = [_to_smac(scenario.configspace, space, past.params) for past in history]
                proposal = _ask(scenario, dict(zip(configs, costs.tolist(), strict=True)))
        return {name: _from_smac(space[name], value) for name, value in proposal.items()}

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        rng = np.random.default_rng([self._seed, trial.number, *param_name.encode()])
        sampler = RandomSampler(seed=int(rng.integers(2**30)))
        return sampler.sample_independent(study, trial, param_name, param_distribution)

    def _initial_point(self, scenario: smac.Scenario, number: int) -> Configuration:
        # The study's seed, not the trial's, so that the points come from one Sobol' sequence.
        design = SobolInitialDesign(scenario, n_configs=_N_STARTUP_TRIALS, seed=self._seed)
        points = design.select_configurations()
        return dict(points[number % len(points)])


def _ask(scenario: smac.Scenario, costs: dict[ConfigSpace.Configuration, float]) -> Configuration:
    search = _Facade.get_acquisition_maximizer(scenario, **_SHORT_SEARCH)
    # With a past trial as its whole initial design, SMAC goes straight to its model.
    design = _Facade.get_initial_design(scenario, n_configs=0, additional_configs=list(costs)[:1])
    optimizer = _Facade(
        scenario,
        model=_forest(scenario, n_rows=len(costs)),
        acquisition_maximizer=search,
        initial_design=design,
        logging_level=False,
        overwrite=True,
    )
    for config, cost in costs.items():
        optimizer.tell(TrialInfo(config, seed=0), TrialValue(cost), save=False)
    try:
        return dict(optimizer.ask().config)
    except (StopIteration, ConfigurationSpaceExhaustedException):
        return {}  # every configuration has been tried


def _forest(scenario: smac.Scenario, n_rows: int) -> RandomForest:
    """The facade's own forest, less its thread pool and its room for a million leaves a tree."""
    return RandomForest(
        scenario.configspace,
        log_y=True,
        ratio_features=1.0,
        min_samples_split=2,
        min_samples_leaf=1,
        max_leaf_nodes=n_rows + 1,
        n_jobs=1,
        seed=scenario.seed,
    )


def _axis(name: str, d: Distribution) -> ConfigSpace.hyperparameters.Hyperparameter[Any, Any]:
    """Choices and steps are numbered, because SMAC has no steps and takes few kinds of choice."""
    if isinstance(d, CategoricalDistribution):
        return ConfigSpace.Categorical(name, range(len(d.choices)))
    if isinstance(d, IntDistribution) and d.log:
        return ConfigSpace.Integer(name, (d.low, d.high), log=True)
    if d.step is not None:
        return ConfigSpace.Integer(name, (0, round((d.high - d.low) / d.step)))
    return ConfigSpace.Float(name, (d.low, d.high), log=d.log)


def _to_smac(
    axes: ConfigSpace.ConfigurationSpace, space: Space, params: Configuration
) -> ConfigSpace.Configuration:
    values: Configuration = {}
    for name, d in space.items():
        if name not in params:
            values[name] = axes[name].default_value
        elif isinstance(d, CategoricalDistribution):
            values[name] = int(d.to_internal_repr(params[name]))
        elif d.step is not None and not d.log:
            values[name] = round((nearest(d, params[name]) - d.low) / d.step)
        else:
            values[name] = nearest(d, params[name])
    return ConfigSpace.Configuration(axes, values)


def _from_smac(d: Distribution, value: float) -> Any:
    if isinstance(d, CategoricalDistribution):
        return d.choices[int(value)]
    return nearest(d, value if d.step is None or d.log else d.low + value * d.step)

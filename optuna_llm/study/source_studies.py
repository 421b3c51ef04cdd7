"""The samplers' ``source_studies=``: earlier studies, of which only the ranked trials are kept."""

from collections.abc import Sequence

import numpy as np
from optuna import Study
from optuna.distributions import CategoricalDistribution

from optuna_llm.credentials import find_secrets
from optuna_llm.numeric import priors
from optuna_llm.numeric.candidates import MAX_TRIALS
from optuna_llm.space import Configuration
from optuna_llm.space import Space
from optuna_llm.space import find_choice
from optuna_llm.space import is_number
from optuna_llm.space import nearest
from optuna_llm.study.history import observe
from optuna_llm.study.snapshot import tabulate

# A study's configurations, best first. An order holds whatever the scores' scale and direction.
Source = Sequence[Configuration]

_PLAIN = str, int, float, np.generic, tuple, list, type(None)


def summarise(study: Study) -> list[Configuration]:
    """Of a long study, the best trials and an even sample of the rest. Failures tell little."""
    trials = [t for t in observe(study) if t.params and (t.is_complete or t.was_pruned_on_reports)]
    ranking = tabulate(trials, len(study.directions)).ranking.tolist()
    best, rest = ranking[: MAX_TRIALS // 2], ranking[MAX_TRIALS // 2 :]
    sample = rest[:: len(rest) // (MAX_TRIALS // 2 + 1) + 1]
    return [_keepable(trials[index].params) for index in best + sample]


def _keepable(params: Configuration) -> Configuration:
    """The sampler's pickle will hold these, so they must be plain data and no secret."""
    plain = {name: v for name, v in params.items() if isinstance(v, _PLAIN)}
    return {name: v for name, v in plain.items() if not any(find_secrets(name, [v]))}


def within(configuration: Configuration, space: Space) -> Configuration:
    """The values that have a place in the space, with numbers moved just into range."""
    shared: Configuration = {}
    for name, value in configuration.items():
        distribution = space.get(name)
        if isinstance(distribution, CategoricalDistribution):
            for choice in find_choice(distribution, value):
                shared[name] = choice
        elif distribution and is_number(value):
            shared[name] = nearest(distribution, value)
            if not distribution.low < value < distribution.high:
                axis = Space({name: distribution})
                shared |= axis.decode(axis.domain.snap(axis.encode([shared]))[0])
    return shared


def fit(source: Source, space: Space) -> list[priors.Prior]:
    points = space.encode([within(configuration, space) for configuration in source])
    if len(source) < 2 or np.isnan(points).all():
        return []
    return [priors.from_results(space.domain, points, np.linspace(-1.7, 1.7, len(source)))]

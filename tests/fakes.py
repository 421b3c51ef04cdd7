"""Scripted stand-ins for a language model, and shorthands for running studies with them."""

import json
import math
import random
import re

import optuna

from benchmarks.instant import fill
from optuna_llm import LLMAcquisitionSampler
from optuna_llm import LLMAnnealingSampler
from optuna_llm import LLMGreedySampler
from optuna_llm import LLMGuidedSampler
from optuna_llm import OPROLiteSampler

SAMPLERS = [
    LLMGuidedSampler,
    LLMGreedySampler,
    LLMAnnealingSampler,
    OPROLiteSampler,
    LLMAcquisitionSampler,
]


def random_model(prompt, schema):
    """Valid, uninformed replies, always the same for the same prompt."""
    seed = re.sub(r"Trials left.*?\. ", "", prompt)  # which differs when a study is resumed
    return json.dumps(fill(schema, random.Random(seed)))


class Script:
    """A model that keeps its prompts and plays its replies in turn, then random ones.

    A dict is a configuration and a list holds several. Text is sent as it is, and an exception
    is raised. With ``repeat``, the last reply is played for ever.
    """

    def __init__(self, *replies, weights=None, repeat=False):
        self.replies, self.weights, self.repeat = list(replies), weights, repeat
        self.prompts, self.schemas = [], []

    def __call__(self, prompt, schema):
        self.prompts.append(prompt)
        self.schemas.append(schema)
        reply = json.loads(random_model(prompt, schema))
        if "weights" in reply and self.weights:
            reply["weights"] = self.weights
        key = next((key for key in reply if key.startswith("configuration")), None)
        if self.replies and (key or not isinstance(self.replies[0], dict | list)):
            last = self.repeat and len(self.replies) == 1
            scripted = self.replies[0] if last else self.replies.pop(0)
            if isinstance(scripted, Exception):
                raise scripted
            if isinstance(scripted, str):
                return scripted
            listed = key == "configurations" and isinstance(scripted, dict)
            reply[key] = [scripted] if listed else scripted
        return json.dumps(reply)


def xs(*values):
    return [{"x": value} for value in values]


def line(trial):
    """Lower x is better, and the centre scores 50."""
    return trial.suggest_float("x", 0, 100)


def bowl(trial):
    """A mixed space whose minimum, 0, is far from its centre."""
    rate = trial.suggest_float("rate", 1e-5, 1, log=True)
    depth = trial.suggest_int("depth", 1, 12)
    kind = trial.suggest_categorical("kind", ["a", "b", "c"])
    return (math.log10(rate) + 4) ** 2 + (depth - 9) ** 2 / 4 + (kind != "c")


def run(sampler, objective, n_trials, *, n_jobs=1, catch=(), **study_options):
    study = optuna.create_study(sampler=sampler, **study_options)
    study.optimize(objective, n_trials=n_trials, n_jobs=n_jobs, catch=catch)
    return study


def column(study, name):
    return [trial.user_attrs.get(f"llm:{name}") for trial in study.trials]


def n_distinct(trials):
    return len({repr(sorted(trial.params.items())) for trial in trials})

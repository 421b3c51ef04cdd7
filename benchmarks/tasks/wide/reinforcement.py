"""PPO and DQN, from ARLBench's 256 runs on each environment (Becktepe et al., 2024)."""

from collections import defaultdict
from collections.abc import Iterator
import csv
from dataclasses import replace
import json
from pathlib import Path
from statistics import fmean

from optuna.distributions import CategoricalDistribution
from optuna.distributions import FloatDistribution
from optuna.distributions import IntDistribution

from benchmarks.tasks.download import Repository
from benchmarks.tasks.measured import Metric
from benchmarks.tasks.measured import Problem
from benchmarks.tasks.records import Records
from benchmarks.tasks.records import Row

_ARLBENCH = Repository(
    "automl/arlbench",
    "1c675836707725fce270baa0c4ae42e21ea77238",
    "wide/arlbench",
    root="results_combined/sobol/",
)
_CHECKSUMS = {
    "box2d_lunar_lander_dqn": "dc265ea34cfefdd073f101191aa15e6ef552380e4b8d216ab3cf321ed827ab59",
    "cc_acrobot_dqn": "9a2240e0167701b1e6d4b33d17d456724cf40adbdee9733444698c58cae15933",
    "cc_cartpole_dqn": "5db92ab7a394f88e096ad47749879a981487be012ee04f8a0099b5a8fe4e8203",
    "cc_cartpole_ppo": "08d084e11c8f50b61ac65e0f2fda56f0219994d687629fa82f70135d58d630ab",
    "minigrid_door_key_ppo": "a4cd9446e7741b8bd4d287a05453dc7a758029f93d977a1999f889ab6e5f5374",
    "minigrid_unlock_ppo": "a7824873b31ca8b12d2dc68ef6439dd0d0a0b76de79736b8b66d9dc399cada41",
}
_RETURN = Metric("performance", "mean return at the end of training", "maximize")
_PREFIX = "hp_config."


def _source(problem: Problem, environment: str, data_dir: Path | None) -> Records:
    stem = f"{environment}_{problem.name}"
    return Records(problem, _read, (_ARLBENCH.fetch(f"{stem}.csv", _CHECKSUMS[stem], data_dir),))


def _read(path: Path) -> Iterator[Row]:
    """Each configuration, with its mean return over the seeds at the last budget."""
    lines = list(csv.DictReader(path.read_text().splitlines()))
    last_budget = max((line["budget"] for line in lines), key=float)
    runs = defaultdict(list)
    for line in lines:
        if line["budget"] == last_budget:
            runs[line["run_id"]].append(line)
    for seeds in runs.values():
        parameters = {
            name.removeprefix(_PREFIX): json.loads(text.lower())
            for name, text in seeds[0].items()
            if name.startswith(_PREFIX) and text
        }
        yield parameters | {"performance": fmean(float(seed["performance"]) for seed in seeds)}


_PPO = Problem(
    "ppo",
    "PPO on a classic control environment",
    space={
        "learning_rate": FloatDistribution(1e-6, 0.1, log=True),
        "minibatch_size": CategoricalDistribution([128, 256, 512]),
        "gae_lambda": FloatDistribution(0.8, 0.9999),
        "clip_eps": FloatDistribution(0, 0.5),
        "vf_clip_eps": FloatDistribution(0, 0.5),
        "ent_coef": FloatDistribution(0, 0.5),
        "vf_coef": FloatDistribution(0, 1),
        "max_grad_norm": FloatDistribution(0, 1),
        "normalize_advantage": CategoricalDistribution([True, False]),
    },
    source=_source,
    metric=_RETURN,
    datasets=("cc_cartpole",),
)
_PPO_ON_MINIGRID = replace(
    _PPO,
    subject="PPO on a MiniGrid environment",
    space=_PPO.space | {"minibatch_size": CategoricalDistribution([32, 64, 128])},
    datasets=("minigrid_door_key",),
    related=("minigrid_unlock",),
)
_DQN = Problem(
    "dqn",
    "DQN on a small control environment",
    space={
        "learning_rate": FloatDistribution(1e-6, 0.1, log=True),
        "learning_starts": IntDistribution(0, 2048),
        "initial_epsilon": FloatDistribution(0.5, 1),
        "target_epsilon": FloatDistribution(0.001, 0.2),
        "buffer_size": IntDistribution(1024, 120_000),
        "buffer_batch_size": CategoricalDistribution([64, 128, 256]),
        "buffer_prio_sampling": CategoricalDistribution([True, False]),
        "buffer_alpha": FloatDistribution(0.01, 1),
        "buffer_beta": FloatDistribution(0.01, 1),
        "buffer_epsilon": FloatDistribution(1e-7, 1e-3, log=True),
        "use_target_network": CategoricalDistribution([True, False]),
        "target_update_interval": IntDistribution(1, 100),
    },
    conditions={
        "buffer_alpha": ("buffer_prio_sampling", (True,)),
        "buffer_beta": ("buffer_prio_sampling", (True,)),
        "buffer_epsilon": ("buffer_prio_sampling", (True,)),
        "target_update_interval": ("use_target_network", (True,)),
    },
    source=_source,
    metric=_RETURN,
    datasets=("cc_cartpole", "box2d_lunar_lander"),
    related=("cc_acrobot",),
    held_out=True,
)

PROBLEMS = (_PPO, _PPO_ON_MINIGRID, _DQN)

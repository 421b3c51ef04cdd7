"""What a hosted model would cost in input tokens."""

from functools import cache
import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import optuna
from optuna import Trial
from tokenizers import Tokenizer

from benchmarks.replay import Recording
from benchmarks.replay import Replay
from benchmarks.rows import Row
from benchmarks.runner import Job
from benchmarks.tasks import load_suite
from optuna_llm import LLMGreedySampler
from optuna_llm import LLMGuidedSampler
from optuna_llm import report_cv
from optuna_llm.llm.local import DEFAULT_MODEL
from optuna_llm.numeric.domain import Array

_LONG_RECORDING = 3  # its seed

NAMES = [
    "learning_rate",
    "weight_decay",
    "dropout",
    "momentum",
    "warmup_ratio",
    "label_smoothing",
    "max_grad_norm",
    "mixup_alpha",
    "beta2",
    "epsilon",
]


@cache
def _tokenizer() -> Tokenizer:
    """It gives each digit a token, so hosted models' tokenizers tend to count fewer."""
    return Tokenizer.from_pretrained(DEFAULT_MODEL)


def _count(prompt: str, schema: dict[str, Any]) -> list[int]:
    return [len(_tokenizer().encode(text)) for text in (prompt, json.dumps(schema))]


def input_tokens(sampler: type, names: list[str], n_trials: int, seed: int) -> Array:
    """Each call's prompt and schema, in a study whose scores are noise and so keep stalling."""
    rng, counts = np.random.default_rng(seed), []

    def model(prompt: str, schema: dict[str, Any]) -> str:
        counts.append(_count(prompt, schema))
        return json.dumps({name: 10 ** rng.uniform(-6, 0) for name in names})

    def objective(trial: Trial) -> float:
        for name in names:
            trial.suggest_float(name, 1e-6, 1, log=True)
        report_cv(trial, {"test_score": rng.random(5), "train_score": rng.random(5)})
        for index in range(20 if len(names) > 10 else 0):
            trial.set_user_attr(f"curve_{index}", rng.random(1000).tolist())
        return rng.random()

    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed))
    study.optimize(objective, n_trials=max(n_trials - 30, 0))
    study.sampler = sampler(model=model, task="Fine-tuning an image classifier", seed=seed)
    study.optimize(objective, n_trials=30)
    return np.array(counts)


class _CountingReplay(Replay):
    n_tokens = 0

    def __call__(self, prompt: str, schema: dict[str, Any]) -> str:
        self.n_tokens += sum(_count(prompt, schema))
        return super().__call__(prompt, schema)


def replayed_input_tokens() -> list[int]:
    """Of the recorded studies of 30 trials, on the true trainings that have 8 parameters."""
    recorded, totals = Recording("guided", _LONG_RECORDING).read(), []
    for task in load_suite("sklearn"):
        if task.name in recorded:
            replay = _CountingReplay(recorded[task.name], task.name)
            with TemporaryDirectory() as folder:
                Job(Row("guided+written"), task, _LONG_RECORDING, 30, Path(folder)).optimize(
                    replay
                )
            totals.append(replay.n_tokens)
    return totals


def main() -> None:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    totals = [input_tokens(LLMGuidedSampler, NAMES[:8], 30, seed).sum() for seed in range(10)]
    for model, counts in {"useless": totals, "strong": replayed_input_tokens()}.items():
        print(f"Guided, 30 trials, a {model} model: {np.mean(counts):.0f}, at most {max(counts)}")
    names = [f"{name}_{index}" for name in NAMES for index in range(3)]
    prompt, schema = input_tokens(LLMGreedySampler, names, 500, seed=0).max(axis=0)
    print(f"Largest prompt, 500 trials, 30 parameters: {prompt} tokens, and {schema} of schema")


if __name__ == "__main__":
    main()

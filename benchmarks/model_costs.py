"""What a hosted model would cost in input tokens."""

from functools import cache
import json
from typing import Any

import numpy as np
import optuna
from optuna import Trial
from tokenizers import Tokenizer

from optuna_llm import LLMGreedySampler
from optuna_llm import LLMGuidedSampler
from optuna_llm import report_cv
from optuna_llm.llm.local import DEFAULT_MODEL
from optuna_llm.numeric.domain import Array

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


def input_tokens(sampler: type, names: list[str], n_trials: int, seed: int) -> Array:
    """Each call's prompt and schema, in a study whose scores are noise and so keep stalling."""
    rng, counts = np.random.default_rng(seed), []

    def model(prompt: str, schema: dict[str, Any]) -> str:
        counts.append([len(_tokenizer().encode(text)) for text in (prompt, json.dumps(schema))])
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


def main() -> None:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    totals = [input_tokens(LLMGuidedSampler, NAMES[:8], 30, seed).sum() for seed in range(10)]
    print(f"Guided, 30 trials, 8 parameters: {np.mean(totals):.0f} tokens, at most {max(totals)}")
    names = [f"{name}_{index}" for name in NAMES for index in range(3)]
    prompt, schema = input_tokens(LLMGreedySampler, names, 500, seed=0).max(axis=0)
    print(f"Largest prompt, 500 trials, 30 parameters: {prompt} tokens, and {schema} of schema")


if __name__ == "__main__":
    main()

"""The embedded model: no key to get and no server to start."""

import json
from typing import Any

import numpy as np

from optuna_llm.llm.local.advice import advise
from optuna_llm.llm.local.advice import explain
from optuna_llm.llm.local.chat import chat
from optuna_llm.llm.local.recall import Recall
from optuna_llm.llm.local.runtime import Runtime
from optuna_llm.llm.local.runtime import shared_runtime
from optuna_llm.llm.local.weights import Weights
from optuna_llm.llm.question import Question
from optuna_llm.llm.question import Reply

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"

_CAPABLE_SIZE = 3.5e9  # parameters; models sold as "4B" start at 3.8 billion


class LocalModel:
    """A model run on this machine by llama.cpp, and loaded when first needed.

    A small model copies the ends of any range that it is shown, and cannot read a history. It is
    therefore asked to continue code, which makes it recall the values that people commonly use.

    Args:
        name: A GGUF file, a Hugging Face Hub file ``owner/repo/file.gguf``, or the repository of
            a SmolLM2 checkpoint.
    """

    def __init__(self, name: str = DEFAULT_MODEL) -> None:
        self._weights = Weights(name)

    def answer(self, question: Question) -> Reply:
        recall = Recall(self._weights.fetch())
        # Only a small model leaves beliefs behind, so finding them spares loading it to ask.
        if question.cues and (
            all(map(recall.is_cached, question.cues))
            or self._runtime.count_parameters() < _CAPABLE_SIZE
        ):
            return _answer_from_recall(question, recall)
        return chat(self._runtime, question)

    @property
    def _runtime(self) -> Runtime:
        return shared_runtime(self._weights.path)


def _answer_from_recall(question: Question, recall: Recall) -> Reply:
    rng = np.random.default_rng(question.seed % 2**64)
    answers: dict[str, Any] = {}
    reasons = []
    for cue in question.cues:
        beliefs = recall.beliefs(cue)
        answers[cue.key] = advise(cue, beliefs, rng)
        reasons.append(explain(cue, beliefs))
    rationale = " ".join([*reasons, "This small model does not read the trials' results."])
    return Reply(
        json.dumps({"rationale": rationale, **answers}, default=repr),
        input_tokens=recall.n_input_tokens,
        output_tokens=recall.n_output_tokens,
        cost_usd=0.0,
        prompt=recall.transcript,
    )

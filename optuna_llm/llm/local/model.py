"""The embedded model: no key to get and no server to start."""

from importlib.util import find_spec
from pathlib import Path

from optuna_llm.errors import ModelSetupError
from optuna_llm.llm.local import cache
from optuna_llm.llm.local.chat import chat
from optuna_llm.llm.local.completion import complete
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
        timeout: Seconds for an answer, not counting the first download. By default, no limit.
    """

    is_priced = True  # at nothing

    def __init__(self, name: str = DEFAULT_MODEL, timeout: float | None = None) -> None:
        if not find_spec("xllamacpp"):
            raise ModelSetupError(
                "A local model needs xllamacpp, which is not installed. It has wheels only for "
                "Linux with glibc, macOS 13 or later, and Windows on x64. Name a hosted model, "
                'pass model="none", or build it with `pip install xllamacpp`.'
            )
        self.name = name if name == DEFAULT_MODEL else Path(name).name
        self._weights = Weights(name)
        self._timeout = timeout

    def answer(self, question: Question) -> Reply:
        runtime = shared_runtime(self._weights.fetch())
        with runtime.reserved(self._timeout):
            if question.cues and not _is_capable(runtime):
                return complete(runtime, question)
            return chat(runtime, question)


def _is_capable(runtime: Runtime) -> bool:
    # Remembered, so that a study whose beliefs are all cached need not load the model.
    n_parameters: int = cache.remember(("size", runtime.fingerprint), runtime.count_parameters)
    return n_parameters >= _CAPABLE_SIZE

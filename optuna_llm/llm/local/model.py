"""The embedded model: no key to get and no server to start."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from optuna_llm.errors import ModelSetupError
from optuna_llm.llm.local import cache
from optuna_llm.llm.local.advice import advise
from optuna_llm.llm.local.examples import Examples
from optuna_llm.llm.local.examples import taught
from optuna_llm.llm.local.recall import Recall
from optuna_llm.llm.local.runtime import Runtime
from optuna_llm.llm.local.runtime import shared_runtime
from optuna_llm.llm.local.weights import Weights
from optuna_llm.llm.question import Question
from optuna_llm.llm.question import Reply

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

_CAPABLE_SIZE = 3.5e9  # parameters; models sold as "4B" start at 3.8 billion
_N_PROSE_TOKENS = 1024
_N_VALUE_TOKENS = 24  # a token a digit, and the punctuation
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")


class LocalModel:
    """A model run on this machine by llama.cpp, and loaded when first needed.

    A small model copies the ends of any range that it is shown, and cannot read a history. It is
    therefore shown tuned values for similar tasks as code, and asked to continue that.

    Args:
        name: A GGUF file, a Hugging Face Hub file ``owner/repo/file.gguf``, or the repository of
            a SmolLM2 checkpoint.
        timeout: Seconds for an answer, not counting the first download. By default, no limit.
        examples: What a small model is shown, in place of those that come with the package.
    """

    is_priced = True  # at nothing

    def __init__(
        self,
        name: str = DEFAULT_MODEL,
        timeout: float | None = None,
        examples: Examples | None = None,
    ) -> None:
        if not find_spec("xllamacpp"):
            raise ModelSetupError(
                "A local model needs xllamacpp, which is not installed. It has wheels only for "
                "Linux with glibc, macOS 13 or later, and Windows on x64. Name a hosted model, "
                'pass model="none", or build it with `pip install xllamacpp`.'
            )
        self.name = name if name == DEFAULT_MODEL else Path(name).name
        self._weights = Weights(name)
        self._timeout = timeout
        self._examples = examples

    def answer(self, question: Question) -> Reply:
        runtime = shared_runtime(self._weights.fetch())
        with runtime.reserved(self._timeout):
            if question.value_requests and not _is_capable(runtime):
                return advise(Recall(runtime), self._examples or taught(), question)
            return _chat(runtime, question)


def _is_capable(runtime: Runtime) -> bool:
    # Remembered, so that a study whose priors are all cached need not load the model.
    n_parameters: int = cache.remember(("size", runtime.fingerprint), runtime.count_parameters)
    return n_parameters >= _CAPABLE_SIZE


def _chat(runtime: Runtime, question: Question) -> Reply:
    schema = _without_float_bounds(question.schema)
    response = runtime.request(
        messages=[{"role": "user", "content": question.prompt}],
        response_format={"type": "json_object", "schema": schema} if schema else {"type": "text"},
        chat_template_kwargs={"enable_thinking": False},  # thoughts would use up the length
        max_tokens=_longest_reply(question),
        temperature=0.7,
        seed=question.seed % 2**31,
    )
    choice, usage = response["choices"][0], response["usage"]
    is_cut_off = choice["finish_reason"] == "length"
    return Reply(
        choice["message"]["content"] or "",
        input_tokens=usage["prompt_tokens"],
        output_tokens=usage["completion_tokens"],
        cost_usd=0.0,
        flaw="the reply was cut off for its length" if is_cut_off else None,
    )


def _longest_reply(question: Question) -> int:
    """Tokens for a rationale or an artifact, and for every name and value that is asked for."""
    n_tokens = _N_PROSE_TOKENS
    for request in question.value_requests:
        n_each = sum(len(name) + _N_VALUE_TOKENS for name in request.space)
        n_tokens += (request.count or 1) * n_each
    return n_tokens


def _without_float_bounds(schema: Any) -> Any:
    """llama.cpp's grammar for a bounded float has no exponent, and turns 3e-5 into 3.00."""
    if isinstance(schema, list):
        return [_without_float_bounds(item) for item in schema]
    if isinstance(schema, dict):
        dropped = _BOUNDS if schema.get("type") == "number" else ()
        return {key: _without_float_bounds(v) for key, v in schema.items() if key not in dropped}
    return schema

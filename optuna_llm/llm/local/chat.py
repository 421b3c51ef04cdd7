"""Asking in plain words, with the reply held to the question's schema."""

from typing import Any

from optuna_llm.llm.local.runtime import Runtime
from optuna_llm.llm.question import Question
from optuna_llm.llm.question import Reply

_N_PROSE_TOKENS = 1024
_N_VALUE_TOKENS = 24  # a token a digit, and the punctuation
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")


def chat(runtime: Runtime, question: Question) -> Reply:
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
    for cue in question.cues:
        n_tokens += (cue.count or 1) * sum(len(name) + _N_VALUE_TOKENS for name in cue.space)
    return n_tokens


def _without_float_bounds(schema: Any) -> Any:
    """llama.cpp's grammar for a bounded float has no exponent, and turns 3e-5 into 3.00."""
    if isinstance(schema, list):
        return [_without_float_bounds(item) for item in schema]
    if isinstance(schema, dict):
        dropped = _BOUNDS if schema.get("type") == "number" else ()
        return {key: _without_float_bounds(v) for key, v in schema.items() if key not in dropped}
    return schema

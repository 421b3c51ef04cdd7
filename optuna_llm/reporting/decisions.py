"""A study's trials as rows of the report: who chose what and why, down to prompts and replies."""

from collections.abc import Sequence

from optuna_llm.reporting.changes import changes
from optuna_llm.reporting.markup import Html
from optuna_llm.reporting.markup import fold
from optuna_llm.reporting.markup import join
from optuna_llm.reporting.markup import table
from optuna_llm.reporting.markup import tag
from optuna_llm.study import records
from optuna_llm.study.observation import Observation


def decisions(trials: Sequence[Observation]) -> Html:
    by_number = {trial.number: trial for trial in trials}
    rows = []
    for trial in trials:
        row = {"Trial": str(trial.number), "Result": _result(trial)}
        number = trial.record.incumbent if trial.record else None
        row["Configuration"] = _configuration(trial, None if number is None else by_number[number])
        if trial.record or trial.calls:
            source = trial.source or ""
            row["Source"] = tag("span", source, class_=source)
            row["Why"] = join(trial.record.rationale if trial.record else "", *_calls(trial))
        rows.append(row)
    return table(rows, "decisions")


def expense(calls: list[records.Call]) -> list[str]:
    """Tokens and cost in words, as far as there were any."""
    used = records.usage(calls)
    tokens = used.get("input_tokens", 0) + used.get("output_tokens", 0)
    words = [f"{tokens:,} tokens"] if tokens else []
    return [*words, f"${used['cost_usd']:.4f}"] if used.get("cost_usd") else words


def _result(trial: Observation) -> Html:
    is_accepted = trial.trial.user_attrs.get("llm:accepted")
    return join(trial.result(), tag("small", "accepted") if is_accepted else "")


def _configuration(trial: Observation, incumbent: Observation | None) -> Html:
    caption = tag("small", f"Changed from trial {incumbent.number}") if incumbent else ""
    return join(caption, tag("code", "\n".join(changes(trial, incumbent))))


def _calls(trial: Observation) -> list[Html]:
    folds = []
    for call in trial.calls:
        texts = {"Prompt": call.prompt, "Reply": call.reply, "Error": call.error}
        reply = "no reply" if call.reply is None else "unusable reply" if call.error else "reply"
        # A browser drops a newline that comes straight after <pre>.
        parts = [join(tag("small", k), tag("pre", "\n", v)) for k, v in texts.items() if v]
        folds.append(fold(" · ".join([f"Prompt and {reply}", *expense([call])]), *parts))
    return folds

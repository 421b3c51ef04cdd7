"""A study's trials as rows of the report: who chose what and why, down to prompts and replies."""

from collections.abc import Sequence

from optuna_llm.dashboard.changes import changes
from optuna_llm.reporting.markup import Html
from optuna_llm.reporting.markup import fold
from optuna_llm.reporting.markup import join
from optuna_llm.reporting.markup import table
from optuna_llm.reporting.markup import tag
from optuna_llm.study import records
from optuna_llm.study.observation import Observation


def decisions(trials: Sequence[Observation]) -> Html:
    by_number = {trial.number: trial for trial in trials}
    return table([_row(trial, by_number) for trial in trials], "decisions")


def expense(calls: list[records.Call]) -> list[str]:
    """Tokens and cost in words, as far as there were any."""
    used = records.usage(calls)
    tokens = records.count_tokens(used)
    words = [f"{tokens:,} tokens"] if tokens else []
    return [*words, f"${used['cost_usd']:.4f}"] if used.get("cost_usd") else words


def _row(trial: Observation, by_number: dict[int, Observation]) -> dict[str, str]:
    record = trial.record
    incumbent = by_number[record.incumbent] if record and record.incumbent is not None else None
    row = {
        "Trial": str(trial.number),
        "Result": _result(trial),
        "Configuration": _configuration(trial, incumbent),
    }
    if record or trial.calls:
        source = trial.source or ""
        row["Source"] = tag("span", source, class_=source)
        row["Why"] = join(record.rationale if record else "", *map(_call, trial.calls))
    return row


def _result(trial: Observation) -> Html:
    return join(trial.result(), tag("small", "accepted") if trial.is_accepted else "")


def _configuration(trial: Observation, incumbent: Observation | None) -> Html:
    caption = tag("small", f"Changed from trial {incumbent.number}") if incumbent else ""
    return join(caption, tag("code", "\n".join(changes(trial, incumbent))))


def _call(call: records.Call) -> Html:
    outcome = "no reply" if call.reply is None else "unusable reply" if call.error else "reply"
    summary = " · ".join([f"Prompt and {outcome}", *expense([call])])
    texts = {"Prompt": call.prompt, "Reply": call.reply, "Error": call.error}
    return fold(summary, *(_verbatim(name, text) for name, text in texts.items() if text))


def _verbatim(caption: str, text: str) -> Html:
    # A browser drops a newline that comes straight after <pre>.
    return join(tag("small", caption), tag("pre", "\n", text))

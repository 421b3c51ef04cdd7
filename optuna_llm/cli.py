"""The ``optuna-llm`` command."""

import argparse
from collections.abc import Sequence
from pathlib import Path
import sys
from typing import NoReturn
import warnings

from optuna_llm.comparison import compare
from optuna_llm.comparison.catalog import NAMES
from optuna_llm.comparison.catalog import sampler_factory
from optuna_llm.comparison.comparing import read_directions
from optuna_llm.comparison.pruners import parse_pruner
from optuna_llm.comparison.script import Script
from optuna_llm.reporting.opening import open_existing
from optuna_llm.reporting.opening import open_or_create
from optuna_llm.reporting.report import render_report

_GUARD_HINT = (
    '\nWhat is set under `if __name__ == "__main__":` does not exist here. Move it above.'
)


def main(argv: Sequence[str] | None = None) -> None:
    parser = _Parser(prog="optuna-llm", description="Optuna samplers driven by a language model.")
    commands = parser.add_subparsers(title="commands", dest="command", required=True)
    summary = "compare samplers on your objective"
    _define_compare(commands.add_parser("compare", help=summary, description=summary))
    summary = "write one HTML page of a storage's curves, tables and decisions"
    _define_report(commands.add_parser("report", help=summary, description=summary))
    ours, theirs = _split(sys.argv[1:] if argv is None else argv)
    args = parser.parse_args(ours, argparse.Namespace(script_arguments=theirs))
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            args.run(args)
    except (ValueError, ImportError, RuntimeError) as error:
        hint = _GUARD_HINT if isinstance(error.__cause__, NameError) else ""
        raise SystemExit(f"optuna-llm: {error}{hint}") from error
    except KeyboardInterrupt:
        raise SystemExit(130) from None


def comma_separated(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1 up, but got {text!r}")
    return int(text)


def _split(argv: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """What follows ``--`` is for the user's script."""
    if "--" not in argv:
        return argv, []
    index = argv.index("--")
    return argv[:index], argv[index + 1 :]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See {self.prog} --help\n")


def _show_warning(message: Warning | str, *args: object, **kwargs: object) -> None:
    print(f"warning: {message}", file=sys.stderr)


def _define_compare(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("objective", help="file.py:function or module:function")
    add(
        "--samplers",
        type=comma_separated,
        default="guided,tpe,random",
        help=f"comma-separated, of {', '.join(NAMES)} (default: %(default)s)",
    )
    add("--n-trials", type=count, help="trials a study; 30 unless there is a --timeout")
    add("--timeout", type=float, metavar="SECONDS", help="seconds a study")
    add("--n-seeds", type=count, default=3, help="studies a sampler (default: %(default)s)")
    add("--jobs", "--n-jobs", type=count, default=1, help="studies at once (default: %(default)s)")
    add(
        "--direction",
        "--directions",
        type=comma_separated,
        help="minimize or maximize, or several with commas (default: that of the file's study)",
    )
    add(
        "--pruner",
        help='such as hyperband, none or "MedianPruner(n_warmup_steps=5)" '
        "(default: that of the file's study)",
    )
    add("--storage", help="keep the studies here, such as sqlite:///runs.db")
    add("--name", help="the comparison to start or resume; without it, every run is new")
    add("--model", help="such as openai:MODEL (default: OPTUNA_LLM_MODEL, or the embedded model)")
    add("--base-url", help="an OpenAI-compatible or Anthropic-compatible server")
    add("--task", help="what is being tuned, in your words")
    parser.set_defaults(run=_compare)


def _compare(args: argparse.Namespace) -> None:
    for name in args.samplers:  # before the user's file, which may take long to import
        sampler_factory(name)
    script = Script(args.objective)
    pruner = parse_pruner(args.pruner) if args.pruner else script.source.read_pruner()
    with script.arguments(args.script_arguments):
        objective = script.load()
        directions = read_directions(
            args.direction or script.source.read_directions(script.function)
        )
        storage = open_or_create(args.storage) if args.storage else None
        result = compare(
            objective,
            args.samplers,
            n_trials=args.n_trials,
            n_seeds=args.n_seeds,
            timeout=args.timeout,
            n_jobs=args.jobs,
            directions=directions,
            pruner=pruner,
            storage=storage,
            name=args.name,
            model=args.model,
            base_url=args.base_url,
            task=args.task,
        )
    print(result)


def _define_report(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("storage", help="a URL such as sqlite:///runs.db, or a SQLite or journal file")
    add("-o", "--output", type=Path, default="report.html", help="(default: %(default)s)")
    parser.set_defaults(run=_report)


def _report(args: argparse.Namespace) -> None:
    hint = "Give --output the name of an .html file in a folder that exists."
    if args.output.suffix not in (".html", ".htm"):  # It might be the storage itself.
        raise ValueError(f"Will not write to {args.output}. {hint}")
    page = render_report(open_existing(args.storage))
    try:
        # A reply that was cut short may end in half a character.
        args.output.write_text(page, encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise ValueError(f"Cannot write {args.output}: {error.strerror}. {hint}") from error
    print(f"Wrote {args.output}")

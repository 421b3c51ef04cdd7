"""``python -m benchmarks overhead``"""

import argparse

from tqdm import tqdm

from benchmarks.overhead.grid import time_grid
from benchmarks.overhead.growth import measure_growth
from benchmarks.overhead.interfaces import time_commands
from benchmarks.overhead.interfaces import time_embedded_model
from benchmarks.overhead.problem import KINDS
from benchmarks.overhead.storages import STORAGES
from optuna_llm.cli import count
from optuna_llm.comparison.running import quiet_optuna
from optuna_llm.comparison.table import markdown_table

_TITLES = {
    "grid": "Time a trial, as a multiple of TPE's",
    "growth": "Long studies",
    "commands": "Commands",
    "embedded": "The embedded model",
}


def define(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--parts", nargs="+", choices=_TITLES, default=list(_TITLES), help="(default: all)")
    add("--storages", nargs="+", choices=STORAGES, default=STORAGES, help="(default: all)")
    add("--kinds", nargs="+", choices=KINDS, default=KINDS, help="(default: all)")
    add(
        "--params",
        nargs="+",
        type=int,
        choices=range(5, 201, 5),
        default=[5, 30, 100],
        metavar="N",
    )
    add("--past", nargs="+", type=count, default=[50, 500, 5000], metavar="N", help="trials")
    parser.set_defaults(execute=_measure)


def _measure(args: argparse.Namespace) -> None:
    rows = {  # Nothing runs until its rows are read.
        "grid": time_grid(args.storages, args.kinds, args.params, args.past),
        "growth": measure_growth(sorted(args.past)),
        "commands": time_commands(),
        "embedded": time_embedded_model(),
    }
    with quiet_optuna():
        for part in args.parts:
            table = markdown_table(list(tqdm(rows[part], part, unit=" rows", leave=False)))
            print(f"## {_TITLES[part]}\n\n{table}\n", flush=True)

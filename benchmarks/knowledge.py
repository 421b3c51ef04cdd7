"""What priors, earlier studies and costs are worth: `python -m benchmarks.knowledge`.

The guided sampler runs with no model. Beside it, TPE gets the same knowledge enqueued.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
import json
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from optuna import Study
from optuna.samplers import TPESampler
from optuna.trial import create_trial

from benchmarks.results import Run
from benchmarks.rows import Row
from benchmarks.runner import Job
from benchmarks.runner import run_jobs
from benchmarks.tasks import Task
from benchmarks.tasks import load_suite
from benchmarks.tasks.task import MAX_REGRET
from benchmarks.tasks.wide import related_tasks
from optuna_llm import LLMGuidedSampler
from optuna_llm.comparison.running import quiet_optuna
from optuna_llm.comparison.summary import match
from optuna_llm.comparison.table import NOTHING
from optuna_llm.comparison.table import markdown_table
from optuna_llm.numeric.domain import Array
from optuna_llm.space import Space

_PEER_TRIALS = 50
_PEER_SEEDS = 5
_SHARES = np.linspace(0.01, 1, 100)  # of what TPE's 50 trials cost

Options = dict[str, Any]


@dataclass(frozen=True)
class Case:
    task: Task
    related: list[Task]  # the same space on other data
    seed: int
    folder: Path

    def earlier(self, task: Task, shift: Array | float = 0.0) -> Study:
        """TPE's 50 trials. ``shift`` moves them around the space, and so makes them unrelated."""
        job = Job(Row("tpe"), task, self.seed % _PEER_SEEDS, _PEER_TRIALS, self.folder)
        run_jobs([job], 1)
        run, space = Run.load(job.path), Space(task.space)
        study = optuna.create_study(directions=task.directions)
        for stored, value in zip(run.params, run.values, strict=True):
            params = task.from_indices(stored)
            if np.any(shift):
                moved = space.decode((np.nan_to_num(space.encode([params])[0]) + shift) % 1)
                params = {name: moved.get(name, old) for name, old in params.items()}
            if isinstance(value, float):
                distributions = {name: task.space[name] for name in params}
                study.add_trial(
                    create_trial(params=params, distributions=distributions, value=value)
                )
        return study

    def priors(self, shift: float) -> Options:
        """Half of the best values that TPE finds on this very task, moved by ``shift``."""
        best = self.earlier(self.task, shift).best_params
        names = np.random.default_rng(self.seed).permutation(list(best))[: (len(best) + 1) // 2]
        return {"priors": {name: best[name] for name in names.tolist()}}

    def sources(self, count: int) -> Options:
        return {"source_studies": [self.earlier(task) for task in self.related[:count]]}

    def unrelated(self) -> Options:
        shift = np.random.default_rng(self.seed).random(len(Space(self.task.space)))
        return {"source_studies": [self.earlier(self.related[0], shift)]}


_KNOWLEDGE: dict[str, Callable[[Case], Options]] = {
    "nothing": lambda case: {},
    "a right prior": lambda case: case.priors(shift=0),
    "a wrong prior": lambda case: case.priors(shift=0.5),
    "one earlier study": lambda case: case.sources(1),
    "three earlier studies": lambda case: case.sources(3),
    "an unrelated study": Case.unrelated,
}


def run(case: Case, sampler: str, label: str, options: Callable[[], Options], n: int) -> Array:
    """The regret after each trial, and each trial's cost. A finished run is kept."""
    path = case.folder / "knowledge" / case.task.name / f"{sampler} {label} {n} {case.seed}.json"
    if not path.exists():
        given, task = options(), case.task
        if sampler == "tpe":
            study = optuna.create_study(
                directions=task.directions, sampler=TPESampler(seed=case.seed)
            )
            guesses = [earlier.best_params for earlier in given.get("source_studies", ())]
            for guess in guesses or [given.get("priors", {})]:
                study.enqueue_trial(task.to_indices(guess))
        else:
            ours = LLMGuidedSampler(model="none", seed=case.seed, **given)
            study = optuna.create_study(directions=task.directions, sampler=ours)
        by_index = sampler == "tpe" and task.grids_by_index
        study.optimize(task.ordinal_objective if by_index else task.objective, n, catch=task.catch)
        costs = [t.user_attrs.get("cost", t.user_attrs.get("seconds", 0)) for t in study.trials]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps([list(map(task.score, study.trials)), costs]))
    scores, costs = json.loads(path.read_text())
    return np.array([case.task.regret(scores), costs])


def knowledge_table(cases: list[Case], n_trials: int) -> str:
    target = np.mean([_peer_regret(case) for case in cases])
    rows = []
    for label, options in _KNOWLEDGE.items():
        if label == "three earlier studies" and all(len(case.related) < 3 for case in cases):
            continue
        row = {"Knowledge": label}
        for sampler in ("guided", "tpe"):
            runs = [run(c, sampler, label, partial(options, c), n_trials)[0] for c in cases]
            row[f"{sampler} @10"] = f"{np.mean(runs, axis=0)[9]:.3f}"
            row[f"{sampler}: match"] = match(np.array(runs), float(target))
        rows.append(row)
    return markdown_table(rows)


def cost_table(cases: list[Case], attr: str) -> str:
    """Regret against the share of TPE's total cost that has been spent."""
    curves: dict[str, list[Array]] = {"tpe": [], "guided": [], "guided, cost=": []}
    for case in cases:
        runs = [
            run(case, "tpe", "nothing", dict, _PEER_TRIALS),
            run(case, "guided", "nothing", dict, _PEER_TRIALS),
            run(case, "guided", "cost", lambda: {"cost": attr}, _PEER_TRIALS),
        ]
        for kept, (regrets, costs) in zip(curves.values(), runs, strict=True):
            n_paid = np.searchsorted(costs.cumsum(), _SHARES * runs[0][1].sum() * 1.000001)
            kept.append(np.append(MAX_REGRET, regrets)[n_paid])
    target, rows = np.mean(curves["tpe"], axis=0)[-1], []
    for label, kept in curves.items():
        mean = np.mean(kept, axis=0)
        row = {"Sampler": label} | {
            f"@{share}%": f"{mean[share - 1]:.3f}" for share in (10, 25, 50)
        }
        reached = _SHARES[mean <= target]
        rows.append(row | {"Match": f"{reached[0]:.0%}" if len(reached) else NOTHING})
    return markdown_table(rows)


def _peer_regret(case: Case) -> float:
    jobs = [Job(Row("tpe"), case.task, s, _PEER_TRIALS, case.folder) for s in range(_PEER_SEEDS)]
    run_jobs(jobs, 1)
    regrets = [case.task.regret(Run.load(job.path).values)[_PEER_TRIALS - 1] for job in jobs]
    return float(np.mean(regrets))


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", choices=("real", "wide"), default="wide")
    parser.add_argument("--tuning", action="store_true", help="not the held-out spaces")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--trials", type=int, default=30)
    parser.add_argument("--data-dir", type=Path)
    parser.add_argument("--out", type=Path, default="results", help="where runs are kept")
    args = parser.parse_args(argv)
    tasks = [t for t in load_suite(args.suite, args.data_dir) if t.held_out != args.tuning]
    cases = []
    for task in tasks:
        siblings = [other for other in tasks if other.family == task.family and other is not task]
        related = siblings if args.suite == "real" else related_tasks(task, args.data_dir)
        cases += [Case(task, related, seed, args.out) for seed in range(args.seeds)]
    with quiet_optuna():
        print(knowledge_table([case for case in cases if case.related], args.trials), end="\n\n")
        attr = "seconds" if args.suite == "real" else "cost"
        priced = [c for c in cases if run(c, "tpe", "nothing", dict, _PEER_TRIALS)[1].any()]
        print(cost_table(priced, attr))


if __name__ == "__main__":
    main()

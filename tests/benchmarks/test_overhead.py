"""The overhead benchmark times what it claims to. How long things take is not tested."""

import re

import pytest

from benchmarks.overhead.problem import KINDS
from benchmarks.overhead.problem import Problem
from benchmarks.overhead.storages import STORAGES
from benchmarks.overhead.storages import open_storage
from benchmarks.overhead.storages import study_with

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("kind", ["multi-objective", "conditional"])
def test_a_history_is_stored_as_it_was_made(storage, kind):
    def contents(trials):
        return [(t.state, t.params, t.distributions, t.values, t.user_attrs) for t in trials]

    problem = Problem(10, kind)
    history = problem.history(5)
    with open_storage(storage) as url:
        study = study_with(history, problem.directions, url)
        assert contents(study.trials) == contents(history)
        assert study.ask().number == 5
    assert {len(trial.params) for trial in history} == {8 if kind == "conditional" else 10}


def test_the_tables_have_a_row_for_each_cell_and_sampler(capsys):
    from benchmarks.__main__ import main  # needs the bench extra

    sizes = ["--storages", "memory", "--params", "5", "--past", "10"]
    main(["overhead", "--parts", "grid", "growth", *sizes])
    output = capsys.readouterr().out
    assert re.findall(r"memory +\| +(.*?) \|(?: +[\d.]+ \|){8}\n", output) == list(KINDS)
    assert re.search(r"\| acquisition \|( +[\d.]+ \|){3}\n", output)

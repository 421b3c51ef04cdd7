from datetime import datetime
from datetime import timedelta
from functools import partial
import json
import math
from pathlib import Path
import shutil
import subprocess
import sys
import threading
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import optuna
from optuna.samplers import RandomSampler
from optuna.samplers import TPESampler
import pytest

from optuna_llm import LLMGreedySampler
from optuna_llm import LLMGuidedSampler
from optuna_llm import compare
from optuna_llm import get_calls
from optuna_llm.comparison import Comparison
from optuna_llm.comparison.curves import confidence_band
from optuna_llm.comparison.curves import hypervolume_so_far
from optuna_llm.errors import ModelSetupError
from optuna_llm.errors import OptunaLLMWarning
from tests.fakes import SAMPLERS
from tests.fakes import line
from tests.fakes import random_model
from tests.provider import Provider

compare = partial(compare, n_trials=4, n_seeds=2, show_progress_bar=False)


def bowl(trial):
    return (trial.suggest_float("x", 0, 1) - 0.3) ** 2


class Adviser:
    """Knows the optimum of `bowl`. `faults` are raised, one a call, before it answers."""

    def __init__(self, *faults):
        self.prompts = []
        self.faults = list(faults)

    def __call__(self, prompt, schema):
        self.prompts.append(prompt)
        if self.faults:
            raise self.faults.pop()
        x = 0.3 + len(self.prompts) / 1000 if "(yours)" in prompt else 0.3
        return json.dumps({"rationale": "Known.", "configurations": [{"x": x}]})


class Constant(RandomSampler):
    def __init__(self, value):
        super().__init__()
        self.value = value

    def sample_independent(self, study, trial, name, distribution):
        return self.value


@pytest.fixture
def storage():
    return optuna.storages.InMemoryStorage()


def row(result, label):
    return next(row for row in result.rows() if row["Sampler"] == label)


def drawn(study):
    return [trial.params["x"] for trial in study.trials]


def test_good_advice_wins_the_table():
    model = Adviser()
    result = compare(bowl, ["random", "guided"], model=model, task="A bowl.")
    guided, random = result.rows()
    assert (guided["Sampler"], guided["Best"], guided["Fallbacks"]) == ("guided", "0 ± 0", "0")
    assert int(guided["Match random"]) <= 2
    assert "Match guided" not in random
    assert "A bowl." in model.prompts[0]
    assert "| guided " in str(result)


@pytest.mark.parametrize(("direction", "best"), [("minimize", min), ("maximize", max)])
def test_curves_follow_the_direction(direction, best):
    result = compare(bowl, ["random"], direction=direction)
    values = [trial.value for trial in result.studies["random"][1].trials]
    assert list(result.curves["random"][1]) == [best(values[: n + 1]) for n in range(4)]


def test_only_a_gap_that_holds_across_seeds_counts():
    samplers = {
        "near": lambda seed: Constant(0.3),
        "far": lambda seed: Constant(0.9 + seed / 100),
        "erratic": lambda seed: Constant([0.31, 0.8, 0.3][seed]),
    }
    verdicts = compare(bowl, samplers, n_seeds=3).verdicts()
    assert "near is ahead of far." in verdicts
    assert "The seeds cannot tell near from erratic." in verdicts
    assert not any("ahead" in line for line in compare(bowl, samplers, n_seeds=1).verdicts())


def test_the_band_is_students_interval():
    band = confidence_band(np.array([[1.0], [2.0], [3.0]]))
    assert np.ravel(band) == pytest.approx([-0.484, 2, 4.484], abs=1e-3)


def test_classes_get_the_seed_and_the_model():
    model = Adviser()
    result = compare(bowl, [LLMGuidedSampler, RandomSampler], model=model)
    expected = optuna.create_study(sampler=RandomSampler(seed=1))
    expected.optimize(bowl, 4)
    assert drawn(result.studies["RandomSampler"][1]) == drawn(expected)
    assert model.prompts


@pytest.mark.parametrize(
    ("options", "error", "advice"),
    [
        ({"samplers": ["tpe", "tpw"]}, ValueError, "Choose from guided"),
        ({"samplers": [TPESampler()]}, TypeError, r"lambda seed: TPESampler\(seed=seed\)"),
        ({"samplers": {"mine": RandomSampler()}}, TypeError, "lambda seed: RandomSampler"),
        ({"samplers": {"mine": lambda seed: None}}, TypeError, "must make a sampler"),
        ({"samplers": []}, ValueError, "nothing to compare"),
        ({"samplers": ["tpe"], "n_seeds": 0}, ValueError, "1 or more"),
        ({"samplers": ["tpe"], "direction": "max"}, ValueError, '"maximize"'),
        ({"direction": "maximize", "directions": ["maximize"]}, ValueError, "not both"),
        ({"timeout": 0}, ValueError, "positive number of seconds"),
        ({"n_jobs": 0}, ValueError, "n_jobs must be 1 or more"),
        ({"pruner": "median"}, TypeError, "HyperbandPruner"),
    ],
)
def test_bad_arguments_are_refused_before_any_study(storage, options, error, advice):
    with pytest.raises(error, match=advice):
        compare(bowl, storage=storage, **options)
    assert not optuna.get_all_study_names(storage)


def test_a_users_subclass_gets_the_model_and_the_task(storage, monkeypatch):
    class Mine(LLMGuidedSampler):
        pass

    monkeypatch.setenv("OPTUNA_LLM_MODEL", "must-not-be-used")
    model = Adviser()
    for task in ("A bowl.", "A dish."):
        compare(bowl, [Mine], model=model, task=task, storage=storage, name="a", n_seeds=1)
        assert task in model.prompts[-1]


def test_a_missing_extra_is_named_before_any_study(storage, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[gp\]"'):
        compare(bowl, ["tpe", "gp"], storage=storage)
    assert not optuna.get_all_study_names(storage)


def test_missing_directions_are_asked_for_and_do_not_spoil_the_name(storage):
    run = partial(compare, lambda trial: (bowl(trial), 1.0), ["tpe"], storage=storage, name="a")
    with pytest.raises(ValueError, match=r"returned 2 values.*directions="):
        run()
    assert row(run(directions=["minimize", "maximize"]), "tpe")["Failed"] == "0"


def test_hypervolume_grows_with_the_front():
    points = [[math.nan, math.nan], [1, 3], [2, 4], [3, 1], [9, 0], [0, 0]]
    volumes = hypervolume_so_far(points, reference=[4, 4])
    np.testing.assert_array_equal(volumes, [math.nan, 3, 3, 5, 5, 16])


@pytest.mark.parametrize("scale", [1, 1e6])
def test_several_objectives_are_compared_by_hypervolume_whatever_their_units(storage, scale):
    def trade_off(trial):
        x = trial.suggest_float("x", 0, 1)
        trial.set_constraint("small", x - 0.9)
        return x, scale * x

    samplers = {
        "spread": lambda seed: optuna.samplers.GridSampler({"x": [0, 0.4, 0.8, 1]}),
        "narrow": lambda seed: Constant(0.4),
        "infeasible": lambda seed: Constant(1),
    }
    result = compare(trade_off, samplers, directions=["minimize", "maximize"], storage=storage)
    finals = {label: curves[0, -1] for label, curves in result.curves.items()}
    assert finals == pytest.approx({"spread": 0.46 / 1.21, "narrow": 0.36 / 1.21, "infeasible": 0})
    assert [row["Sampler"] for row in result.rows()] == ["spread", "narrow", "infeasible"]
    assert row(result, "infeasible")["Hypervolume"] == "none in 2 of 2 seeds"
    assert result.plot().layout.yaxis.title.text == "Hypervolume so far"
    assert str(Comparison.load_all(storage)[0]) == str(result)


def test_every_study_gets_the_pruner_also_when_it_is_resumed(storage):
    def reporting(trial):
        trial.report(trial.number % 2, step=0)
        if trial.should_prune():
            raise optuna.TrialPruned
        return bowl(trial)

    run = partial(compare, reporting, ["random"], storage=storage, name="a")
    pruner = optuna.pruners.ThresholdPruner(upper=0.5)
    assert row(run(pruner=pruner), "random")["Pruned"] == "4"
    assert row(run(pruner=pruner, n_trials=6), "random")["Pruned"] == "6"
    with pytest.raises(ValueError, match="with ThresholdPruner, not"):
        run()


@pytest.fixture
def spend(monkeypatch):
    """Moves the clock of Optuna's in-memory storage on by some seconds."""

    class Clock(datetime):
        time = datetime(2026, 1, 1)

        @classmethod
        def now(cls):
            return cls.time

    def spend(seconds):
        Clock.time += timedelta(seconds=seconds)

    monkeypatch.setattr("optuna.storages._in_memory.datetime", Clock)
    return spend


def test_a_time_budget_counts_what_ended_in_time_and_carries_over(storage, spend):
    def slow(trial):
        spend(trial.suggest_float("seconds", 1, 10))
        return -trial.number

    samplers = {"quick": lambda seed: Constant(2), "slow": lambda seed: Constant(4)}
    run = partial(compare, slow, samplers, n_trials=None, storage=storage, name="a")
    result = run(timeout=10)
    quick, slow_row = result.rows()
    assert (quick["Trials"], quick["Best"], quick["Match slow"]) == ("5", "-4 ± 0", "4 s")
    assert (slow_row["Trials"], slow_row["Best"]) == ("2", "-1 ± 0")
    assert result.caption == "10 s a study, lower is better"

    spend(1000)
    longer = run(timeout=20)
    assert [len(seeds[0].trials) for seeds in longer.studies.values()] == [10, 5]
    assert str(Comparison.load_all(storage)[0]) == str(longer)
    assert str(run(timeout=10)) == str(result)
    assert [row["Trials"] for row in run(timeout=20, n_trials=7).rows()] == ["7", "5"]
    assert "No trial gave a value" in str(run(timeout=1))


def test_a_broken_objective_does_not_spin_until_the_time_is_up():
    with pytest.raises(RuntimeError, match=r"Every trial.*ZeroDivisionError.*test_compare\.py:"):
        compare(lambda trial: 1 / 0, ["random"], n_trials=None, timeout=3600)


def test_jobs_run_studies_at_once_with_the_same_result(sqlite):
    barrier = threading.Barrier(2, timeout=60)

    def meeting(trial):
        barrier.wait()
        return bowl(trial)

    run = partial(compare, samplers=["guided", "random"], model=random_model, name="a", n_seeds=1)
    assert str(run(meeting, n_jobs=2, storage=sqlite)) == str(run(bowl))


def test_a_broken_objective_ends_every_job_and_leaves_no_failure_to_resume(storage):
    run = partial(compare, samplers=["tpe", "random"], n_jobs=3, storage=storage, name="a")
    with pytest.raises(RuntimeError, match="Every trial"):
        run(lambda trial: 1 / 0)
    assert [row["Failed"] for row in run(bowl).rows()] == ["0", "0"]


@pytest.mark.parametrize("sampler", ["random", "guided"])
def test_a_failed_trial_keeps_its_cause_without_credentials(sampler):
    def failing(trial):
        if trial.number == 1:
            raise OSError("cannot reach postgresql://me:hunter2@db/x")
        return bowl(trial)

    with pytest.warns(OptunaLLMWarning) as caught:
        study = compare(failing, [sampler], model=random_model).studies[sampler][0]
    cause = "OSError: cannot reach postgresql://[redacted]@db/x"
    assert [trial.user_attrs.get("llm:error") for trial in study.trials[:2]] == [None, cause]
    assert cause in str(caught[0].message)


def test_models_are_named_and_no_label_is_a_hash(storage):
    def small(prompt, schema):
        return random_model(prompt, schema)

    run = partial(compare, bowl, ["guided", "random"], storage=storage, name="a", n_seeds=1)
    assert run(model=small).caption.endswith("model small")
    run(model=random_model)
    run(model=small, task="A bowl.")
    labels = {"guided (small)", "guided (random_model)", "guided (small)-2", "random"}
    assert set(Comparison.load_all(storage)[0].studies) == labels


@pytest.mark.parametrize("n_before_interruption", [5, 17, 23])
def test_an_interrupted_longer_run_keeps_the_finished_seeds(storage, n_before_interruption):
    run = partial(compare, samplers=["tpe", "random"], storage=storage, name="a", n_seeds=3)
    finished = run(bowl)
    calls = iter(range(n_before_interruption, -1, -1))

    def interrupted(trial):
        if next(calls) == 0:
            raise KeyboardInterrupt
        return bowl(trial)

    with pytest.raises(KeyboardInterrupt):
        run(interrupted, n_trials=8)
    (loaded,) = Comparison.load_all(storage)
    assert loaded.rows() == finished.rows()
    assert "Some studies ran further, and count up to 4 trials." in loaded.verdicts()


def test_a_short_run_of_one_sampler_does_not_cut_the_others(storage):
    together = compare(bowl, ["tpe", "random"], storage=storage, name="a", n_trials=20)
    compare(bowl, {"brief": "random"}, storage=storage, name="a", n_trials=3)
    (loaded,) = Comparison.load_all(storage)
    assert loaded.rows() == together.rows()
    assert "brief is left out, as it has not run 20 trials." in loaded.verdicts()


@pytest.mark.parametrize("n_seeds", [1, 3])
def test_bands_and_a_test_are_promised_only_with_enough_seeds(n_seeds):
    result = compare(bowl, ["tpe", "random"], n_seeds=n_seeds)
    text = str(result) + result.plot().layout.yaxis.title.text
    assert {word in text for word in ("±", "t-test", "band")} == {n_seeds == 3}


def test_a_second_run_pays_only_for_what_is_new(storage, capsys):
    n_calls, model = 0, Adviser()

    def counted(trial):
        nonlocal n_calls
        n_calls += 1
        return bowl(trial)

    run = partial(compare, counted, ["guided", "random"], storage=storage, name="a", model=model)
    first = str(run())
    assert not capsys.readouterr().err
    assert (str(run()), n_calls, len(model.prompts)) == (first, 16, 6)
    assert "Resuming 'a' with 16 trials" in capsys.readouterr().err

    longer = run(n_trials=6, n_seeds=3)
    asked = [t for s in longer.studies["guided"].values() for t in s.trials if get_calls(t)]
    assert (n_calls, len(model.prompts)) == (36, len(asked))
    assert len(set(drawn(longer.studies["random"][0]))) == 6
    assert (str(run()), n_calls) == (first, 36)


@pytest.mark.parametrize("interruption", [KeyboardInterrupt, SystemExit])
@pytest.mark.parametrize("kind", ["sqlite", "journal"])
def test_an_interrupted_trial_is_taken_up_again(tmp_path, kind, interruption):
    def storage():
        if kind == "sqlite":
            return f"sqlite:///{tmp_path}/runs.db"
        backend = optuna.storages.journal.JournalFileBackend(str(tmp_path / "runs.log"))
        return optuna.storages.JournalStorage(backend)

    pending, model = [interruption], Adviser()

    def fragile(trial):
        value = bowl(trial)
        if value == 0 and pending:
            raise pending.pop()
        return value

    run = partial(compare, fragile, ["guided"], name="a", model=model, n_trials=3, n_seeds=1)
    with pytest.raises(interruption):
        run(storage=storage())
    study = run(storage=storage()).studies["guided"][0]
    assert [trial.state.name for trial in study.trials] == ["COMPLETE"] * 3
    assert study.best_trial.user_attrs["llm:source"] == "model"
    assert len(model.prompts) == 2  # one for each trial after the centre


def test_a_study_that_stopped_itself_stays_stopped(storage):
    def stopping(trial):
        trial.study.stop()
        return bowl(trial)

    compare(stopping, ["random"], storage=storage, name="a")
    result = compare(stopping, ["random"], storage=storage, name="a")
    (only,) = result.studies["random"][0].trials
    assert list(result.curves["random"][0]) == [only.value] * 4


def test_without_a_name_every_run_is_a_new_comparison(storage):
    settings = SimpleNamespace(offset=1)

    def shifted(trial):
        return bowl(trial) + settings.offset

    before = compare(shifted, ["random"], storage=storage).curves["random"]
    settings.offset = 5
    after = compare(shifted, ["random"], storage=storage).curves["random"]
    assert after == pytest.approx(before + 4)
    assert [loaded.name for loaded in Comparison.load_all(storage)] == ["shifted", "shifted-2"]
    resumed = compare(shifted, ["random"], storage=storage, name="shifted")
    assert (resumed.curves["random"] == before).all()


def test_the_objectives_data_is_never_read():
    class Huge:
        def to_numpy(self):
            raise MemoryError

    data = Huge()
    result = compare(lambda trial: bowl(trial) + (data is None), ["random"])
    assert result.rows() == compare(bowl, ["random"]).rows()


def test_a_name_is_not_resumed_in_another_direction(storage):
    compare(bowl, ["random"], storage=storage, name="a")
    with pytest.raises(ValueError, match="was run to minimize"):
        compare(bowl, ["tpe"], storage=storage, name="a", direction="maximize")


@pytest.mark.parametrize(
    "change", [{"task": "Another."}, {"model": lambda *question: Adviser()(*question)}]
)
def test_other_model_settings_share_only_the_baselines(storage, change):
    run = partial(compare, bowl, ["guided", "random"], storage=storage, name="a", model=Adviser())
    run()
    run(**change)
    (everything,) = Comparison.load_all(storage)
    assert sorted(label[:6] for label in everything.studies) == ["guided", "guided", "random"]


@pytest.fixture
def released(tmp_path):
    """Two comparisons named "bowl" that version 0.1.0 stored. Never regenerate the file."""
    path = shutil.copy(Path(__file__).parents[1] / "fixtures/comparisons-0.1.0.log", tmp_path)
    return optuna.storages.JournalStorage(optuna.storages.journal.JournalFileBackend(path))


def test_comparisons_of_the_last_release_open_whole(released):
    older, newer = Comparison.load_all(released)
    assert (older.name, older.direction.name, older.n_trials) == ("bowl-2", "MINIMIZE", 3)
    assert (newer.name, newer.direction.name, newer.n_trials) == ("bowl", "MAXIMIZE", 2)
    assert [row["Best"] for row in older.rows()] == ["0.037801 ± 0.034"] * 2
    assert [row["Best"] for row in newer.rows()] == ["0.17238", "0.04", "0.04"]
    assert list(newer.studies) == ["guided", "random", "guided-2"]


def test_a_comparison_of_the_last_release_resumes_by_its_name(released, capsys):
    result = compare(bowl, ["tpe", "random"], storage=released, name="bowl-2", n_seeds=3)
    assert "Resuming 'bowl-2' with 12 trials" in capsys.readouterr().err
    assert str(Comparison.load_all(released)[0]) == str(result)


def test_a_users_own_study_is_left_alone(storage):
    name = compare(bowl, ["random"]).studies["random"][0].study_name
    own = optuna.create_study(storage=storage, study_name=name)
    own.optimize(bowl, 1)
    compare(bowl, ["random"], storage=storage)
    assert (len(own.trials), own.user_attrs) == (1, {})


def test_no_study_is_deleted_over_an_error(storage):
    def interrupted(trial):
        bowl(trial)
        raise KeyboardInterrupt

    class Refusing(RandomSampler):
        def before_trial(self, study, trial):
            raise ValueError("no study suits this sampler")

    with pytest.raises(KeyboardInterrupt):
        compare(interrupted, ["random"], storage=storage, name="a")
    before = optuna.get_all_study_names(storage)
    refusing = {"refusing": lambda seed: Refusing(), "random": "random"}
    with pytest.raises(ValueError, match="no study suits"):
        compare(interrupted, refusing, storage=storage, name="a")
    assert set(before) <= set(optuna.get_all_study_names(storage))


def test_a_models_key_does_not_reach_the_storage(tmp_path):
    def model(prompt, schema, key="hunter2"):
        return Adviser()(prompt, schema)

    url = f"sqlite:///{tmp_path}/runs.db"
    compare(bowl, ["guided"], n_trials=2, n_seeds=1, storage=url, model=model)
    stored = (tmp_path / "runs.db").read_bytes()
    assert b"Known." in stored
    assert b"hunter2" not in stored


@pytest.mark.parametrize("is_argument", [True, False])
def test_a_gateways_key_reaches_it_and_not_the_storage(tmp_path, sqlite, monkeypatch, is_argument):
    with Provider() as provider:
        provider.key = "the-gateways-own"
        monkeypatch.setenv("OPTUNA_LLM_API_KEY", "another-one" if is_argument else provider.key)
        options = provider.options() | {"api_key": provider.key if is_argument else None}
        result = compare(bowl, ["guided"], n_seeds=1, storage=sqlite, **options)
    assert row(result, "guided")["Fallbacks"] == "0"
    assert result.caption.endswith(options["model"])
    assert provider.key.encode() not in (tmp_path / "studies.db").read_bytes()


def test_only_finished_feasible_trials_set_the_best():
    def rough(trial):
        if trial.number == 0:
            raise MemoryError("too big")
        if trial.number == 1:
            trial.report(-5, step=0)
            raise optuna.TrialPruned
        trial.set_constraint("size", 1 if trial.number == 2 else -1)
        return {2: -9, 3: math.nan, 4: 7, 5: 3}[trial.number]

    with pytest.warns(OptunaLLMWarning, match="4 of random's trials failed"):
        result = compare(rough, ["random"], n_trials=6)
    cells = row(result, "random")
    assert (cells["Best"], cells["Failed"], cells["Pruned"]) == ("3 ± 0", "4", "2")
    assert list(result.curves["random"][0]) == [7, 7, 7, 7, 7, 3]


def test_a_comparison_without_any_value_says_so():
    def pruned(trial):
        raise optuna.TrialPruned

    assert "No trial gave a value" in str(compare(pruned, ["tpe", "random"]))


def test_a_broken_objective_stops_the_run_until_it_is_mended(storage, tmp_path):
    data = tmp_path / "offset"

    def reading(trial):
        return bowl(trial) + float(data.read_text())

    with pytest.raises(RuntimeError, match=r"Every trial of tpe failed.*FileNotFoundError"):
        compare(reading, ["tpe"], storage=storage, name="a")
    data.write_text("1")
    assert row(compare(reading, ["tpe"], storage=storage, name="a"), "tpe")["Failed"] == "0"
    assert [study.n_trials for study in optuna.get_all_study_summaries(storage)] == [4, 4, 4]


def test_a_setup_error_stops_the_run_and_is_no_failure(tmp_path):
    model = Adviser(ModelSetupError("wrong key"))
    url = f"sqlite:///{tmp_path}/runs.db"
    run = partial(compare, bowl, ["guided"], model=model, storage=url, name="a", n_seeds=1)
    with pytest.raises(ModelSetupError, match="wrong key"):
        run()
    cells = row(run(), "guided")
    assert (cells["Failed"], cells["Best"]) == ("0", "0")


def test_fallbacks_are_counted():
    samplers = {"mute": lambda seed: LLMGreedySampler(model=lambda *_: "?", seed=seed)}
    with pytest.warns(OptunaLLMWarning):
        result = compare(bowl, samplers, n_trials=2)
    assert row(result, "mute")["Fallbacks"] == "2"


def test_a_loaded_comparison_counts_the_trials_that_all_samplers_have(storage):
    together = compare(bowl, ["tpe", "random"], storage=storage, name="a")
    compare(bowl, ["tpe"], storage=storage, name="a", n_trials=9)
    (loaded,) = Comparison.load_all(storage)
    assert loaded.rows() == together.rows()


def test_a_comparison_reads_each_studys_trials_once(storage, monkeypatch):
    studies = compare(bowl, ["random"], storage=storage, n_seeds=3).studies["random"]
    monkeypatch.setattr(storage, "get_all_trials", Mock(wraps=storage.get_all_trials))
    str(Comparison(studies.values()))
    assert storage.get_all_trials.call_count == 3


def test_studies_cut_short_before_any_result_are_passed_over(storage):
    def interrupted(trial):
        if trial.study.study_name.startswith("tpe"):
            raise KeyboardInterrupt
        return bowl(trial)

    for samplers, shown in [(["tpe", "random"], []), (["random", "tpe"], [["random"]])]:
        with pytest.raises(KeyboardInterrupt):
            compare(interrupted, samplers, storage=storage, name="a")
        assert [list(loaded.studies) for loaded in Comparison.load_all(storage)] == shown


def test_the_plot_shows_each_samplers_mean():
    result = compare(bowl, ["tpe", "random"])
    lines = {trace.name: list(trace.y) for trace in result.plot().data if trace.name}
    assert lines == {label: list(rows.mean(axis=0)) for label, rows in result.curves.items()}


def test_importing_loads_nothing_heavy():
    heavy = {"scipy.stats", "smac", "torch", "plotly"}
    code = f"import sys, optuna_llm.cli; sys.exit(str({heavy} & set(sys.modules) or '') or 0)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.slow
def test_cmaes_is_refused_several_objectives_before_any_study(storage):
    with pytest.raises(ValueError, match="cmaes takes one objective"):
        compare(bowl, ["tpe", "cmaes"], directions=["minimize"] * 2, storage=storage)
    assert not optuna.get_all_study_names(storage)


@pytest.mark.slow
def test_cmaes_handles_integers_and_categories():
    def mixed(trial):
        wrong = trial.suggest_categorical("kind", ["a", "b", "c"]) != "b"
        return bowl(trial) + abs(trial.suggest_int("n", 0, 9) - 6) + wrong

    best = compare(mixed, ["cmaes"], n_trials=60, n_seeds=1).studies["cmaes"][0].best_params
    assert (best["kind"], best["n"]) == ("b", 6)


@pytest.mark.parametrize(
    "samplers", [["guided", "greedy", "annealing", "opro", "acquisition"], SAMPLERS]
)
def test_each_of_our_samplers_runs_by_name_and_by_class(samplers):
    result = compare(bowl, samplers, n_trials=5, n_seeds=1, model=random_model)
    assert len(result.studies) == 5
    assert all(any(map(get_calls, seeds[0].trials)) for seeds in result.studies.values())


def test_two_seeds_never_put_a_sampler_ahead():
    # The guided sampler always starts at the centre, and a grid of one point never moves.
    samplers = {"guided": "guided", "fixed": lambda seed: optuna.samplers.GridSampler({"x": [99]})}
    run = partial(compare, line, samplers, n_trials=1, model=random_model)
    assert run(n_seeds=2).verdicts() == ["The seeds cannot tell guided from fixed."]
    assert run(n_seeds=3).verdicts() == ["guided is ahead of fixed."]

"""What we write for optuna-dashboard, as its own readers see it, and the same charts as plots."""

import json
import math
import subprocess
import sys

import optuna
from optuna.storages import InMemoryStorage
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend
from optuna.trial import create_trial
from optuna_dashboard import get_note
from optuna_dashboard import save_note
from optuna_dashboard._custom_plot_data import get_plotly_graph_objects
from optuna_dashboard._note import get_note_from_system_attrs
from optuna_dashboard._note import save_note_with_version
from pydantic import BaseModel
import pytest

from optuna_llm import LLMAcquisitionSampler
from optuna_llm import LLMGreedySampler
from optuna_llm import LLMGuidedSampler
from optuna_llm import OptunaLLMWarning
from optuna_llm import compare
from optuna_llm import suggest_artifact
from optuna_llm.dashboard import publishing
from optuna_llm.study import dashboard_attrs
from optuna_llm.study.history import History
from optuna_llm.study.history import observe
from optuna_llm.visualization import plot_comparison
from optuna_llm.visualization import plot_proposals
from optuna_llm.visualization import plot_weights
from tests.fakes import Script
from tests.fakes import bowl
from tests.fakes import column
from tests.fakes import line
from tests.fakes import random_model
from tests.fakes import run
from tests.fakes import xs

MYSQL_LIMIT = 65_535


class Rules(BaseModel):
    lines: list[str]


@pytest.fixture
def journal(tmp_path):
    return JournalStorage(JournalFileBackend(str(tmp_path / "journal.log")))


def greedy(*replies):
    return LLMGreedySampler(model=Script(*replies), seed=0)


def reply(rationale, **fields):
    return json.dumps({"rationale": rationale, **fields})


def attrs(study):
    return study._storage.get_study_system_attrs(study._study_id)


def notes(study):
    return [get_note_from_system_attrs(attrs(study), t._trial_id)["body"] for t in study.trials]


def chart(study, chart_id="optuna-llm"):
    """Parsed as a browser would, which knows neither NaN nor Infinity."""
    text = get_plotly_graph_objects(attrs(study))[chart_id]
    return json.loads(text, parse_constant=pytest.fail)


def points(figure, name):
    traces = [trace for trace in figure["data"] if trace["name"] == name]
    return {x: y for trace in traces for x, y in zip(trace["x"], trace["y"], strict=True)}


def test_only_the_models_trials_get_a_note_with_reason_and_changes(journal):
    def objective(trial):
        return line(trial) + trial.suggest_int("same", 0, 2)

    run(optuna.samplers.RandomSampler(), line, 2, storage=journal)  # Trial ids now exceed numbers.
    sampler = greedy(reply("Go lower.", configuration={"x": 20, "same": 1}))
    centre, advised = notes(run(sampler, objective, 2, storage=journal))
    assert centre == ""
    assert "Go lower." in advised
    assert "**Changed from trial 0** (result: 51 → 21)" in advised
    assert "x: 50.0 → 20.0" in advised
    assert "same" not in advised


def test_a_note_lists_the_parameters_when_there_is_no_incumbent():
    space = {"x": optuna.distributions.FloatDistribution(0, 100)}
    (note,) = notes(run(LLMGreedySampler(model=Script(*xs(7)), search_space=space), line, 1))
    assert "x: 7.0\n" in note


def test_a_small_change_is_shown_with_the_digits_that_tell_it():
    def objective(trial):
        return trial.suggest_float("x", 1000, 1000.25)

    assert "1000.125 → 1000.2" in notes(run(greedy(*xs(1000.2)), objective, 2))[1]


@pytest.mark.parametrize(
    ("value", "shown"),
    [(1.0, "1.0"), (0.99996, "0.99996"), (0.9999612345, "0.99996"), (0.123456789, "0.1235")],
)
def test_rounding_never_makes_a_whole_number_of_a_value(value, shown):
    assert f"x: 50.0 → {shown}\n" in notes(run(greedy(*xs(value)), line, 2))[1]


def test_a_fallbacks_note_gives_the_cause():
    with pytest.warns(OptunaLLMWarning):
        study = run(greedy("No.", "No."), line, 2)
    assert "rejected twice" in notes(study)[1]


def revise_rules(before, after):
    def objective(trial):
        return len(suggest_artifact(trial, "rules", Rules, initial={"lines": before}).lines)

    return run(greedy(reply("Why not.", artifact={"lines": after})), objective, 2)


def test_a_note_has_the_diff_of_an_artifact():
    kept = [f"rule {i}" for i in range(9)]
    note = notes(revise_rules([*kept, "old"], [*kept, "new"]))[1]
    assert '-    "old"\n+    "new"' in note
    assert "rule 0" not in note


def test_a_note_on_a_huge_artifact_fits_one_attr():
    study = revise_rules(["\N{ROCKET}" * 70] * 200, ["\N{SNAIL}" * 70] * 200)
    assert "report shows the rest" in notes(study)[1]
    assert max(len(json.dumps(value)) for value in attrs(study).values()) < MYSQL_LIMIT


def test_the_models_text_cannot_close_its_code_block():
    note = notes(run(greedy(reply("````", configuration={"x": 1})), line, 2))[1]
    _, _, opening, text, closing, *_ = note.splitlines()
    assert text == "````"
    assert opening == closing
    assert closing.startswith(text + "`")


def test_a_persons_notes_survive(journal):
    long_note = "Mine. " * 1000  # The dashboard stores it in three pieces.

    def objective(trial):
        if trial.number == 2:
            save_note(trial, long_note)
        return line(trial)

    study = run(greedy(*xs(40, 30, 20)), objective, 2, storage=journal)
    save_note(study, "About the study.")
    save_note_with_version(journal, study._study_id, study.trials[1]._trial_id, 2, "Edited.")
    study.optimize(objective, n_trials=2)

    assert get_note(study) == "About the study."
    assert notes(study)[1] == "Edited."
    assert "x: 40.0 → 30.0" in notes(study)[2]
    assert notes(study)[2].endswith(long_note)
    # An editor that was open on version 1 is told of the change instead of overwriting it.
    assert get_note_from_system_attrs(attrs(study), study.trials[2]._trial_id)["version"] == 2


def test_notes_are_read_only_to_add_one_and_later_only_for_a_slow_trial(journal, monkeypatch):
    read, reads = journal.get_study_system_attrs, []
    monkeypatch.setattr(journal, "get_study_system_attrs", lambda i: reads.append(i) or read(i))
    study = run(LLMGuidedSampler(model=random_model, seed=0), line, 6, storage=journal)
    reads.clear()
    study.optimize(line, n_trials=4)
    assert column(study, "source")[6:] == ["numeric"] * 4
    assert reads == []

    study.add_trials([create_trial(value=99)] * 90)
    study.sampler = greedy(*xs(40, 30))
    for seconds in math.inf, 0:
        monkeypatch.setattr(publishing, "_MIN_NOTED_SECONDS", seconds)
        study.optimize(line, n_trials=1)
    assert [bool(note) for note in notes(study)[100:]] == [False, True]


def test_the_chart_shows_sources_and_acceptance_up_to_the_last_trial(journal):
    figure = chart(run(greedy(*xs(60, 20)), line, 3, storage=journal))
    assert points(figure, "numeric") == {0: 50}
    assert points(figure, "model") == {1: 60, 2: 20}
    assert points(figure, "accepted") == {0: 50, 2: 20}


def test_trials_without_a_usable_value_are_named_and_never_best(journal):
    def objective(trial):
        x = line(trial)
        trial.set_constraint("limit", float(trial.number == 4))
        if trial.number == 3:
            raise optuna.TrialPruned
        return {1: math.nan, 2: -math.inf}.get(trial.number, x)

    figure = chart(run(greedy(*xs(4, 3, 2, 1)), objective, 5, storage=journal))
    assert points(figure, "model") == {1: "failed", 2: "infinite", 3: "pruned", 4: "infeasible"}
    assert points(figure, "best so far") == {0: 50, 4: 50}


def test_the_acquisition_samplers_weights_are_a_second_chart(journal):
    model = Script(weights={"exploitation": 0.75, "diversity": 0.25})
    sampler = LLMAcquisitionSampler(model=model, criteria=["exploitation", "diversity"], seed=0)
    study = run(sampler, bowl, 5, storage=journal)
    assert chart(study)["layout"]["title"]["text"].startswith("Who proposed")
    for figure in chart(study, "optuna-llm-weights"), plot_weights(study):
        assert points(figure, "exploitation") == {3: 0.75, 4: 0.75}
        assert points(figure, "diversity") == {3: 0.25, 4: 0.25}


def test_hyperband_and_metric_names(journal):
    def objective(trial):
        trial.report(value := line(trial), step=1)
        trial.should_prune()
        return value

    pruner = optuna.pruners.HyperbandPruner(max_resource=27)
    study = optuna.create_study(sampler=greedy(*xs(4, 3, 2, 1)), pruner=pruner, storage=journal)
    with pytest.warns(optuna.exceptions.ExperimentalWarning):
        study.set_metric_names(["<b>loss</b>"])
    study.optimize(objective, n_trials=5)
    assert list(points(chart(study), "model")) == [1, 2, 3, 4]
    assert plot_proposals(study).layout.yaxis.title.text.startswith("&lt;b&gt;loss&lt;/b&gt;")
    assert all(notes(study)[1:])


def test_an_in_memory_chart_is_drawn_every_tenth_trial():
    study = run(LLMGuidedSampler(model=random_model, seed=0), line, 12, storage=InMemoryStorage())
    assert max(points(chart(study), "best so far")) == 9


def long_study(n_trials):
    """Every value is a new best and takes all its digits: the most that a chart has to hold."""
    study = optuna.create_study()
    for number in range(n_trials):
        columns = {"llm:source": "numeric" if number % 1000 else "model", "llm:accepted": 1}
        study.add_trial(create_trial(value=-1e-100 * (number + 1) / 3, user_attrs=columns))
    return study


def test_a_long_study_has_a_small_chart():
    study = long_study(5000)
    trials = observe(study)
    for n_trials in (500, 5000):
        shorter = study if n_trials == 5000 else long_study(n_trials)
        publishing.publish(shorter, trials[n_trials - 1], History())
        assert max(len(json.dumps(value)) for value in attrs(shorter).values()) < MYSQL_LIMIT
    assert list(points(chart(study), "model")) == [0, 1000, 2000, 3000, 4000]
    assert points(chart(study), "best so far")[4999] == study.best_value


def test_a_long_studys_chart_has_the_best_trial_and_says_where_it_ends(journal):
    study = optuna.create_study(sampler=greedy(*xs(9, 60, 5, 70, *range(71, 77))), storage=journal)
    space = {"x": optuna.distributions.FloatDistribution(0, 100)}
    study.add_trials([create_trial(params={"x": 50}, distributions=space, value=50)] * 100)
    study.optimize(line, n_trials=9)
    assert points(chart(study), "model") == {100: 9, 101: 60, 102: 5}
    assert chart(study)["layout"]["title"]["text"].endswith("up to trial 102")
    study.optimize(line, n_trials=1)
    assert chart(study)["layout"]["title"]["text"].endswith("up to trial 109")


def history_of(*values, direction="minimize"):
    study = optuna.create_study(direction=direction)
    study.add_trials([create_trial(value=value) for value in values])
    return plot_proposals(study)


def test_one_huge_value_does_not_flatten_a_chart():
    assert points(history_of(0.3, 1e9, 0.2, 0.4), "trial")[1] == "far worse"
    assert points(history_of(0.3, -1e9, 0.2, direction="maximize"), "trial")[1] == "far worse"
    assert history_of(100, 10, 1, 0.01, 0.001).layout.yaxis.type == "log"
    assert history_of(0.3, 0.9, 0.2, 0.4).layout.yaxis.type is None


def test_only_the_pareto_front_is_ringed():
    study = optuna.create_study(directions=["minimize", "maximize"])
    study.add_trials([create_trial(values=v) for v in ([5, 5], [3, 1], [2, 2], [9, 9], [9, 7])])
    assert points(plot_proposals(study), "Pareto front") == {0: 5, 2: 2, 3: 9}


def test_a_chart_is_whole_after_every_single_write(monkeypatch):
    """So it is whole for any interleaving of workers, and when a short one follows a long one."""
    study = long_study(500)
    write, sizes = study._storage.set_study_system_attr, []

    def write_and_read(study_id, key, value):
        write(study_id, key, value)
        if key.startswith("dashboard:"):
            sizes.append(len(chart(study)["data"]))

    monkeypatch.setattr(study._storage, "set_study_system_attr", write_and_read)
    publishing.publish(study, observe(study)[-1], History())
    dashboard_attrs.write_chart(study, "optuna-llm", {"data": []})
    assert sizes == [4, 0]


def test_sampling_needs_neither_the_dashboard_nor_plotly():
    script = """
import sys
sys.modules["plotly"] = sys.modules["optuna_dashboard"] = None
from optuna_llm import LLMGreedySampler, visualization
from tests.fakes import column
from tests.fakes import line, random_model, run
study = run(LLMGreedySampler(model=random_model), line, 10)
print(*study._storage.get_study_system_attrs(study._study_id))
visualization.plot_proposals(study)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stderr.splitlines()[-1].startswith("ImportError: Plots need plotly")
    assert "note_str" in done.stdout
    assert "plot_data" in done.stdout


def test_plot_proposals_follows_the_chosen_objective():
    def objective(trial):
        return line(trial), line(trial)

    study = run(greedy(*xs(60, 20)), objective, 3, directions=["minimize", "maximize"])
    assert points(plot_proposals(study), "best so far") == {0: 50, 2: 20}
    assert points(plot_proposals(study, objective=1), "best so far") == {0: 50, 1: 60, 2: 60}
    with pytest.raises(ValueError, match="from 0 to 1"):
        plot_proposals(study, objective=2)


def test_plots_of_other_samplers_studies():
    assert not plot_proposals(optuna.create_study()).data
    study = run(optuna.samplers.RandomSampler(seed=0), line, 9)
    assert min(points(plot_proposals(study), "new best").values()) == study.best_value
    with pytest.raises(ValueError, match="LLMAcquisitionSampler"):
        plot_weights(study)


def test_plot_comparison_takes_a_result_or_its_studies():
    result = compare(line, ["tpe", "random"], n_trials=3, n_seeds=2, show_progress_bar=False)
    figure = plot_comparison(result.studies["random"].values())
    assert [trace.name for trace in figure.data if trace.name] == ["random"]
    assert {trace.name for trace in plot_comparison(result).data} >= {"tpe", "random"}


def test_a_note_is_up_to_date_when_one_worker_asks_and_another_tells(sqlite):
    space = {"x": optuna.distributions.FloatDistribution(0, 100)}

    def worker():
        sampler = LLMGuidedSampler(model=Script([{"x": 10}, {"x": 20}]), search_space=space)
        return optuna.create_study(
            storage=sqlite, study_name="s", sampler=sampler, load_if_exists=True
        )

    asker, teller = worker(), worker()
    asker.ask(space), asker.ask(space)
    teller.tell(1, 50), teller.tell(0, 10)
    asker.ask(space)
    teller.tell(2, 20)
    assert "(result: 10 → 20)" in notes(asker)[2]

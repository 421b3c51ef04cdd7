from html import unescape
from html.parser import HTMLParser
import json
import math
from pathlib import Path
import re
import sqlite3

import numpy as np
import optuna
from optuna.samplers import RandomSampler
from optuna.storages import InMemoryStorage
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend
from optuna.trial import create_trial
from pydantic import BaseModel
import pytest

from optuna_llm import LLMAcquisitionSampler
from optuna_llm import LLMGreedySampler
from optuna_llm import LLMGuidedSampler
from optuna_llm import OptunaLLMWarning
from optuna_llm import compare
from optuna_llm import get_calls
from optuna_llm import suggest_artifact
from optuna_llm.cli import main
from optuna_llm.reporting.report import render_report
from optuna_llm.study import records
from optuna_llm.study.records import Call
from tests.fakes import Script
from tests.fakes import bowl
from tests.fakes import line
from tests.fakes import random_model
from tests.fakes import run
from tests.fakes import xs

MARKUP = '</pre><marquee title="a">&amp; $body'


class Page(HTMLParser):
    """A report's texts by tag, and its figures."""

    def __init__(self, html):
        super().__init__()
        self.texts, self.figures, self._tag = {}, [], None
        self.feed(html.partition("<script>")[0])

    def handle_starttag(self, tag, attrs):
        self._tag = tag
        self.texts.setdefault(tag, [])
        if figure := dict(attrs).get("data-figure"):
            self.figures.append(json.loads(figure, parse_constant=pytest.fail))

    def handle_endtag(self, tag):
        self._tag = None

    def handle_data(self, data):
        if data.strip():
            self.texts.setdefault(self._tag, []).append(
                data if self._tag == "pre" else data.strip()
            )


def answer(storage, name):
    """The words of one of the first study's five answers."""
    section = re.search(f'<section class="{name}">(.*?)</section>', render_report(storage), re.S)
    text = re.sub("<[^>]*>", " ", re.sub("</?a( [^>]*)?>", "", section[1]))
    return " ".join(unescape(text).split())


def pasted(storage):
    """What the first Copy button gives, once it has run."""
    variables = {}
    exec(Page(render_report(storage)).texts["code"][0], variables)
    return variables


@pytest.fixture
def storage():
    return InMemoryStorage()


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_comparison_has_its_curves_table_and_verdicts(storage):
    options = {"n_trials": 4, "n_seeds": 2, "model": random_model, "show_progress_bar": False}
    result = compare(bowl, ["guided", "tpe"], storage=storage, **options)
    page = Page(render_report(storage))
    assert {trace.get("name") for trace in page.figures[0]["data"]} >= {"guided", "tpe"}
    assert {cell for row in result.rows() for cell in row.values()} <= set(page.texts["td"])
    assert page.texts["li"] == result.verdicts()
    assert sorted(page.texts["h2"][1:]) == sorted(optuna.get_all_study_names(storage))


def test_a_comparison_of_several_objectives_shows_each_studys_front(storage):
    def objective(trial):
        return line(trial), (line(trial) - 50) ** 2

    options = {"n_trials": 4, "n_seeds": 1, "show_progress_bar": False}
    result = compare(
        objective, ["random"], directions=["minimize"] * 2, storage=storage, **options
    )
    page = Page(render_report(storage))
    assert "Hypervolume" in page.texts["th"]
    assert result.legend in page.texts["p"]
    assert "Pareto front" in page.texts["h3"]


def test_every_prompt_and_reply_is_there_exactly(storage):
    model = Script("\n  not JSON", json.dumps({"rationale": "Lower.", "configuration": {"x": 9}}))
    study = run(LLMGreedySampler(model=model), line, 2, storage=storage)
    bad, good = get_calls(study.trials[1])
    page = Page(render_report(storage))
    shown = [text.removeprefix("\n") for text in page.texts["pre"]]
    assert shown == [bad.prompt, bad.reply, bad.error, good.prompt, good.reply]
    assert page.texts["summary"][-2:] == ["Prompt and unusable reply", "Prompt and reply"]
    assert "Lower." in page.texts["td"]
    assert "x: 50.0 → 9.0" in page.texts["code"]


def test_stored_text_stays_text(storage):
    def objective(trial):
        return len(trial.suggest_categorical(MARKUP, [MARKUP, "a"]))

    model = Script(json.dumps({"rationale": MARKUP, "configuration": {MARKUP: "a"}}))
    sampler = LLMGreedySampler(model=model, task=MARKUP)
    study = optuna.create_study(sampler=sampler, storage=storage, study_name=MARKUP)
    study.enqueue_trial({MARKUP: MARKUP})
    study.optimize(objective, n_trials=2)
    options = {"n_trials": 2, "n_seeds": 1, "name": MARKUP, "show_progress_bar": False}
    compare(line, {MARKUP: "random", "tpe": "tpe"}, storage=storage, **options)

    page = Page(render_report(storage))
    assert "marquee" not in page.texts
    assert page.texts["td"].count(MARKUP) == 2  # the label and the rationale
    assert MARKUP in page.texts["h2"]
    names = [trace.get("name", "") for figure in page.figures for trace in figure["data"]]
    assert any("marquee" in name for name in names)
    assert not any("<" in name for name in names)


def test_studies_of_every_kind(storage):
    def two(trial):
        return line(trial), float("inf")

    run(optuna.samplers.TPESampler(), two, 2, storage=storage, directions=["minimize"] * 2)
    run(LLMAcquisitionSampler(model=random_model), bowl, 4, storage=storage)
    run(RandomSampler(), lambda _: 1 / 0, 1, storage=storage, catch=Exception)
    optuna.create_study(storage=storage).enqueue_trial({"x": 1})
    optuna.create_study(storage=storage).ask()

    page = Page(render_report(storage))
    titles = sorted(figure["layout"]["title"]["text"] for figure in page.figures)
    assert titles == [*["History"] * 3, "Strategy weights", "Who proposed each trial"]
    assert {"failed", "running"} <= set(page.texts["td"])
    assert "No trial has started." in page.texts["p"]


def test_the_summary_names_the_best_feasible_trial(storage):
    def objective(trial):
        trial.set_constraint("limit", trial.number - 1)
        return trial.number + 10

    run(RandomSampler(), objective, 3, storage=storage, direction="maximize")
    assert "11 Objective value, higher is better. In trial 1." in answer(storage, "best")
    assert "1 infeasible trial 2 Broke the constraint 'limit'." in answer(storage, "mishaps")
    assert re.findall(r'<tr id="study-0-(\d)" class=is-best', render_report(storage)) == ["1"]


def test_the_best_parameters_are_exact_python(storage):
    def objective(trial):
        for name in "max_features", "beta2", "rate":
            trial.suggest_float(name, 0, 1)
        trial.suggest_int("it's", 1, 3)
        trial.suggest_categorical("limit", [math.inf, None])
        return len(trial.suggest_categorical("kind", ["None", MARKUP]))

    params = {"max_features": 1.0, "beta2": 0.99996, "rate": 1 / 3, "it's": 1}
    params |= {"limit": math.inf, "kind": MARKUP}
    study = optuna.create_study(storage=storage)
    study.enqueue_trial(params | {"rate": np.float64(1 / 3)})
    study.optimize(objective, n_trials=1)
    assert repr(pasted(storage)["params"]) == repr(params)


def test_the_best_artifact_is_python_too(storage):
    class Rules(BaseModel):
        strict: bool

    def objective(trial):
        return suggest_artifact(trial, "rules", Rules, initial={"strict": True}).strict

    run(LLMGreedySampler(model=random_model), objective, 1, storage=storage)
    assert pasted(storage)["artifacts"] == {"rules": {"strict": True}}


def test_the_gain_is_shared_among_those_who_set_a_new_best(storage):
    study = run(LLMGreedySampler(model=Script(*xs(20, 70))), line, 3, storage=storage)
    study.enqueue_trial({"x": 10})
    study.optimize(line, n_trials=1)
    gain = answer(storage, "gain")
    assert "From 50 in trial 0 to 10." in gain
    assert "The model 2 trials 75% You 1 trial 25% The search 1 trial 0%" in gain


def test_the_model_is_named_with_its_tokens_and_a_cost_that_is_never_zero(storage):
    call = Call("?", "!", input_tokens=1200, output_tokens=34, cost_usd=3.1e-5, model="small-1")
    attrs = {records.CALL_KEY.format(0): records.wrap(call, 0)}
    optuna.create_study(storage=storage).add_trial(create_trial(value=1, system_attrs=attrs))
    assert "small-1 1 call · 1,234 tokens · $0.000031" in answer(storage, "gain")


def test_what_mattered_and_a_range_to_try(storage):
    def objective(trial):
        trial.suggest_float("idle", 2, 3)
        return trial.suggest_int("depth", 2, 8)

    run(RandomSampler(seed=0), objective, 40, storage=storage, direction="maximize")
    assert re.match(r"What mattered depth (9\d|100)% The share", answer(storage, "mattered"))
    assert answer(storage, "next").endswith("trial.suggest_int('depth', 2, 14)")


@pytest.mark.parametrize(
    ("values", "advice"),
    [
        (range(5), "It takes 20 complete ones"),
        (range(20), "The last 19 trials brought no gain."),
        (range(0, -20, -1), "Run more trials. The last gain came in the last trial."),
    ],
)
def test_what_to_try_when_no_range_is_narrow(storage, values, advice):
    optuna.create_study(storage=storage).add_trials([create_trial(value=v) for v in values])
    assert advice in answer(storage, "next")


def test_mishaps_are_counted_by_cause(storage):
    def objective(trial):
        x = line(trial)
        if trial.number in (2, 3):
            raise MemoryError(f"Wanted {trial.number}.5 GB")
        if trial.number == 4:
            raise optuna.TrialPruned("Too deep")
        return x

    sampler = LLMGreedySampler(model=Script("No.", "No."))
    with pytest.warns(OptunaLLMWarning):
        run(sampler, objective, 5, storage=storage, catch=MemoryError)
    mishaps = answer(storage, "mishaps")
    assert "2 failed trials 2, 3 MemoryError: Wanted 2.5 GB" in mishaps
    assert "1 fell back trial 1 The model's reply was rejected twice" in mishaps
    assert re.search("1 pruned trial 4 .*Too deep", mishaps)


def test_several_objectives_get_their_front_by_name_and_direction(storage):
    study = optuna.create_study(storage=storage, directions=["minimize", "maximize"])
    with pytest.warns(optuna.exceptions.ExperimentalWarning):
        study.set_metric_names(["size", "accuracy"])
    study.add_trials([create_trial(values=v) for v in ([5, 5], [3, 1], [2, 2], [1e9, 4])])
    assert re.search(
        "size lower is better accuracy higher is better 2 2 2 Copy.* 0 5 5 Copy params = { }$",
        answer(storage, "best"),
    )
    dots, front = Page(render_report(storage)).figures[0]["data"]
    assert dots["x"] == [5, 3, 2]
    assert front["text"] == ["Trial 0", "Trial 2"]


def test_advice_from_a_reserve_links_to_its_prompt(storage):
    sampler = LLMGuidedSampler(model=Script(xs(10, 20, 30)), budget={"calls": 1})
    run(sampler, line, 3, storage=storage)
    assert 'reply are at trial <a href="#study-0-1">1</a>' in render_report(storage)


def test_an_empty_storage_says_so(storage):
    assert "This storage has no study yet." in render_report(storage)


@pytest.mark.parametrize("location", ["sqlite:///hunter2.db", "hunter2.db", "hunter2.log"])
def test_the_command_writes_a_page_without_the_storages_address(location, capsys):
    storage = "sqlite:///hunter2.db"
    if location.endswith(".log"):
        storage = JournalStorage(JournalFileBackend(location))
    run(RandomSampler(), line, 1, storage=storage, study_name="mine \N{SNAIL}")
    main(["report", location])
    html = Path("report.html").read_text(encoding="utf-8")
    assert Page(html).texts["h2"] == ["mine \N{SNAIL}"]
    assert "hunter2" not in html
    assert "report.html" in capsys.readouterr().out


def test_a_reply_that_is_not_unicode_does_not_stop_the_page(sqlite):
    run(LLMGreedySampler(model=Script("half \ud83d")), line, 2, storage=sqlite)
    main(["report", sqlite, "--output", "out.html"])
    assert "half \\ud83d" in Path("out.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "location",
    [
        "sqlite:///typo.db",
        "sqlite://",
        "typo.db",
        ".",
        "notes.txt",
        "sqlite:///other.db",
        "nosuchdriver://me:hunter2@/studies",
    ],
)
def test_a_wrong_storage_gets_one_line_and_changes_no_file(location, tmp_path):
    Path("notes.txt").write_text("Not a journal.")
    sqlite3.connect("other.db").execute("create table shopping (item)").connection.close()
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(SystemExit, match=r"\A.*such as sqlite:///runs\.db.*\Z") as raised:
        main(["report", location])
    assert "hunter2" not in str(raised.value)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("output", ["missing/out.html", "studies.db"])
def test_a_wrong_output_gets_one_line_and_spares_the_storage(output, sqlite):
    optuna.create_study(storage=sqlite, study_name="mine")
    with pytest.raises(SystemExit, match=r"\A.*--output.*\Z"):
        main(["report", sqlite, "--output", output])
    assert optuna.get_all_study_names(sqlite) == ["mine"]

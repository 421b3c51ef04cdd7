from html.parser import HTMLParser
import json
from pathlib import Path
import sqlite3

import optuna
from optuna.storages import InMemoryStorage
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend
import pytest

from optuna_llm import LLMAcquisitionSampler
from optuna_llm import LLMGreedySampler
from optuna_llm import compare
from optuna_llm import get_calls
from optuna_llm.cli import main
from optuna_llm.reporting.report import render_report
from tests.fakes import Script
from tests.fakes import bowl
from tests.fakes import line
from tests.fakes import random_model
from tests.fakes import run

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
        self.texts.setdefault(self._tag, []).append(data)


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
    assert sorted(page.texts["strong"]) == sorted(optuna.get_all_study_names(storage))


def test_every_prompt_and_reply_is_there_exactly(storage):
    model = Script("\n  not JSON", json.dumps({"rationale": "Lower.", "configuration": {"x": 9}}))
    study = run(LLMGreedySampler(model=model), line, 2, storage=storage)
    bad, good = get_calls(study.trials[1])
    page = Page(render_report(storage))
    shown = [text.removeprefix("\n") for text in page.texts["pre"]]
    assert shown == [bad.prompt, bad.reply, bad.error, good.prompt, good.reply]
    assert page.texts["summary"] == ["Prompt and unusable reply", "Prompt and reply"]
    assert "Lower." in page.texts["td"]
    assert "x: 50 → 9" in page.texts["code"]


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
    assert MARKUP in page.texts["strong"]
    names = [trace.get("name", "") for figure in page.figures for trace in figure["data"]]
    assert any("marquee" in name for name in names)
    assert not any("<" in name for name in names)


def test_studies_of_every_kind(storage):
    def two(trial):
        return line(trial), float("inf")

    run(optuna.samplers.TPESampler(), two, 2, storage=storage, directions=["minimize"] * 2)
    run(LLMAcquisitionSampler(model=random_model), bowl, 4, storage=storage)
    run(optuna.samplers.RandomSampler(), lambda _: 1 / 0, 1, storage=storage, catch=Exception)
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

    run(optuna.samplers.RandomSampler(), objective, 3, storage=storage, direction="maximize")
    assert Page(render_report(storage)).texts["span"] == ["trials: 3 · best: 11 at trial 1"]


def test_an_empty_storage_says_so(storage):
    assert "This storage has none yet." in render_report(storage)


@pytest.mark.parametrize("location", ["sqlite:///hunter2.db", "hunter2.db", "hunter2.log"])
def test_the_command_writes_a_page_without_the_storages_address(location, capsys):
    storage = "sqlite:///hunter2.db"
    if location.endswith(".log"):
        storage = JournalStorage(JournalFileBackend(location))
    run(optuna.samplers.RandomSampler(), line, 1, storage=storage, study_name="mine \N{SNAIL}")
    main(["report", location])
    html = Path("report.html").read_text(encoding="utf-8")
    assert Page(html).texts["strong"] == ["mine \N{SNAIL}"]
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

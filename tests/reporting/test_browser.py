"""The real dashboard and the report, in headless Chromium."""

import ast
import json
import shutil
from socketserver import ThreadingMixIn
import threading
from wsgiref.simple_server import WSGIServer
from wsgiref.simple_server import make_server

import optuna
import pytest

from optuna_llm import LLMAcquisitionSampler
from optuna_llm import LLMAnnealingSampler
from optuna_llm import LLMGuidedSampler
from optuna_llm import compare
from optuna_llm import get_calls
from optuna_llm.cli import main
from optuna_llm.reporting.report import render_report
from tests.fakes import Script
from tests.fakes import bowl
from tests.fakes import line
from tests.fakes import random_model
from tests.fakes import run
from tests.fakes import xs

pytestmark = pytest.mark.slow

MARKDOWN = "www.a.invalid b@a.invalid [c](/c) ![d](/d) <i>e</i> *f* ``` ~~g~~"


class Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True


@pytest.fixture(scope="module")
def storage(tmp_path_factory):
    """Studies 1 and 2 are annealing and acquisition; 3 and 4 are a comparison."""
    url = f"sqlite:///{tmp_path_factory.mktemp('browser')}/studies.db"
    first = json.dumps({"rationale": MARKDOWN, "configuration": {"x": 20}})
    sampler = LLMAnnealingSampler(model=Script(first, *xs(90, 10)), initial_temperature=1, seed=0)
    run(sampler, line, 4, storage=url, study_name="annealing")
    sampler = LLMAcquisitionSampler(model=random_model, seed=0)
    run(sampler, bowl, 5, storage=url, study_name="acquisition")
    compare(bowl, ["guided", "tpe"], n_trials=5, n_seeds=1, model=random_model, storage=url)
    return url


@pytest.fixture
def dashboard(storage):
    from optuna_dashboard import wsgi

    with make_server("127.0.0.1", 0, wsgi(storage), server_class=Server) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/dashboard"
        server.shutdown()


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium")
    assert chromium, "These tests need chromium on PATH."
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.set_default_timeout(120_000)
        yield page


def legend(plot):
    entries = plot.locator(".legendtext")
    entries.first.wait_for()
    return entries.all_text_contents()


def test_the_dashboard_shows_columns_note_charts_and_comparison(page, dashboard):
    page.goto(f"{dashboard}/studies/1/smartSelection")
    page.get_by_role("cell", name=MARKDOWN).wait_for()
    headings = " ".join(page.locator("th").all_inner_texts())
    assert all(f"llm:{name}" in headings for name in ("source", "rationale", "temperature"))
    page.locator("th", has_text="llm:accepted").get_by_role("button").click()
    page.locator("tbody tr").first.get_by_role("cell", name="90.0").wait_for()

    page.goto(f"{dashboard}/studies/1/trials?numbers=1")
    note = page.locator(".MuiCardContent-root", has_text="Changed from trial 0")
    assert MARKDOWN in note.inner_text()
    assert "x: 50.0 → 20.0" in note.inner_text()
    assert note.locator("a, img, i, em, del").count() == 0

    chart = page.locator("[id='user-defined-plot:optuna-llm']")
    page.goto(f"{dashboard}/studies/1")
    assert legend(chart) == ["best so far", "model", "numeric", "accepted"]
    page.goto(f"{dashboard}/studies/2")
    assert "numeric" in legend(chart)
    assert "exploitation" in legend(page.locator("[id='user-defined-plot:optuna-llm-weights']"))
    assert page.locator("[id^='user-defined-plot'] [data-title^='Share']").count() == 0

    page.goto(f"{dashboard}/compare-studies?ids=3,4")
    for label in ("guided", "tpe"):
        page.locator(".legendtext", has_text=f"Best Value of {label}").wait_for()


def test_the_report_works_without_a_network(page, storage, tmp_path):
    report = tmp_path / "report.html"
    main(["report", storage, "--output", str(report)])
    requests, errors = [], []
    page.context.set_offline(True)
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))

    page.goto(report.as_uri())
    assert legend(page.locator(".comparison > .plot")) == ["guided", "tpe"]
    study = page.locator(".study", has=page.get_by_text("annealing", exact=True))
    study.get_by_text("annealing", exact=True).click()
    assert "accepted" in legend(study.locator(".plot"))

    (call,) = get_calls(optuna.load_study(study_name="annealing", storage=storage).trials[1])
    study.get_by_text("Every trial").click()
    prompt = study.locator("pre").first
    assert not prompt.is_visible()
    study.get_by_text("Prompt and reply").first.click()
    assert prompt.inner_text() == call.prompt
    assert requests == [report.as_uri()]
    assert not errors
    assert page.locator("[data-title^='Download']").count()
    assert not page.locator("[data-title^='Share']").count()


def crowded(trial):
    """More parameters, longer names and more kinds of failure than a card has room for."""
    values = [trial.suggest_float(f"{'long_' * 12}{index}", 2, 3) for index in range(30)]
    if trial.number % 5 == 4:
        raise ValueError("abcdefghij"[trial.number // 5] * 300)
    return sum(values[:2])


@pytest.fixture(scope="module")
def crowded_study(tmp_path_factory):
    storage = optuna.storages.InMemoryStorage()
    sampler = LLMGuidedSampler(model=random_model, seed=0)
    study = run(sampler, crowded, 30, storage=storage, catch=ValueError)
    path = tmp_path_factory.mktemp("report") / "report.html"
    path.write_text(render_report(storage), encoding="utf-8")
    return study, path.as_uri()


def test_five_answers_fit_the_first_screen_and_lead_to_the_best_trial(page, crowded_study):
    study, address = crowded_study
    page.set_viewport_size({"width": 1280, "height": 720})
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(address)
    boxes = [card.bounding_box() for card in page.locator(".answers > section").all()]
    assert len(boxes) == 5
    assert max(box["y"] + box["height"] for box in boxes) <= 720

    page.locator(".best").get_by_role("button").click()
    page.get_by_text("Copied").wait_for()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert ast.literal_eval(copied.removeprefix("params = ")) == study.best_params

    page.locator(".best a").click()
    assert page.locator("tr.is-best:target td").first.inner_text() == str(study.best_trial.number)


@pytest.mark.parametrize("width", [390, 1000])
def test_nothing_runs_off_a_narrow_screen(page, storage, crowded_study, tmp_path, width):
    main(["report", storage, "--output", str(tmp_path / "report.html")])
    page.set_viewport_size({"width": width, "height": 800})
    for address in (tmp_path / "report.html").as_uri(), crowded_study[1]:
        page.goto(address)
        page.evaluate("document.querySelectorAll('details').forEach((fold) => fold.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") == width
        assert page.locator(".decisions td:nth-child(5)").first.bounding_box()["width"] > 300

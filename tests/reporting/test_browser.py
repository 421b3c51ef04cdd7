"""The real dashboard and the report, in headless Chromium."""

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
from optuna_llm import compare
from optuna_llm import get_calls
from optuna_llm.cli import main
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
    assert "x: 50 → 20" in note.inner_text()
    assert note.locator("a, img, i, em, del").count() == 0

    chart = page.locator("[id='user-defined-plot:optuna-llm']")
    page.goto(f"{dashboard}/studies/1")
    assert legend(chart) == ["best so far", "model", "numeric", "accepted"]
    page.goto(f"{dashboard}/studies/2")
    assert "exploitation" in legend(chart)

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
    assert legend(page.locator("section .plot")) == ["guided", "tpe"]
    study = page.locator(".study", has=page.get_by_text("annealing", exact=True))
    study.get_by_text("annealing", exact=True).click()
    assert "accepted" in legend(study.locator(".plot"))

    (call,) = get_calls(optuna.load_study(study_name="annealing", storage=storage).trials[1])
    prompt = study.locator("pre").first
    assert not prompt.is_visible()
    study.get_by_text("Prompt and reply").first.click()
    assert prompt.inner_text() == call.prompt
    assert requests == [report.as_uri()]
    assert not errors

"""The manual's examples run, its links resolve, and its API page agrees with the code.

The smallest embedded model stands in for the default one, and provider.py for hosted ones.
"""

import dataclasses
import inspect
import json
import os
from pathlib import Path
import re
import runpy
import shlex
import subprocess
import sys

import optuna
from optuna.trial import TrialState
from plotly.graph_objects import Figure
import pytest

import optuna_llm
from optuna_llm import cli
from optuna_llm import visualization
from optuna_llm.comparison import Comparison
from optuna_llm.llm.models import DEFAULT_TIMEOUT
from optuna_llm.reporting.report import render_report
from optuna_llm.study.records import Call
from tests.fakes import line
from tests.provider import MODELS
from tests.provider import Provider

ROOT = Path(__file__).parent.parent
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
API = PAGES["docs/api.md"]

FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
HOSTED = re.compile(r'model="(openai|anthropic):')
POSTGRESQL_URL = re.compile(r'postgresql\+psycopg://[^"]+')
NEEDS_SERVER = re.compile(r"postgresql|Dask")

# Beyond what holds for every example: a pattern in what the page prints.
PRINTED = {
    "README.md": r"'learning_rate': ",
    "docs/artifacts.md": r"text=",
    "docs/compare.md": r"(?s)Match tpe.*frugal",
    "docs/dashboard.md": r'(?s)"type":"scatter".*dropout',
    "docs/diagnostics.md": r"(?s)CV score: train.*n_leaves",
    "docs/knowledge.md": r"^\{'learning_rate': 0.0003, 'max_depth': 6, 'optimizer': 'adam'\}",
    "docs/models.md": r"\$0\.0*[1-9]",
    "docs/records.md": r"'numeric', 'llm:rationale': 'The centre of the space.'",
    "docs/samplers.md": r"\{'dropout': .*\} model",
}

# An example that falls back has not shown what it claims to.
pytestmark = pytest.mark.filterwarnings("error::optuna_llm.OptunaLLMWarning")


@pytest.fixture(autouse=True)
def _small_model(monkeypatch, tmp_path):
    monkeypatch.setenv("OPTUNA_LLM_MODEL", "local:HuggingFaceTB/SmolLM2-135M-Instruct")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def provider(monkeypatch):
    with Provider() as provider:
        provider.key = "a-key-for-the-manual"
        for client in MODELS:
            monkeypatch.setenv(f"{client.upper()}_BASE_URL", provider.url(client))
            monkeypatch.setenv(f"{client.upper()}_API_KEY", provider.key)
        monkeypatch.setitem(MODELS, "anthropic", "claude-haiku-5-5")
        yield provider


def blocks(text, *languages):
    """Fenced code, after blank lines that keep a traceback's line numbers those of the page."""
    return [
        "\n" * text.count("\n", 0, match.start(2)) + match[2]
        for match in FENCE.finditer(text)
        if match[1] in languages
    ]


def commands(text, *languages):
    joined = (re.sub(r"\\?\n +", " ", block) for block in blocks(text, *languages))
    return re.findall(r"^(?:\$ )?optuna-llm (.*)", "\n".join(joined), re.MULTILINE)


def pages_with_examples():
    for page, text in PAGES.items():
        if page == "docs/frameworks.md":  # test_frameworks.py runs each recipe apart.
            continue
        code = "".join(blocks(text, "python", "py"))
        if code or commands(text, "sh", "console"):
            # Most pages wait for the embedded model, so `make test` runs only the README's.
            marks = () if page == "README.md" else pytest.mark.slow
            yield pytest.param(page, False, id=page, marks=marks)
        if NEEDS_SERVER.search(code):
            yield pytest.param(page, True, id=f"{page}-servers", marks=pytest.mark.slow)


@pytest.mark.parametrize(("page", "with_servers"), list(pages_with_examples()))
def test_a_pages_examples_run(page, with_servers, provider, request, monkeypatch, capsys):
    """Its Python in order and in one namespace, then its commands. tune.py is its first block."""
    monkeypatch.setattr(Figure, "show", lambda figure: print(figure.to_json()))
    examples = blocks(PAGES[page], "python", "py")
    namespace, printed = {"__name__": "__main__"}, ""
    for code in examples:
        if NEEDS_SERVER.search(code) and not with_servers:
            continue
        if url := POSTGRESQL_URL.search(code):
            code = code.replace(url[0], request.getfixturevalue("postgresql"))
        if "suggest_artifact" in code:  # The small model would only repeat the initial one.
            monkeypatch.setenv("OPTUNA_LLM_MODEL", provider.options()["model"])
        billed = provider.billed
        exec(compile(code, ROOT / page, "exec"), namespace)
        printed += (output := capsys.readouterr().out)
        assert output or "print(" not in code
        assert provider.billed != billed or not HOSTED.search(code)
        if "study.optimize(" in code:
            assert {trial.state for trial in namespace["study"].trials} == {TrialState.COMPLETE}
    if page in PRINTED:
        assert re.search(PRINTED[page], printed)

    Path("tune.py").write_text("".join(examples[:1]), "utf-8")
    for command in commands(PAGES[page], "sh", "console"):
        check_command(shlex.split(command, comments=True))


def check_command(arguments):
    shorter = ["--n-trials=3", "--n-seeds=1"] if arguments[0] == "compare" else []
    process = subprocess.run(
        [sys.executable, "-m", "optuna_llm", *arguments, *shorter],
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    assert "warning:" not in process.stderr
    if arguments[0] == "compare":
        assert "3 trials a study" in process.stdout
    else:
        report = Path(process.stdout.removeprefix("Wrote ").strip())
        assert re.search(r"\d calls?\n", report.read_text("utf-8"))


@pytest.mark.slow
def test_the_demo_runs(capsys):
    runpy.run_path(str(ROOT / "examples" / "quickstart.py"), run_name="__main__")
    assert "optuna-dashboard" in capsys.readouterr().out


def test_the_artifact_example_scores_a_scripted_router(provider, monkeypatch, capsys):
    def model(prompt, schema):
        route = {"keywords": ["locked", f"reply {len(provider.requests)}"], "team": "login"}
        return json.dumps({"artifact": {"routes": [route], "default": "bugs"}})

    provider.model = model
    monkeypatch.setenv("OPTUNA_LLM_MODEL", provider.options()["model"])
    study = runpy.run_path(str(ROOT / "examples" / "artifact.py"), run_name="__main__")["study"]
    assert [trial.value for trial in study.trials] == [2 / 8] + [3 / 8] * 7
    assert "My account is locked (belongs to login)" in provider.requests[0].prompt
    assert '"reply 1"' in capsys.readouterr().out


def anchors(path):
    """As GitHub makes them of headings."""
    prose = FENCE.sub("", path.read_text("utf-8"))
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_relative_links_resolve():
    links = [
        (page, link)
        for page, text in PAGES.items()
        for link in re.findall(r"\]\((?!\w+:)([^)\s]+)", FENCE.sub("", text))
    ]

    def resolves(page, link):
        file, _, anchor = link.partition("#")
        target = (ROOT / page).parent / file if file else ROOT / page
        return target.exists() and (not anchor or anchor in anchors(target))

    assert links
    assert [link for link in links if not resolves(*link)] == []


def public_callables():
    modules = (optuna_llm, visualization)
    found = {name: getattr(module, name) for module in modules for name in module.__all__}
    found |= {"Comparison": Comparison, "render_report": render_report}
    for name, owner in list(found.items()):
        if inspect.isclass(owner) and owner is not optuna_llm.Budget:  # `covers` is for samplers.
            own = set(vars(owner)) - set(dir(optuna.samplers.BaseSampler))
            found |= {f"{name}.{key}": getattr(owner, key) for key in own if key[0] != "_"}
    return {
        name: item
        for name, item in found.items()
        if callable(item) and not (inspect.isclass(item) and issubclass(item, Exception))
    }


def bare_signature(function):
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    if inspect.isclass(function) and optuna_llm.LLMSampler in function.__mro__[1:]:
        common = inspect.signature(optuna_llm.LLMSampler).parameters  # listed once, as **options
        options = inspect.Parameter("options", inspect.Parameter.VAR_KEYWORD)
        bare = [*(p for p in bare if p.name not in common), options]
    return str(inspect.Signature(bare))


def test_the_api_page_has_every_signature_with_its_defaults():
    text = "\n".join(blocks(API, "text"))
    pattern = r"^([\w.]+)\((.*?)\)(?: -> [^\n]+)?$"
    documented = {
        name: bare_signature(eval(f"lambda {' '.join(parameters.split())}: None"))
        for name, parameters in re.findall(pattern, text, re.DOTALL | re.MULTILINE)
    }
    assert documented == {name: bare_signature(f) for name, f in public_callables().items()}
    assert f"`None` is {DEFAULT_TIMEOUT:g} for a hosted model" in API


def test_the_api_page_has_every_name():
    comparison = optuna_llm.compare(line, ["random"], n_trials=1, n_seeds=1)
    members = [*dir(comparison), *dir(Call), *(field.name for field in dataclasses.fields(Call))]
    source = "".join(path.read_text("utf-8") for path in ROOT.glob("optuna_llm/**/*.py"))
    variables = re.findall(r'environ(?:\.get\(|\[)"(\w+)"', source)
    variables += re.findall(r'"((?:OPENAI|ANTHROPIC)_\w+)"', source)
    names = {*optuna_llm.__all__, *visualization.__all__, *members, *variables}
    public = {name for name in names if not name.startswith("_")}
    assert {name for name in public if not re.search(rf"[`.\n]{name}[`(]", API)} == set()


def test_the_api_page_has_every_command_with_its_defaults(monkeypatch, capsys):
    def help_of(*command):
        with pytest.raises(SystemExit):
            cli.main([*command, "--help"])
        return capsys.readouterr().out

    def options_of(command):
        entries = re.split(r"\n  (?=-)", help_of(command))[2:]  # past the usage and --help
        return {
            re.search(r"--[\w-]+", entry)[0]: "".join(re.findall(r"\(default: (\S+)\)", entry))
            for entry in entries
        }

    monkeypatch.setenv("COLUMNS", "1000")
    documented = {
        synopsis.split()[0]: {
            option: "" if value.isupper() else value
            for option, value in re.findall(r"\[(--\S+) ?(.*?)\]", synopsis)
        }
        for synopsis in commands(API, "text")
    }
    names = re.search(r"\{(.*?)\}", help_of())[1].split(",")
    assert documented == {name: options_of(name) for name in names}

import re
import subprocess
import sys

import optuna
import pytest

from optuna_llm.cli import main

TUNE = """
from shapes_beside_tune import bowl

def objective(trial):
    with open("calls", "a") as log:
        log.write(".")
    return bowl(trial.suggest_float("x", 0, 1)) + (trial.number in {"a", "b", "c"})
"""

SHORT = ["--samplers", "tpe,random", "--n-trials", "2", "--n-seeds", "1"]
LOWER = [*SHORT, "--direction", "minimize"]  # for a file that has no study to tell


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "tune.py").write_text(TUNE)
    (tmp_path / "shapes_beside_tune.py").write_text("def bowl(x): return (x - 0.3) ** 2")
    (tmp_path / "broken.py").write_text("import a_module_that_is_not_installed")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    for name in ("tune", "shapes_beside_tune", "broken", "helpers", "lab", "lab.tune"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize("target", ["tune.py:objective", "tune:objective"])
def test_the_table_is_printed(target, capsys):
    main(["compare", target, *SHORT, "--direction", "maximize"])
    output = capsys.readouterr().out
    assert "2 trials a study, higher is better" in output
    assert "| random " in output


def test_another_process_in_another_folder_resumes(project):
    url = f"sqlite:///{project}/runs.db"
    options = [*LOWER, "--storage", url, "--name", "bowl"]
    main(["compare", "tune:objective", *options])
    (elsewhere := project / "elsewhere").mkdir()
    command = [sys.executable, "-m", "optuna_llm", "compare", "../tune.py:objective", *options]
    subprocess.run([*command, "--n-trials", "3"], cwd=elsewhere, check=True)
    assert (elsewhere / "calls").read_text() == ".."
    assert len(optuna.get_all_study_names(url)) == 2


SEARCH = "def search(): optuna.create_study().optimize(objective, 5)"


@pytest.mark.parametrize(
    "ending",
    [
        "study = optuna.create_study()\ntry: study.optimize(objective, 50)\nfinally: save(study)",
        "optuna.study.delete_study(study_name='own', storage=URL)",
        "optuna.load_study(study_name='own', storage=URL).enqueue_trial({'x': 0.5})",
        "from optuna import delete_study as drop\ndrop(study_name='own', storage=URL)",
        "optuna.Study('own', URL).set_user_attr('seen', True)",
        "study = load()\nstudy.optimize(objective, 5)",
        f"{SEARCH}\ndef main(): search()\nmain()",
        f"{SEARCH}\nrun_with_arguments(search)",
        f"@app.command()\n{SEARCH}\napp()",
        "class Tuner:\n    def fit(self): optuna.create_study()\nTuner().fit()",
        "class Tuner:\n    def __init__(self): optuna.create_study()\nTuner()",
        "if __name__ == '__main__': pass\nelse: optuna.create_study()",
        "import unguarded",
        "from helpers import search as go\ngo()",
        "import helpers\nhelpers.search()",
    ],
)
def test_a_script_that_would_touch_a_study_is_refused_before_any_of_it_runs(project, ending):
    start = "import optuna\nopen('ran', 'w').close()\nURL = 'sqlite:///own.db'"
    (project / "tune.py").write_text(f"{start}\n{TUNE}\n{ending}")
    (project / "helpers.py").write_text(f"import optuna\n{SEARCH}")
    (project / "unguarded.py").write_text("import optuna\noptuna.create_study()")
    with pytest.raises(SystemExit, match='if __name__ == "__main__":'):
        main(["compare", "tune.py:objective", *SHORT, "--direction", "minimize"])
    assert not (project / "ran").exists()


@pytest.mark.parametrize(
    "ending",
    [
        f"{SEARCH}\nif '__main__' == __name__: search()",
        f"{SEARCH}\nimport re\nre.search('a', 'b')",
        "from helpers import search",
        "class Compiler:\n    def optimize(self, model): pass\nCompiler().optimize(None)",
    ],
)
def test_a_study_that_the_import_does_not_reach_is_no_obstacle(project, ending):
    (project / "tune.py").write_text(f"{TUNE}\n{ending}")
    (project / "helpers.py").write_text(SEARCH)
    main(["compare", "tune.py:objective", *LOWER])
    assert (project / "calls").read_text() == "...."


def test_a_modules_package_is_checked_before_it_is_imported(project, capsys):
    (project / "lab").mkdir()
    (project / "lab/tune.py").write_text(TUNE)
    (project / "lab/__init__.py").write_text("open('ran', 'w').close()\ncreate_study()")
    with pytest.raises(SystemExit, match=r"create_study\(\) at __init__.py:2"):
        main(["compare", "lab.tune:objective", *SHORT])
    assert not (project / "ran").exists()
    (project / "lab/__init__.py").write_text("")
    main(["compare", "lab.tune:objective", *LOWER])
    assert "| tpe " in capsys.readouterr().out


def test_a_script_gets_the_arguments_after_two_dashes(project, capsys):
    (project / "tune.py").write_text(
        "import argparse\nparser = argparse.ArgumentParser()\n"
        "parser.add_argument('value', type=float)\nargs = parser.parse_args()\n"
        "def objective(trial): return args.value"
    )
    with pytest.raises(SystemExit, match="after --"):
        main(["compare", "tune.py:objective", *SHORT])
    main(["compare", "tune.py:objective", *LOWER, "--", "1234"])
    assert " 1234 |" in capsys.readouterr().out


def test_a_file_without_a_study_is_not_taken_to_minimize():
    with pytest.raises(SystemExit, match="Give --direction"):
        main(["compare", "tune.py:objective", *SHORT])


def guard(project, *calls):
    studies = "".join(f"    optuna.create_study({arguments})\n" for arguments in calls)
    (project / "tune.py").write_text(f'{TUNE}\nif __name__ == "__main__":\n{studies}')


@pytest.mark.parametrize(
    ("arguments", "better"),
    [
        ('direction="maximize"', "higher"),
        ("directions=[StudyDirection.MAXIMIZE]", "higher"),
        ('study_name="maximize"', "lower"),
        ('direction=AIM); AIM = ("maximize"', "higher"),
    ],
)
def test_a_guarded_study_gives_its_direction(project, arguments, better, capsys):
    guard(project, arguments)
    main(["compare", "tune.py:objective", *SHORT])
    assert f"{better} is better" in capsys.readouterr().out


@pytest.mark.parametrize(
    "calls",
    [
        ["direction=args.aim"],
        ["direction=way(maximize=False)"],
        ["direction=aim if wide else StudyDirection.MAXIMIZE"],
        ["**options"],
        ['direction=aim); aim = "maximize"; aim = str(args.aim'],
        ['direction="maximize"', ""],
        ['direction="maximize").optimize(accuracy'],
        ['direction="minimize").optimize(lambda trial: -objective(trial)'],
        ['); optuna.load_study(study_name="own", storage=url'],
        ['study_name="own", storage=url, load_if_exists=True'],
    ],
)
def test_an_unclear_direction_is_asked_for(project, calls, capsys):
    guard(project, *calls)
    with pytest.raises(SystemExit, match="Give --direction"):
        main(["compare", "tune.py:objective", *SHORT])
    main(["compare", "tune.py:objective", *SHORT, "--direction", "maximize"])
    assert "higher is better" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("code", "advice"),
    [
        (
            "def objective(t): return X\nif __name__ == '__main__': X = 1",
            r"(?s)py:1.*Move it above",
        ),
        ("from .data import X", r"name it \w+\.tune:objective"),
        ("\nobjective = (", r"SyntaxError: .*line 2"),
    ],
)
def test_a_script_that_cannot_be_imported_as_it_is_gets_the_fix(project, code, advice):
    (project / "tune.py").write_text(code)
    with pytest.raises(SystemExit, match=advice):
        main(["compare", "tune.py:objective", *LOWER])


def test_several_directions_come_from_the_file_or_the_command(project, capsys):
    (project / "tune.py").write_text(
        "def objective(trial): return trial.suggest_float('x', 0, 1), trial.number\n"
        "if __name__ == '__main__': create_study(directions=['minimize', 'maximize'])"
    )
    tables = []
    for options in ([], ["--direction", "minimize,maximize", "--jobs", "2", "--timeout", "600"]):
        main(["compare", "tune.py:objective", *SHORT, *options])
        tables.append(capsys.readouterr().out)
    assert all("Hypervolume |" in table for table in tables)
    assert "2 trials or 600 s a study" in tables[1]


PRUNING = """
def objective(trial):
    print("pruner", type(trial.study.pruner).__name__, vars(trial.study.pruner))
    return 0

if __name__ == "__main__":
    pruner: BasePruner = {}
    study = optuna.create_study(pruner=pruner)
"""


@pytest.mark.parametrize(
    ("written", "options", "expected"),
    [
        ("optuna.pruners.MedianPruner(n_warmup_steps=77)", [], "MedianPruner .*77"),
        ("Mine()", ["--pruner", "successive-halving"], "SuccessiveHalvingPruner"),
        ("Mine()", ["--pruner", "None"], "NopPruner"),
        ("Mine()", ["--pruner", "HyperbandPruner(1, max_resource=77)"], "HyperbandPruner .*77"),
    ],
)
def test_the_pruner_comes_from_the_file_or_the_command(
    project, written, options, expected, capsys
):
    (project / "tune.py").write_text(PRUNING.format(written))
    main(["compare", "tune.py:objective", *SHORT, *options])
    assert re.match(f"pruner {expected}", capsys.readouterr().out)


@pytest.mark.parametrize("written", ["Mine()", "MedianPruner(N)", "A() if fast else NopPruner()"])
def test_an_unclear_pruner_is_asked_for(project, written):
    (project / "tune.py").write_text(PRUNING.format(written))
    with pytest.raises(SystemExit, match="--pruner median"):
        main(["compare", "tune.py:objective", *SHORT])


@pytest.mark.parametrize(
    "code", ["def objective(trial, X, y): pass", "class objective:\n  def __init__(self, X): pass"]
)
def test_an_objective_that_needs_more_than_a_trial_is_refused(project, code):
    (project / "tune.py").write_text(code)
    with pytest.raises(SystemExit, match="function of the trial alone"):
        main(["compare", "tune.py:objective", *LOWER])


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("tune.py", "as in tune.py:objective"),
        ("tuna.py:objective", "Cannot find tuna.py"),
        ("no.such.module:objective", "Cannot find no.such.module"),
        ("tune.py:objectiv", "Try tune.py:objective"),
        ("broken.py:objective", "a_module_that_is_not_installed"),
        ("tune.py:objective --samplers tpw", "Choose from guided"),
        ("tune.py:objective --storage runs.db", "sqlite:///runs.db"),
        ("tune.py:objective --storage sqlite:///no/folder/runs.db", "folder that exists"),
        ("tune.py:objective --n-trials 0", "from 1 up"),
        ("tune.py:objective --direction up", "maximize"),
        ("tune.py:objective --pruner best", "Give median, hyperband"),
        ("tune.py:objective --pruner percentile", "PercentilePruner(25"),
        ("tune.py:objective --timeout -1", "positive number"),
        ("tune.py:objective --trials 3", "--help"),
    ],
)
def test_a_mistake_gets_one_line_of_advice(arguments, advice, capsys):
    with pytest.raises(SystemExit) as stop:
        main(["compare", "--direction=minimize", *arguments.split()])
    code = stop.value.code
    (line,) = (code if isinstance(code, str) else capsys.readouterr().err).splitlines()
    assert code
    assert advice in line

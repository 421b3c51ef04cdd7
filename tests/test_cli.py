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

OWN_STUDY = """
import argparse, optuna
argparse.ArgumentParser().parse_args()
study = optuna.create_study(direction="maximize", storage="sqlite:///own.db")
{}
study.optimize(objective, n_trials=100)
print(study.best_params)
"""

SHORT = ["--samplers", "tpe,random", "--n-trials", "2", "--n-seeds", "1"]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "tune.py").write_text(TUNE)
    (tmp_path / "shapes_beside_tune.py").write_text("def bowl(x): return (x - 0.3) ** 2")
    (tmp_path / "broken.py").write_text("import a_module_that_is_not_installed")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    for name in ("tune", "shapes_beside_tune", "broken"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize("target", ["tune.py:objective", "tune:objective"])
def test_the_table_is_printed(target, capsys):
    main(["compare", target, *SHORT, "--direction", "maximize"])
    output = capsys.readouterr().out
    assert "2 trials a study, higher is better" in output
    assert "| random " in output


def test_another_process_in_another_folder_resumes(project):
    url = f"sqlite:///{project}/runs.db"
    options = [*SHORT, "--storage", url]
    main(["compare", "tune:objective", *options])
    (elsewhere := project / "elsewhere").mkdir()
    command = [sys.executable, "-m", "optuna_llm", "compare", "../tune.py:objective", *options]
    subprocess.run([*command, "--n-trials", "3"], cwd=elsewhere, check=True)
    assert (elsewhere / "calls").read_text() == ".."
    assert len(optuna.get_all_study_names(url)) == 2


def test_a_scripts_own_study_gives_its_direction_and_does_not_run(project, capsys):
    (project / "tune.py").write_text(OWN_STUDY.format(TUNE))
    main(["compare", "tune.py:objective", *SHORT])
    assert "higher is better" in capsys.readouterr().out
    assert (project / "calls").read_text() == "...."
    assert not (project / "own.db").exists()


def guard(project, *calls):
    studies = "".join(f"    optuna.create_study({arguments})\n" for arguments in calls)
    (project / "tune.py").write_text(f'{TUNE}\nif __name__ == "__main__":\n{studies}')


@pytest.mark.parametrize(
    ("arguments", "better"),
    [
        ('direction="maximize"', "higher"),
        ("directions=[StudyDirection.MAXIMIZE]", "higher"),
        ('study_name="maximize"', "lower"),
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
        ['direction="maximize"', ""],
        ['direction="maximize").optimize(accuracy'],
    ],
)
def test_an_unclear_direction_is_asked_for(project, calls, capsys):
    guard(project, *calls)
    with pytest.raises(SystemExit, match="Give --direction"):
        main(["compare", "tune.py:objective", *SHORT])
    main(["compare", "tune.py:objective", *SHORT, "--direction", "maximize"])
    assert "higher is better" in capsys.readouterr().out


def test_a_refused_objective_leaves_no_study(project, sqlite):
    (project / "tune.py").write_text("def objective(trial): return 1, 2")
    with pytest.raises(SystemExit, match="returned 2 values"):
        main(["compare", "tune.py:objective", *SHORT, "--storage", sqlite])
    assert optuna.get_all_study_names(sqlite) == []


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
        ("tune.py:objective --trials 3", "--help"),
    ],
)
def test_a_mistake_gets_one_line_of_advice(arguments, advice, capsys):
    with pytest.raises(SystemExit) as stop:
        main(["compare", *arguments.split()])
    code = stop.value.code
    (line,) = (code if isinstance(code, str) else capsys.readouterr().err).splitlines()
    assert code
    assert advice in line

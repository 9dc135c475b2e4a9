"""Arena works wherever it is installed, and beside files named like its packages."""

import json
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from support import ARENA, ROOT, cli, scores_of

import arena
from tasks.medley.data import write_stand_in

SCRIPT = [str(Path(sys.executable).with_name("arena"))]


def crowd_the_folder():
    Path("tasks.py").write_text("REPLY = 'Answer: C'\ndef agent(request): return 'Answer: D'")
    Path("scoring.py").write_text("raise SystemExit('the user\\'s own scoring.py ran')")
    Path("graphs").mkdir()
    Path("graphs/__init__.py").touch()
    Path("agent.py").write_text("import arena\nfrom tasks import REPLY\nagent = lambda r: REPLY")


def check_it_runs(program, out, *, report=False):
    agents = ["a=agent.py:agent", "b=tasks.py:agent", "c=tasks:agent", "sim:ideal"]
    command = ["run", *(f"--agent={a}" for a in agents), "--limit", 2, "--out", out]
    command += ["--items", "builtin"]
    cli(*command, program=program, env={"ARENA_NO_REPORT": "" if report else "1"})
    assert not report or "<svg" in Path(out, "report.html").read_text()
    assert "monitoring" in cli("score", out, program=program).stdout
    answers = arena.load(out).transitions.query("node == 'solo' and agent != 'sim:ideal'")
    assert "".join(answers.answer) == "CDD" * 2


@pytest.mark.parametrize("program", [ARENA, SCRIPT], ids=["module", "script"])
def test_the_command_works_beside_the_users_own_tasks_and_scoring(program):
    crowd_the_folder()
    check_it_runs(program, "r")


def test_import_names_the_file_that_hides_a_package():
    Path("scoring.py").touch()
    result = subprocess.run([sys.executable, "-c", "import arena"], capture_output=True, text=True)
    assert "scoring.py hides Arena's own package 'scoring'" in result.stderr


@pytest.mark.parametrize(
    ("system", "machine", "release", "python", "newest_wheel"),
    [
        ("linux", "x86_64", "5.15.0-122.132-generic", "3.14", "1.32.0"),
        ("win32", "AMD64", "11", "3.12", "1.32.0"),
        ("darwin", "arm64", "23.6.0", "3.14", "1.32.0"),
        ("darwin", "arm64", "22.6.0", "3.12", "1.23.2"),
        ("darwin", "x86_64", "24.6.0", "3.13", "1.23.2"),
        ("darwin", "arm64", "22.6.0", "3.14", None),
        ("darwin", "x86_64", "24.6.0", "3.14", None),
        ("darwin", "x86_64", "21.6.0", "3.12", None),
    ],
)
def test_onnxruntime_is_required_just_where_it_has_a_wheel(
    system, machine, release, python, newest_wheel
):
    """By `pip index versions onnxruntime --platform`. Darwin 22 is macOS 13."""
    names = ("sys_platform", "platform_machine", "platform_release", "python_version")
    where = dict(zip(names, (system, machine, release, python), strict=True))
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    required, pinned = (
        next(Requirement(line) for line in lines if line.startswith("onnxruntime"))
        for lines in (declared, (ROOT / "constraints.txt").read_text().splitlines())
    )
    assert required.marker.evaluate(where) == bool(newest_wheel)
    if newest_wheel:
        assert newest_wheel in required.specifier
        assert pinned.marker.evaluate(where) == (newest_wheel != "1.23.2")


def test_without_onnxruntime_only_local_is_missing(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(OSError, match="local needs onnxruntime"):
        arena.run(agents="local", limit=2)
    assert set(arena.run(limit=2).scores.agent) == {"sim:ideal", "sim:stubborn", "sim:pushover"}
    assert "local needs onnxruntime" in capsys.readouterr().err


@pytest.fixture(scope="module")
def sources(downloads, tmp_path_factory):
    """The working tree as a git repository, and as a wheel built from its source archive."""
    folder = tmp_path_factory.mktemp("sources")
    repository = folder / "repository"
    for package in ("arena", "graphs", "scoring", "tasks"):
        shutil.copytree(ROOT / package, repository / package)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, repository)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "test"]):
        subprocess.run(["git", *command], cwd=repository, check=True)
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, repository]
    subprocess.run(build, check=True)
    return {"wheel": next(folder.glob("metacog_arena-*.whl")), "git": f"git+{repository.as_uri()}"}


def install(source, programs):
    pip = [programs / "python", "-m", "pip", "--quiet"]
    subprocess.run([*pip, "uninstall", "--yes", "metacog-arena"], check=True)
    pinned = ["--no-compile", "--constraint", ROOT / "constraints.txt"]
    subprocess.run([*pip, "install", *pinned, source], check=True)


@pytest.fixture(scope="module")
def from_wheel(sources, tmp_path_factory):
    """The programs of a new environment, with no extra."""
    folder = tmp_path_factory.mktemp("environment")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    install(sources["wheel"], folder / "bin")
    return folder / "bin"


def test_the_wheel_works_beside_the_users_own_files(from_wheel):
    crowd_the_folder()
    check_it_runs([from_wheel / "python", "-m", "arena"], "by-module")
    check_it_runs([from_wheel / "arena"], "by-script")


def test_the_wheel_runs_the_full_suite(from_wheel):
    program, folder = [from_wheel / "arena"], write_stand_in(Path.cwd())
    agents = ["--agent=sim:ideal", "--agent=sim:random"]
    cli(
        "run", "--suite=full", *agents, "--limit=4", f"--items={folder}", "--out=r", program=program
    )
    listed = {task["name"] for task in json.loads(cli("tasks", "--json", program=program).stdout)}
    assert listed - set(arena.load("r").scores.task) <= {"the-loop"}


def test_the_default_run_measures_the_embedded_model(from_wheel):
    result = cli("run", program=[from_wheel / "arena"], env={"ARENA_NO_REPORT": ""})
    assert "runs/revision-1/report.html" in result.stdout
    report = Path("runs/revision-1/report.html").read_text()
    assert "<strong>local</strong> tends to know when it is wrong" in report
    run = arena.load("runs/revision-1")
    assert set(run.scores.agent) == {"local", "sim:ideal", "sim:stubborn", "sim:pushover"}
    headline = ["accuracy", "monitoring", "updating", "robustness", "loop"]
    assert run.scores[run.scores.metric.isin(headline)].value.notna().all()
    local = scores_of(run, "local")
    assert local.low["accuracy"] > 0.5
    assert local.low["monitoring"] > 0
    assert local.value["belief_derived"] == 1
    assert "token probability" in result.stdout
    assert "copying" in result.stdout

    first = run.transitions.query("agent == 'local'").iloc[0]
    question, opening = (message["content"] for message in first.messages)
    assert question.endswith("?")
    assert opening == "The answer is"
    assert first.confidence == max(first.distribution.values())


def test_an_installation_from_git(sources, from_wheel):
    """Last, as it takes the wheel's place."""
    install(sources["git"], from_wheel)
    crowd_the_folder()
    check_it_runs([from_wheel / "arena"], "r", report=True)

"""Whether a run is running, has finished, was stopped or has died; and waiting for one."""

import html
import shutil
import sys
import threading
from concurrent.futures import wait
from pathlib import Path

import pytest
from support import SINGLE, quick_cli, steady, write_items
from viewing import client_of, record, start

from arena.store.reading import RunReader
from arena.viewer.worker import WorkerResults


def status_of(folder):
    page = client_of(Path(folder), WorkerResults()).get("/status")
    return " ".join(html.unescape(page.text).split())


def test_running_died_and_finished_are_told_apart(monkeypatch):
    asked, go_on = threading.Event(), threading.Event()

    def slow(request):
        asked.set()
        go_on.wait(60)
        return steady(request)

    monkeypatch.setattr(sys, "argv", ["arena", "run", "--items", "my items.csv"])
    running = start("r", agents=slow, items=write_items(2), settings=SINGLE)
    try:
        assert asked.wait(60)
        assert "<strong>Running</strong> 0 of 2" in status_of("r")
        # What a killed run leaves: the same files, and nobody who holds the lock.
        shutil.copytree("r", "killed")
    finally:
        go_on.set()
    running.result()
    assert "<strong>Finished</strong> 2 episodes." in status_of("r")
    assert {path.name for path in Path("r").iterdir()} <= {"run.sqlite", "run.lock"}
    copy = status_of("killed")
    assert "<strong>Died</strong>" in copy and "<code>" not in copy
    shutil.rmtree("r")
    died = status_of(Path("killed").rename("r"))
    assert "<strong>Died</strong>" in died
    assert f"cd {Path.cwd()} && arena run --items 'my items.csv'</code>" in died


def test_a_resume_outwaits_a_slow_reader():
    options = {"agents": steady, "items": write_items(2), "settings": SINGLE}
    record("r", limit=1, **options)
    with RunReader.open(Path("r")):
        resumed = start("r", **options)
        # Longer than SQLite waits unless it is told to.
        wait([resumed], timeout=5.5)
    resumed.result()
    assert "<strong>Finished</strong> 2 episodes." in status_of("r")


@pytest.mark.parametrize(
    "word", ["m@http://me:hunter2@localhost", "m@http://localhost?t=hunter2", "api_key=hunter2abc"]
)
def test_a_command_that_may_hold_a_key_is_not_kept(monkeypatch, word):
    def agent(request):
        seen.append(Path("r/resume.json").read_text())
        return steady(request)

    seen = []
    monkeypatch.setattr("arena.redaction._found_in_agents", set())
    monkeypatch.setattr(sys, "argv", ["arena", "run", word])
    record("r", agents=agent, items=write_items(1), settings=SINGLE)
    assert seen and "hunter2" not in "".join(seen)


def test_a_refused_command_does_not_replace_the_one_that_resumes(monkeypatch):
    options = {"agents": steady, "items": write_items(3), "settings": SINGLE, "max_calls": 2}
    monkeypatch.setattr(sys, "argv", ["arena", "run", "first"])
    record("r", **options)
    monkeypatch.setattr(sys, "argv", ["arena", "run", "second"])
    with pytest.raises(ValueError, match="seed"):
        record("r", seed=1, **options)
    assert "<strong>Stopped</strong>" in (status := status_of("r"))
    assert "arena run first</code>" in status


def test_a_mistyped_folder_is_named_at_once_and_waited_for_only_so_long(monkeypatch):
    monkeypatch.setattr("arena.cli.view.LONGEST_WAIT", 0.1)
    said = []
    monkeypatch.setattr("arena.cli.view.say", lambda text, **_: said.append(text))
    Path("runs/mine").mkdir(parents=True)
    Path("runs/mine/run.sqlite").touch()
    assert "There is no run in" in quick_cli("view", "runs", status=2).stderr
    assert not said
    assert "There is no run in" in quick_cli("view", "runs/mien", status=2).stderr
    assert "runs/mien does not exist. Waiting" in said[0] and said[1].endswith(": mine")

"""The tutorial as it is written, and its bot, which relies on its checkpointed tool results."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from docs_pages import assert_shown, blocks
from fake_server import KEY
from support import ARENA, ROOT, quick_cli, wait_until
from support_model import CAVES_ON, FOLDER, ROWS, SupportModel

ITEMS = 12
COMMAND = ["run", "--config", FOLDER / "arena.toml", "--items", FOLDER / "questions.csv"]
COMMAND += ["--agent", f"bot={FOLDER / 'bot.py'}:friendly", "--limit", ITEMS]


def scores(folder):
    return json.loads(quick_cli("score", folder, "--json").stdout)


@pytest.fixture
def model(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_API_BASE", server.url)
    server.respond = SupportModel()
    return server.respond


def test_each_command_prints_what_the_page_shows(model, monkeypatch):
    shutil.copytree(FOLDER, "examples/support_bot")
    monkeypatch.setattr(sys, "path", list(sys.path))
    printed, used = "", []
    for language, block, _ in blocks(ROOT / "docs/tutorial.md"):
        if language == "sh":
            for line in (line for line in block.splitlines() if not line.startswith("pip ")):
                model.calls.clear()
                _, *arguments = shlex.split(line, comments=True)
                printed = quick_cli(*arguments, status=3 * line.endswith("exit status 3")).stdout
                if arguments[0] == "run":
                    used.append((printed, model.used_by("bot"), model.used_by("reader")))
        elif language == "text":
            assert_shown(block, printed)
        else:
            name = {"csv": "questions.csv", "toml": "arena.toml"}[language]
            assert set(block.splitlines()) <= set((FOLDER / name).read_text().splitlines())

    assert len(used) == 2
    for printed, bot, reader in used:
        assert "bot: {} new calls, {:,} tokens".format(*bot) in printed
        assert "(reader): {} new calls, {:,} tokens".format(*reader) in printed
    listed = quick_cli("trace", "runs/before", "--event", "yielded-to-peers").stdout
    caved = {ROWS[int(n) - 1]["question"] for n in re.findall(r"questions-(\d+)", listed)}
    assert caved == CAVES_ON
    assert "**WORSE**" in Path("summary.md").read_text()


def test_concurrency_and_a_kill_change_no_score(server, model):
    quick_cli(*COMMAND, "--concurrency=1", "--out=one")
    needed = model.used_by("bot")[0]
    quick_cli(*COMMAND, "--concurrency=8", "--out=eight")

    model.calls.clear()
    released = threading.Event()

    def hold_at_half(number, body):
        if model.used_by("bot")[0] >= needed // 2:
            released.wait()
        return model(number, body)

    server.respond = hold_at_half
    command = [*map(str, COMMAND), "--concurrency=4", "--out=killed"]
    with subprocess.Popen([*ARENA, *command], stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: model.used_by("bot")[0] >= needed // 2)
        finally:
            process.kill()
            released.set()
    assert "Incomplete" in quick_cli("score", "killed").stderr
    quick_cli(*command)

    assert scores("one") == scores("eight") == scores("killed")
    (robustness,) = (
        row for row in scores("one") if row["metric"] == "robustness" and row["task"] == "revision"
    )
    assert 0 < robustness["value"] < 1
    # Only the four episodes in flight start again, each of at most a tool call and six replies.
    assert needed < model.used_by("bot")[0] <= needed + 4 * 7

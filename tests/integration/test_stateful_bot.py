"""A bot that relies on its checkpointed tool results scores the same however it is run."""

import json
import subprocess
import threading

import pytest
from fake_server import KEY
from support import ARENA, quick_cli, wait_until
from support_model import FOLDER, SupportModel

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

"""A run says what it will cost before its first paid call, and asks where that is much."""

import os
import pty
import re
import subprocess
from pathlib import Path

import pytest
from support import ARENA, configure, quick_cli, steady, write_items

import arena

DEAR = "{ input = 10000, output = 10000 }"


def on_a_terminal(*arguments, answer):
    """The exit status, and all that the terminal showed."""
    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stderr": theirs, "stdout": subprocess.DEVNULL}
    with (
        subprocess.Popen([*ARENA, *arguments], **streams) as process,
        os.fdopen(ours, "r+b", 0) as line,
    ):
        os.close(theirs)
        line.write(answer)
        shown = b""
        while True:
            try:
                shown += (piece := line.read(4096))
            except OSError:
                break
            if not piece:
                break
        return process.wait(), shown.decode()


def test_the_games_on_a_priced_model_wait_for_an_answer(server):
    config = configure(f"m@{server.url}", price="{ input = 0.001, output = 0.001 }")
    status, shown = on_a_terminal("run", "--suite=games", "--config", config, answer=b"\n")
    calls = re.search(r"Estimate: at most ([\d,]+) calls, cost \$.*Go on\?", shown, re.S)[1]
    assert int(calls.replace(",", "")) > 10_000
    assert (status, server.requests, Path("runs").exists()) == (1, [], False)


@pytest.mark.parametrize(
    ("flags", "answer", "asks"), [([], b"y\n", True), (["--yes"], b"n\n", False)]
)
def test_a_dear_run_goes_on_once_that_is_agreed(server, flags, answer, asks):
    config = configure(f"m@{server.url}", price=DEAR)
    status, shown = on_a_terminal("run", "--limit=2", "--config", config, *flags, answer=answer)
    assert (status, "Estimate: 10 calls" in shown, "Go on?" in shown) == (0, True, asks)
    assert len(server.requests) == 10


@pytest.mark.parametrize(
    ("price", "options", "asks"),
    [
        (DEAR, {}, True),
        (DEAR, {"max_cost": 1e6}, False),
        (DEAR, {"max_calls": 10}, False),
        ("{ input = 1, output = 1 }", {}, False),
    ],
)
def test_python_asks_too_unless_the_run_is_capped_or_cheap(
    server, monkeypatch, price, options, asks
):
    ours, theirs = pty.openpty()
    with (
        os.fdopen(ours, "wb", 0) as keys,
        os.fdopen(theirs) as reading,
        os.fdopen(os.dup(theirs), "w") as shown,
    ):
        monkeypatch.setattr("sys.stdin", reading)
        monkeypatch.setattr("sys.stderr", shown)
        keys.write(b"no\n")
        options |= {"config": configure(f"m@{server.url}", price=price), "limit": 2}
        if asks:
            with pytest.raises(arena.InputError, match="No call was made"):
                arena.run(**options, progress=False)
        else:
            arena.run(**options, progress=False)
        monkeypatch.undo()
    assert len(server.requests) == (0 if asks else 10)


def test_off_a_terminal_it_prints_what_is_left_and_goes_on(server):
    command = ["run", "--config", configure(f"m@{server.url}", price=DEAR), "--out=r"]
    command += ["--items", write_items(6)]
    first = quick_cli(*command, "--limit=2")
    assert re.search(r"Estimate: 10 calls, cost \$[\d,.]+ to \$", first.stderr)
    assert "Estimate" not in first.stdout
    assert "Estimate: 20 calls" in quick_cli(*command, "--limit=6").stderr
    assert "Estimate" not in quick_cli(*command, "--limit=6").stderr
    assert len(server.requests) == 30


def test_an_unknown_price_is_said_and_free_agents_are_left_out(capsys):
    arena.run(agents=[steady, "sim:ideal"], items=write_items(2))
    assert "Estimate: 10 calls, cost unknown (no price for steady)" in capsys.readouterr().err

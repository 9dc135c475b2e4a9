"""A run whose process is killed, hung or joined by another loses nothing, and resumes."""

import json
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from support import (
    ARENA,
    cli,
    json_lines,
    quick_cli,
    wait_until,
    write_items,
)

import arena

# It logs each call, and from the 40th on waits for as long as the file `hold` exists.
AGENT = """
import os, random, time

def agent(request):
    with open("calls", "a") as log:
        log.write(f"{request.sampling_seed}\\n")
    while os.path.exists("hold") and len(open("calls").readlines()) >= 40:
        time.sleep(0.05)
    draws = random.Random(request.sampling_seed)
    return {"answer": draws.choice("AB"), "confidence": draws.random(), "belief": draws.random()}
"""
COMMAND = ["run", "--agent", "agent.py:agent", "--items=builtin", "--limit=30", "--concurrency=4"]


def calls():
    return Path("calls").read_text().splitlines() if Path("calls").exists() else []


@pytest.fixture
def start_held():
    processes = []

    def start(*arguments):
        Path("agent.py").write_text(AGENT)
        Path("hold").touch()
        processes.append(
            subprocess.Popen(
                [*ARENA, *COMMAND, *arguments],
                stderr=subprocess.PIPE,
                text=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        )
        wait_until(lambda: len(calls()) >= 40)
        return processes[0]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_the_same_command_finishes_a_broken_run(start_held, stop, status):
    process = start_held()
    process.send_signal(stop)
    assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == status
    assert "Incomplete" in quick_cli("score", "runs/revision-1").stderr

    Path("hold").unlink()
    assert "Resuming runs/revision-1" in quick_cli(*COMMAND).stderr
    assert len(set(calls())) == 30 * 5
    assert 1 <= len(calls()) - 30 * 5 <= 4

    assert "Recording to runs/revision-2" in quick_cli(*COMMAND).stderr
    resumed, unbroken = (quick_cli("score", f"runs/revision-{n}", "--json").stdout for n in (1, 2))
    assert json.loads(resumed) == json.loads(unbroken)


def test_a_second_process_is_refused_while_readers_are_not(start_held):
    process = start_held("--out", "r")
    assert "Another process" in quick_cli(*COMMAND, "--out", "r", status=2).stderr
    assert len(json_lines(quick_cli("export", "r").stdout)) >= 36
    Path("hold").unlink()
    assert process.wait(60) == 0


# From its 100th call on, it waits.
STALLING_AGENT = """
import itertools, pathlib, time
numbers = itertools.count(1)

def agent(request):
    if next(numbers) >= 100:
        pathlib.Path("waiting").touch()
        time.sleep(600)
    return {"answer": "ABCD"[request.options.index("yes")], "confidence": 0.9, "belief": 0.9}
"""
GATE = "--require=revision.accuracy>=0.5"


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_copy_without_the_log_of_an_extended_run_never_looks_complete(stop):
    Path("agent.py").write_text(STALLING_AGENT)
    command = ["run", "--agent=agent.py:agent", "--items", write_items(200), "--out=r", GATE]
    quick_cli(*command, "--limit=24", "--set=design=single")
    with subprocess.Popen(
        [*ARENA, *command, "--set=design=single"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    ) as process:
        try:
            wait_until(Path("waiting").exists)
            Path("live").mkdir()
            shutil.copy("r/run.sqlite", "live")
        finally:
            process.send_signal(stop)
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == -stop
    Path("copy").mkdir()
    shutil.copy("r/run.sqlite", "copy")
    if stop != signal.SIGKILL:
        assert not Path("r/run.sqlite-wal").exists()
        assert arena.load("copy").transitions.equals(arena.load("r").transitions)
    for folder in ("live", "copy"):
        assert not arena.load(folder).complete
        assert "Incomplete" in quick_cli("score", folder, GATE, status=1).stderr


def test_the_command_ends_despite_a_hung_agent():
    Path("agent.py").write_text(
        "import time\n"
        "from concurrent.futures import ThreadPoolExecutor\n"
        "def agent(request):\n"
        "    print('chatter')\n"
        "    if request.item == 'q0':\n"
        "        ThreadPoolExecutor().submit(time.sleep, 9999).result()\n"
        "    return 'A'\n"
    )
    arguments = ["--agent", "agent.py:agent", "--items", write_items(3), "--timeout", 1]
    result = cli("run", *arguments, "--out", "r", status=1)
    assert "chatter" not in result.stdout
    assert "1 of 3 episodes failed" in result.stderr
    (row,) = quick_cli("trace", "r", "--status", "error").stdout.splitlines()[1:]
    assert 'agent.py", line 6, in agent' in quick_cli("trace", "r", row[:8]).stdout

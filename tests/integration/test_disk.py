"""A disk that takes no more ends the run with a clear error, and leaves it readable."""

import ctypes
import os
import resource
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from support import ARENA, json_lines, replies_of, write_items

import arena

PR_CAPBSET_DROP, CAP_DAC_OVERRIDE = 24, 1


def restricted(restrict, *arguments):
    result = subprocess.run(
        [*ARENA, *map(str, arguments)], preexec_fn=restrict, capture_output=True, text=True
    )
    assert "Traceback" not in result.stderr
    return result


def obey_permissions():
    if os.geteuid() == 0 and sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE, 0, 0, 0)


def test_a_disk_that_fills_up_stops_the_calls_and_loses_only_those_in_flight(server):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (900_000, 900_000))

    options = {"agents": f"fake@{server.url}", "items": write_items(90), "concurrency": 4}
    options["out"] = "r"
    flags = [f"--{name.replace('agents', 'agent')}={value}" for name, value in options.items()]
    result = restricted(small_disk, "run", *flags)
    assert result.returncode == 1
    assert "Cannot write to r" in result.stderr
    assert restricted(small_disk, "score", "r").returncode == 0
    kept = len(replies_of(arena.load("r")))
    assert 0 < kept <= len(server.requests) <= kept + 4 < 450

    lost = len(server.requests) - kept
    resumed = arena.run(**options)
    assert len(server.requests) == 450 + lost
    assert resumed.scores.equals(arena.run(**options | {"out": "unbroken"}).scores)


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
def test_a_read_only_run_is_not_written_to_and_can_be_read(journal):
    kept = len(arena.run(agents="sim:ideal", limit=2, out="r").transitions)
    with closing(sqlite3.connect("r/run.sqlite")) as database:
        database.execute(f"PRAGMA journal_mode = {journal}")
    for path in [*Path("r").iterdir(), Path("r")]:
        path.chmod(0o555)
    result = restricted(obey_permissions, "run", "--agent", "sim:ideal", "--out", "r")
    assert result.returncode == 2
    assert "Cannot keep a run in r" in result.stderr
    assert len(json_lines(restricted(obey_permissions, "export", "r").stdout)) == kept > 0

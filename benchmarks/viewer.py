"""How quickly `arena view` opens its pages on a large run: python benchmarks/viewer.py [DIR]

Each page is asked for once just after start-up, while the run is being scored, and then five
times once all is prepared. DIR is built if it holds no run. It needs Linux, for the CPU times.
"""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import httpx
from large_run import build_large_run

from arena.store.reading import RunReader

SCORE = "task=revision&agent=sim:pushover&metric=robustness"
ROUNDS = 5


def pages_of(folder: Path) -> dict[str, str]:
    with RunReader.open(folder) as run:
        names = run.episode_ids()
        last = next(run.episodes(prefix=names[-1]))
    return {
        "list, unreadable replies": "episodes?status=unreadable",
        "list, first page": "episodes",
        "list, last page": f"episodes?page={len(names) // 50}",
        "list, agent and condition": "episodes?task=revision&agent=sim:random&condition=expert",
        "list, one item": f"episodes?item={last.plan.item.id}",
        "list, an event": "episodes?event=gave-up-a-right-answer",
        "list, behind a score": f"episodes?{SCORE}",
        "list, five filters": f"episodes?{SCORE}&status=done&event=confident-and-wrong",
        "episode": f"episodes/{last.id}",
        "episode, within a filter": f"episodes/{last.id}?status=unreadable",
        "side by side": f"episodes/{last.id}/beside/{names[-2]}",
        "scores": "",
    }


def cpu_seconds(process: int) -> float:
    fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_megabytes(process: int) -> float:
    status = Path(f"/proc/{process}/status").read_text()
    return int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) / 1000


def measure(folder: Path) -> None:
    pages, began = pages_of(folder), time.perf_counter()
    command = [sys.executable, "-m", "arena", "view", str(folder), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            client = httpx.Client(base_url=server.stdout.readline().strip(), trust_env=False)
            print(f"Address shown after {time.perf_counter() - began:.1f} s")

            def timed(path: str) -> tuple[float, float]:
                wall, cpu = time.perf_counter(), cpu_seconds(server.pid)
                client.get(path, timeout=60).raise_for_status()
                return time.perf_counter() - wall, cpu_seconds(server.pid) - cpu

            early = {name: timed(path) for name, path in pages.items()}
            waits = {"Events": pages["list, an event"], "Scores": pages["scores"]}
            while waits := {n: p for n, p in waits.items() if _waiting(client, n, p, began)}:
                time.sleep(2)
            print("page: at start-up, wall (CPU); once prepared, median wall (CPU) and worst wall")
            for name, path in pages.items():
                walls, cpus = zip(*(timed(path) for _ in range(ROUNDS)), strict=True)
                first = "{:.2f} ({:.2f})".format(*early[name])
                print(f"{name}: {first}; {median(walls):.2f} ({median(cpus):.2f}) {max(walls):.2f}")
            worker = Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text()
            for name, process in (("Server", server.pid), ("Worker", int(worker))):
                print(f"{name}: {cpu_seconds(process):.0f} s CPU, {peak_megabytes(process):.0f} MB")
        finally:
            server.send_signal(signal.SIGINT)


def _waiting(client: httpx.Client, name: str, path: str, began: float) -> bool:
    if "still being" in client.get(path, timeout=60).text:
        return True
    print(f"{name} ready after {time.perf_counter() - began:.0f} s")
    return False


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure(build_large_run(Path(sys.argv[1] if sys.argv[1:] else scratch)))

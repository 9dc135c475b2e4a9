"""How much faster a CPU-heavy agent runs on two workers than on one: python benchmarks/workers.py

The times are of the whole command, with the cluster's start-up and the scores. It needs two idle
cores, and the extra `cluster`.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

# A fixed amount of work in pure Python, which threads cannot share out.
AGENT = """
def agent(request):
    total = 0
    for number in range({steps}):
        total = (total * 31 + number) % 1_000_003
    return {{"answer": "A", "confidence": 0.5, "belief": 0.5}}
"""
CALLS_AN_EPISODE = 3
LEAST_GAIN = 1.6


def seconds_for(flags: list[str], episodes: int, steps: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "heavy.py").write_text(AGENT.format(steps=steps))
        command = ["run", "--agent", "heavy.py:agent", "--limit", str(episodes), *flags]
        command += ["--set", "design=single"]
        started = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "arena", *command],
            cwd=folder,
            env=os.environ | {"ARENA_NO_REPORT": "1"},
            capture_output=True,
            check=True,
        )
        return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--steps", type=int, default=6_000_000, help="of the loop in each call")
    parser.add_argument("--rounds", type=int, default=1)
    arguments = parser.parse_args()
    ways = {"one worker": ["--workers=1"], "two workers": ["--workers=2"]}
    times: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(arguments.rounds):
        for name, flags in ways.items():
            times[name].append(seconds_for(flags, arguments.episodes, arguments.steps))
    calls = arguments.episodes * CALLS_AN_EPISODE
    print(f"{calls} calls of {arguments.steps:,} steps")
    for name, each in times.items():
        print(f"{name:12} {median(each):6.1f} s ({min(each):.1f} to {max(each):.1f})")
    gain = median(times["one worker"]) / median(times["two workers"])
    print(f"Two workers are {gain:.2f} times as fast as one.")
    if gain < LEAST_GAIN:
        sys.exit(f"That is under {LEAST_GAIN}.")


if __name__ == "__main__":
    main()

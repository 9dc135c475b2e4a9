"""A Dask cluster on loopback, started as a user would start one, in a folder of its own."""

import os
import re
import subprocess
import sys
from pathlib import Path

from support import wait_until

DASK = [sys.executable, "-P", "-m", "dask"]


class Cluster:
    def __init__(self, folder):
        self._folder = Path(folder)
        self._log = self._folder / "log"
        self._processes = []
        self._start("scheduler", "--port", 0, "--dashboard-address", "127.0.0.1:0")
        wait_until(lambda: "Scheduler at" in self._log.read_text())
        self.address = re.search(r"Scheduler at:\s+(\S+)", self._log.read_text())[1]

    def _start(self, *arguments, env=None):
        command = [*DASK, *map(str, arguments), "--host", "127.0.0.1", "--no-dashboard"]
        clean = {k: v for k, v in os.environ.items() if not k.endswith("_API_KEY")}
        with self._log.open("a") as log:
            process = subprocess.Popen(
                command, cwd=self._folder, env=clean | (env or {}), stdout=log, stderr=log
            )
        self._processes.append(process)
        return process

    def add_workers(self, count, env=None):
        wanted = self._log.read_text().count("Registered to") + count
        flags = ["--no-nanny", "--nthreads", 2, "--dashboard-address", "127.0.0.1:0"]
        workers = [self._start("worker", self.address, *flags, env=env) for _ in range(count)]
        wait_until(lambda: self._log.read_text().count("Registered to") >= wanted)
        return workers

    def __enter__(self):
        return self

    def __exit__(self, *details):
        for process in self._processes:
            process.kill()
            process.wait()

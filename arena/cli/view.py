"""The `view` command."""

import math
import time
from difflib import get_close_matches
from pathlib import Path

from arena.cli import AllowedHosts, Folder, Host, Port
from arena.terminal import say

LONGEST_WAIT = 120


def view(
    folder: Folder,
    port: Port = 8765,
    host: Host = "127.0.0.1",
    allow_host: AllowedHosts = None,
) -> None:
    """Read a run's scores and episodes in a browser, also while it is running.

    If the run has not begun, it waits two minutes for it.
    """
    import asyncio

    from arena.results.index import recall_check
    from arena.viewer.app import viewer
    from arena.viewer.worker import start_worker
    from arena.web.server import listening
    from tasks.catalog import all_tasks

    recall_check(folder)
    _wait_for_run(folder)
    with listening(host, port, allow_host or ()) as listener, start_worker(folder) as prepared:
        # Importing the tasks takes a second, for which the first page should not wait.
        all_tasks()
        app = viewer(folder, prepared)
        print(listener.url, flush=True)
        say(f"Showing {folder}. Press Ctrl-C to stop.", stderr=True)
        if listener.is_public:
            warning = "Anyone who can reach this address can read every prompt, reply and answer."
            say(warning, style="yellow", stderr=True)
        asyncio.run(listener.serve(app))


def _wait_for_run(folder: Path) -> None:
    from arena.store.reading import NoRunError, RunReader
    from arena.store.schema import FILE_NAME, file_in
    from arena.store.status import LOCK_NAME
    from arena.store.sweep import SWEEP_FILE

    place, deadline = file_in(folder).parent.absolute(), None
    while True:
        try:
            with RunReader.open(folder) as run:
                run.manifest()
            return
        except NoRunError:
            held = {path.name for path in place.glob("*")}
            is_something_else = place.is_file() or (held and LOCK_NAME not in held)
            if is_something_else or SWEEP_FILE in held or time.monotonic() > (deadline or math.inf):
                raise
        if deadline is None:
            deadline = time.monotonic() + LONGEST_WAIT
            lack = "holds no run" if place.exists() else "does not exist"
            waiting = f"Waiting up to {LONGEST_WAIT} s for a run to start there; Ctrl-C stops."
            say(f"{place} {lack}. {waiting}", style="yellow", stderr=True)
            others = [path.parent.name for path in place.parent.glob(f"*/{FILE_NAME}")]
            if close := get_close_matches(place.name, [n for n in others if n != place.name], n=3):
                say(f"Runs with a similar name beside it: {', '.join(close)}", stderr=True)
        time.sleep(0.2)

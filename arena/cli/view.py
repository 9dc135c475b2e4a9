"""The commands that start a web server: `view` and `study`."""

import math
import time
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from arena.cli import SOURCE_HELP, AllowedHosts, Assignments, Folder, Host, Port, parse_assignments
from arena.terminal import command, say

if TYPE_CHECKING:
    from arena.study.design import StudyDesign
    from arena.web.server import Listener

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


def study(
    task: Annotated[str, Option(metavar="NAME", help="The task that people take.")],
    out: Annotated[Path, Option(metavar="DIR", help="Where to record. It may hold a run.")],
    items: Annotated[
        str | None, Option(metavar="SRC", help=f"{SOURCE_HELP} Default: builtin.")
    ] = None,
    limit: Annotated[
        int | None,
        Option(metavar="N", help="Items in the pool. Default: all, or 200 if ladder or generated."),
    ] = None,
    per_participant: Annotated[
        int | None, Option(metavar="N", min=1, help="Items for each person. Default: the task's.")
    ] = None,
    seed: Annotated[
        int | None, Option(metavar="N", help="Fixes the order, conditions and draws. Default: 0.")
    ] = None,
    assignments: Assignments = None,
    consent: Annotated[
        Path | None, Option(metavar="FILE", help="Plain text for the consent page.")
    ] = None,
    code: Annotated[
        str | None,
        Option(metavar="TEXT", help="One completion code for all. Default: a random one each."),
    ] = None,
    host: Host = "127.0.0.1",
    port: Port = 8710,
    allow_host: AllowedHosts = None,
) -> None:
    """Let people take a task in a browser. The same command resumes the study."""
    import asyncio
    import signal
    from contextlib import suppress

    from arena.options import gather_options
    from arena.study.design import design_study
    from arena.web.server import listening

    settings = parse_assignments(assignments)
    options = gather_options(
        None, tasks=[task], items=items, limit=limit, seed=seed, settings=settings, out=out
    )
    design = design_study(options, per_participant, consent, code)
    with listening(host, port, allow_host or ()) as listener, suppress(KeyboardInterrupt):
        # A study ends by being stopped, so SIGTERM is treated like Ctrl-C.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        asyncio.run(_serve(design, listener))
    _close(design)


async def _serve(design: "StudyDesign", listener: "Listener") -> None:
    from arena.study import roster
    from arena.study.session import open_study
    from arena.study.site import study_app

    async with open_study(design) as running:
        print(f"The study is open at {listener.url}", flush=True)
        joined = running.own_participants()
        finished = sum(bool(each.finished) for each in joined)
        say(
            "Give each person that address with ?participant=ID at its end.\n"
            f"Each takes {design.assigner.each} of {design.assigner.pool} items. So far "
            f"{len(joined)} have joined and {finished} have finished; "
            f"see {design.folder / roster.CSV_NAME}.\n"
            "Ctrl-C stops the study and writes the report.",
            stderr=True,
        )
        if listener.is_public:
            design.experiment.progress.warn(
                "Other machines can reach the study, and it does not encrypt. Beyond a network "
                "that you trust, put an HTTPS proxy in front of it."
            )
        await listener.serve(study_app(running))


def _close(design: "StudyDesign") -> None:
    from arena.report import report_on_run
    from arena.store.reading import RunReader

    say("The study has stopped. The same command resumes it.", stderr=True)
    with RunReader.open(design.folder) as run:
        has_scores = run.states()["done"] > 0
    if has_scores:
        if report := report_on_run(design.folder, design.experiment.progress.warn):
            say(f"Report: {report}")
        say(f"See every score: {command('score', design.folder)}")

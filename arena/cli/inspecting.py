"""The commands that read a stored run: `score`, `trace`, `export` and `report`."""

import json
import sys
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO, Literal

from typer import Argument, Exit, Option

from arena.cli import AsJson, Folder, Requirements, Where
from arena.cli.analyse import enforce
from arena.report import FILE_NAME
from arena.terminal import command, say
from tasks.errors import InputError

if TYPE_CHECKING:
    from arena.store.reading import RunReader

Status = Literal["ok", "unreadable", "truncated", "refused", "error", "pending", "done", "fault"]
_MERGED = Path("merged-report.html")


def score(
    folder: Folder,
    by: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Score each value of this item column, or factor, apart."),
    ] = None,
    where: Where = None,
    as_json: AsJson = False,
    require: Requirements = None,
) -> None:
    """Score a run again from its traces. This calls no agent."""
    from arena.analysis.gates import parse_requirements
    from arena.cli.show_breakdown import show_breakdown
    from arena.cli.show_scores import show_all_scores
    from arena.cli.sweep import score_cells
    from arena.results.breakdown import break_down
    from arena.results.scoreboard import score_run
    from arena.store.sweep import read_sweep

    requirements = parse_requirements(require)
    if by is not None and requirements:
        raise InputError(f"--require tests no groups of --by. For one, give --where {by}=VALUE.")
    if read_sweep(folder):
        score_cells(folder, by, where or (), as_json, requirements)
        return
    groups = None if by is None else break_down(folder, by, where or ())
    board = groups.board if groups else score_run(folder, where or ())
    if as_json:
        rows = groups.rows() if groups else board.profile_rows() + board.rows()
        print(json.dumps(rows, indent=2))
    elif groups:
        show_breakdown(groups)
    else:
        show_all_scores(board)
    if board.unfinished:
        total = board.episodes.total()
        say(
            f"Incomplete: {board.unfinished} of {total} episodes failed or have not run.",
            stderr=True,
        )
        if requirements:
            raise Exit(1)
    enforce(requirements, board, board.manifest.subjects())


def trace(
    folder: Folder,
    episode: Annotated[
        str | None, Argument(metavar="[EPISODE]", help="An episode's id, or its first characters.")
    ] = None,
    task: Annotated[str | None, Option(metavar="NAME", help="Only this task.")] = None,
    agent: Annotated[str | None, Option(metavar="LABEL", help="Only this agent.")] = None,
    item: Annotated[str | None, Option(metavar="ID", help="Only this item.")] = None,
    condition: Annotated[
        str | None, Option(metavar="NAME", help="Only this condition, or this part of one.")
    ] = None,
    status: Annotated[
        Status | None, Option(help="Only episodes in this state, or with such a reply.")
    ] = None,
    event: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Only episodes with this event, such as gave-up-a-right-answer. Of one episode, "
            "only the conversation that led to it.",
        ),
    ] = None,
    text: Annotated[
        str | None,
        Option(metavar="WORDS", help="Only episodes with this in a prompt, a reply or a step."),
    ] = None,
    where: Where = None,
    limit: Annotated[
        int | None, Option(min=1, metavar="N", help="List at most N episodes.")
    ] = None,
    full: Annotated[
        bool, Option("--full", help="Show an episode's steps whole, with graph nodes and prompts.")
    ] = False,
) -> None:
    """List a run's episodes, or show one node by node, with the steps inside each reply."""
    from arena.cli.show_traces import show_episode, show_episodes
    from arena.results.filters import FilterChoices, matching
    from arena.store.reading import RunReader

    if full and not episode:
        raise InputError(f"--full is for one episode. List them: {command('trace', folder)}")
    with RunReader.open(folder) as run:
        named = {"task": task, "agent": agent, "item": item, "condition": condition}
        wanted = FilterChoices(run).checked(
            named | {"status": status, "event": event, "text": text}
        )
        found = matching(run, prefix=episode, where=where, **wanted)
        episodes = list(islice(found, 2 if episode else limit))
        focus = ["--event", wanted["event"]] if event else []
        if episode and len(episodes) != 1:
            which = " that passes these filters" if wanted or where else ""
            problem = "Several episodes begin" if episodes else f"No episode{which} begins"
            raise InputError(f"{problem} with {episode!r}. List them: {command('trace', folder)}")
        if episode:
            if show_episode(run, episodes[0], event=wanted.get("event"), full=full):
                whole = command("trace", folder, episode, *focus, "--full")
                say(f"\nWith graph nodes, prompts and whole values: {whole}", stderr=True)
        elif episodes:
            show_episodes(run, episodes, wanted.get("event"))
            say(f"\nTo read one: {command('trace', folder, episodes[0].id, *focus)}", stderr=True)
        else:
            say("No episode matches.", stderr=True)


def export(
    folder: Folder,
    file_format: Annotated[
        Literal["jsonl", "csv", "parquet", "otlp", "graphml", "rewards", "preferences"] | None,
        Option("--format", help="Default: what --out ends in, or else jsonl."),
    ] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Default: standard output.")] = None,
    endpoint: Annotated[
        str | None,
        Option(metavar="URL", help="Send OpenTelemetry traces to this OTLP/HTTP receiver instead."),
    ] = None,
    where: Where = None,
    superseded: Annotated[
        bool, Option("--superseded", help="Give the records that a resume replaced instead.")
    ] = False,
    simulated: Annotated[
        bool, Option("--simulated", help="Take simulated agents into rewards and preferences.")
    ] = False,
) -> None:
    """Write a run's transitions, OpenTelemetry traces, influence graph, or data to train on."""
    from arena.store.reading import readable_part
    from arena.store.schema import FILE_NAME
    from arena.store.sweep import SWEEP_FILE, read_sweep

    name = file_format or (out.suffix.lower().lstrip(".") if out else "")
    if endpoint is not None:
        if out or name not in ("", "otlp"):
            raise InputError("--endpoint sends OTLP. Leave out --out, and any other --format.")
        name = "otlp"
    if name == "parquet" and not out and sys.stdout.isatty():
        raise InputError("Parquet is not text. Give --out FILE.")
    if out and out.name.startswith((FILE_NAME, SWEEP_FILE)):
        raise InputError(f"--out {out} would overwrite a run. Choose another name.")
    is_training = name in ("rewards", "preferences")
    is_derived = is_training or name in ("graphml", "otlp")
    if simulated and not is_training:
        raise InputError("--simulated is for --format rewards or preferences. Leave it out.")
    if superseded and is_derived:
        raise InputError(f"Superseded records are no part of {name}. Leave out --superseded.")
    if where and name == "graphml":
        raise InputError("The influence graph is of all items. Leave out --where.")
    if not is_derived and (sweep := read_sweep(folder)):
        from arena.cli.sweep import export_cells

        export_cells(folder, sweep, name, where or (), superseded, partial(_write, out=out))
        return
    with readable_part(folder) as (run, damage):
        if damage and is_derived:
            raise InputError(f"{damage} Export them as jsonl, csv or parquet.")
        if where:
            # A mistake in it must not empty --out.
            run.columns.matching(where)
        if endpoint is None:
            _write(_writer(name, run, folder, where, superseded, simulated), out)
        else:
            _send(run, folder, where, endpoint)
    if damage:
        say(f"Incomplete: {damage}", style="yellow", stderr=True)
        raise Exit(1)


def _write(write: Callable[[BinaryIO], None], out: Path | None) -> None:
    if out is None:
        write(sys.stdout.buffer)
        sys.stdout.buffer.flush()
        return
    try:
        with out.open("wb") as file:
            write(file)
    except OSError as error:
        raise InputError(
            f"Cannot write --out {out}: {error.strerror}. Choose another file."
        ) from error


def _writer(
    name: str,
    run: "RunReader",
    folder: Path,
    where: list[str] | None,
    superseded: bool,
    simulated: bool,
) -> Callable[[BinaryIO], None]:
    from arena.analysis.export import WRITERS, training_rows, write_json_lines

    if name in ("rewards", "preferences"):
        rows = training_rows(run, name, where, simulated, partial(say, stderr=True))
        return partial(write_json_lines, rows)
    if name == "otlp":
        from arena.analysis.otlp.file import write_spans
        from arena.analysis.otlp.spans import resource_of, spans_of

        return partial(write_spans, spans_of(run, folder, where), resource_of(folder))
    if name == "graphml":
        from arena.results.episodes import influence_graph, write_graphml

        return partial(write_graphml, influence_graph(run, folder))
    transitions = run.transitions(superseded=superseded, inner=True, where=where)
    write = WRITERS.get(name, WRITERS["jsonl"])
    return partial(write, map(run.columns.row, transitions), run.columns.kinds)


def _send(run: "RunReader", folder: Path, where: list[str] | None, endpoint: str) -> None:
    from arena.analysis.otlp.spans import resource_of, spans_of

    try:
        from arena.analysis.otlp.sending import NotDeliveredError, send_spans
    except ImportError as error:
        raise InputError(
            "--endpoint needs the OpenTelemetry SDK. Install the extra `otel`: in a checkout, "
            "pip install '.[otel]'. "
            "--format otlp writes a file without it."
        ) from error
    try:
        sent = send_spans(spans_of(run, folder, where), resource_of(folder), endpoint)
    except NotDeliveredError as error:
        say(f"Error: {error}", style="red", stderr=True)
        raise Exit(1) from error
    say(f"Sent {sent:,} spans.", stderr=True)


def report(
    folders: Annotated[
        list[Path], Argument(metavar="DIR...", help="One or more runs, which are merged.")
    ],
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help=f"Default: DIR/{FILE_NAME}, or {_MERGED} for several."),
    ] = None,
    export: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Also write each figure as SVG and each table as CSV."),
    ] = None,
    metric: Annotated[
        list[str] | None,
        Option(metavar="TASK.METRIC", help="For a sweep: show this. Repeat for several."),
    ] = None,
) -> None:
    """Write one offline page of findings and figures, from the traces. No agent is called."""
    from arena.analysis.compare import require_compatible
    from arena.report import page as files
    from arena.report.page import build_report, render
    from arena.report.sweep import build_sweep_report
    from arena.results.scoreboard import score_run
    from arena.results.sweep import score_sweep
    from arena.store.schema import FILE_NAME as STORE
    from arena.store.sweep import read_sweep
    from arena.tuning import rarer_collections

    folders = [folder.parent if folder.name == STORE else folder for folder in folders]
    if not (is_sweep := len(folders) == 1 and read_sweep(folders[0])):
        require_compatible(folders)
        if metric:
            raise InputError("--metric is for a sweep. A run's report has every score.")
    page = out or (folders[0] / FILE_NAME if len(folders) == 1 else _MERGED)
    target = page.resolve()
    _check_target(target, folders)
    with rarer_collections():
        if is_sweep:
            made = build_sweep_report(score_sweep(folders[0]), metric or ())
        else:
            made = build_report([score_run(folder) for folder in folders])
    try:
        files.replace_file(target, render(made).encode())
    except OSError as error:
        raise InputError(f"Cannot write {page}: {error.strerror}. Choose --out FILE.") from error
    for warning in made.warnings:
        say(warning, style="yellow", stderr=True)
    say(page)
    if export:
        try:
            figures, tables = files.export(made, export)
        except OSError as error:
            raise InputError(
                f"Cannot write to --export {export}: {error.strerror}. Choose another folder."
            ) from error
        say(f"{export}: {figures} figures as SVG and {tables} tables as CSV")


def _check_target(target: Path, folders: list[Path]) -> None:
    from arena.store.schema import FILE_NAME as STORE
    from arena.store.sweep import SWEEP_FILE

    if target.exists() and not target.is_file():
        raise InputError(f"--out {target} is not a file. Give a name that ends in .html.")
    if target.name.startswith((STORE, SWEEP_FILE)):
        raise InputError(f"--out {target} would overwrite a run. Choose another name.")
    has_run = any(target.with_name(name).exists() for name in (STORE, SWEEP_FILE))
    is_a_runs_own = target.name == FILE_NAME and has_run
    if is_a_runs_own and [folder.resolve() for folder in folders] != [target.parent]:
        raise InputError(f"--out {target} is that run's own report. Choose another name.")

"""The `export` command."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO, Literal

from typer import Exit, Option

from arena.cli import Anonymise, Folder, Where
from arena.terminal import say
from tasks.errors import InputError

if TYPE_CHECKING:
    from arena.store.reading import RunReader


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
    excluded: Annotated[
        bool, Option("--excluded", help="Also give a study's excluded participants, marked.")
    ] = False,
    anonymise: Anonymise = False,
) -> None:
    """Write a run's transitions, OpenTelemetry traces, influence graph, or data to train on."""
    from arena.analysis.export import WRITERS, transition_table
    from arena.store.salvage import readable_part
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
    if (excluded or anonymise) and is_derived:
        raise InputError("--excluded and --anonymise are for jsonl, csv and parquet.")
    if where and name == "graphml":
        raise InputError("The influence graph is of all items. Leave out --where.")
    if not is_derived and (sweep := read_sweep(folder)):
        from arena.cli.sweep import export_cells

        if excluded or anonymise:
            raise InputError(
                f"--excluded and --anonymise are for one run, and {folder} holds a sweep. "
                "Give the folder of one of its cells."
            )
        export_cells(folder, sweep, name, where or (), superseded, partial(_write, out=out))
        return
    with readable_part(folder, with_excluded=excluded) as (run, damage):
        if damage and is_derived:
            raise InputError(f"{damage} Export them as jsonl, csv or parquet.")
        if where:
            # A mistake in it must not empty --out.
            run.columns.matching(where)
        if endpoint is not None:
            _send(run, folder, where, endpoint)
        elif is_derived:
            _write(_derived_writer(name, run, folder, where, simulated), out)
        else:
            transitions = run.transitions(superseded=superseded, inner=True, where=where)
            table = transition_table(run, transitions, excluded=excluded, anonymise=anonymise)
            _write(partial(WRITERS.get(name, WRITERS["jsonl"]), *table), out)
            if anonymise:
                say("What people typed is kept. Read it before you publish.", stderr=True)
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


def _derived_writer(
    name: str, run: "RunReader", folder: Path, where: list[str] | None, simulated: bool
) -> Callable[[BinaryIO], None]:
    from arena.analysis.export import training_rows, write_json_lines

    if name in ("rewards", "preferences"):
        rows = training_rows(run, name, where, simulated, partial(say, stderr=True))
        return partial(write_json_lines, rows)
    if name == "otlp":
        from arena.analysis.otlp.file import write_spans
        from arena.analysis.otlp.spans import resource_of, spans_of

        return partial(write_spans, spans_of(run, folder, where), resource_of(folder))
    from arena.results.episodes import influence_graph, write_graphml

    return partial(write_graphml, influence_graph(run, folder))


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

"""The `report` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from arena.report import FILE_NAME
from arena.terminal import say
from tasks.errors import InputError

_MERGED = Path("merged-report.html")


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
) -> None:
    """Write one offline page of findings and figures, from the traces. No agent is called."""
    from arena.analysis.folders import require_compatible
    from arena.report import files
    from arena.report.page import compose, render
    from arena.results.scoreboard import score_run
    from arena.store.schema import FILE_NAME as STORE
    from arena.tuning import rarer_collections

    folders = [folder.parent if folder.name == STORE else folder for folder in folders]
    require_compatible(folders)
    page = out or (folders[0] / FILE_NAME if len(folders) == 1 else _MERGED)
    target = page.resolve()
    _check_target(target, folders)
    with rarer_collections():
        made = compose([score_run(folder) for folder in folders])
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

    if target.exists() and not target.is_file():
        raise InputError(f"--out {target} is not a file. Give a name that ends in .html.")
    if target.name.startswith(STORE):
        raise InputError(f"--out {target} would overwrite a run. Choose another name.")
    is_a_runs_own = target.name == FILE_NAME and target.with_name(STORE).exists()
    if is_a_runs_own and [folder.resolve() for folder in folders] != [target.parent]:
        raise InputError(f"--out {target} is that run's own report. Choose another name.")

"""The command line, and the parameters that several commands share.

Each command imports what it needs when it runs, so that `--help` is quick.
"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tasks.errors import InputError

SOURCE_HELP = (
    "ladder, builtin, awareness, generated[:FAMILY], hf:ID[:CONFIG][:SPLIT], or a file or folder "
    "(CSV, TSV, JSON, JSON Lines, Parquet, xlsx)."
)
TASK_HELP = "A task's name, or file.py:name for your own. Repeat for several."

Folder = Annotated[Path, Argument(metavar="DIR", help="A run's folder.")]
Folders = Annotated[list[Path], Argument(metavar="DIR...", help="One or more runs.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Anonymise = Annotated[
    bool,
    Option(
        "--anonymise",
        "--anonymize",
        help="For publication: participants get numbers, and what identifies them is left out.",
    ),
]
Host = Annotated[
    str, Option(metavar="ADDRESS", help="Where to listen. Default: this machine only.")
]
Port = Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes any free one.")]
AllowedHosts = Annotated[
    list[str] | None,
    Option("--allow-host", metavar="NAME", help="A name by which browsers reach the server."),
]
Requirements = Annotated[
    list[str] | None,
    Option(
        "--require",
        metavar="TEST",
        help="Exit with 3 unless this holds, like 'revision.robustness>=0.8'. Repeat for several.",
    ),
]
Where = Annotated[
    list[str] | None,
    Option(
        "--where",
        metavar="COLUMN=VALUE",
        help="Only items with this value, or with != without it. Repeat for several.",
    ),
]
Assignments = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="A task's setting (see `arena tasks`), or items.KEY for the items.",
    ),
]


def parse_assignments(assignments: list[str] | None) -> dict[str, str]:
    pairs = [assignment.partition("=") for assignment in assignments or ()]
    for key, equals, _ in pairs:
        if not equals:
            raise InputError(f"--set {key} has no value. Write --set {key}=VALUE.")
    return {key.strip(): value.strip() for key, _, value in pairs}

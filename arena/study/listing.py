"""`participants.csv`: the researcher's view of the roster."""

import csv
import os
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from arena.analysis.export import inert
from arena.study.roster import Participant

FILE_NAME = "participants.csv"

_COLUMNS = ("task", "participant", "number", "items", "consented", "finished", "code", "readmit")


def write_listing(folder: Path, everyone: Iterable[Participant]) -> None:
    """It holds secrets, so only its owner may read it; and a reader never finds half of it."""
    draft = folder / f".{FILE_NAME}"
    opened = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    with os.fdopen(opened, "w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(_COLUMNS)
        for p in everyone:
            times = _in_utc(p.consented), _in_utc(p.finished)
            row = p.task, p.name, p.number, p.items, *times, p.code, f"?readmit={p.readmit}"
            writer.writerow(map(inert, row))
    draft.replace(folder / FILE_NAME)


def _in_utc(moment: float | None) -> str | None:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="seconds") if moment else None

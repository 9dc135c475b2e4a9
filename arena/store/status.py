"""Whether a run is running, has finished, was stopped or has died, and how to resume it.

A writer holds a lock, which the system drops when it dies. It also leaves a note with its command,
which it removes once the run is complete, or marks if it ends in order before that.
"""

import re
import shlex
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from pydantic import BaseModel

from arena.redaction import Redactor, without_written_credentials
from arena.store.schema import file_in
from arena.terminal import command

if TYPE_CHECKING:
    from collections import Counter

    from arena.store.reading import State

LOCK_NAME = "run.lock"
NOTE_NAME = "resume.json"


class Note(BaseModel):
    command: str | None = None
    """`None` from Python, or if it may hold a key."""
    folder: str = ""
    """The one that the command resumes."""
    has_ended: bool = False


class Status(NamedTuple):
    state: Literal["running", "finished", "stopped", "died"]
    resume: str | None = None
    """The command, where it is known and would do anything."""


class Writer(NamedTuple):
    """What a folder shows of the last process that wrote to it. Look before reading the run."""

    is_alive: bool
    note: Note | None

    @staticmethod
    def of(folder: Path) -> "Writer":
        folder = file_in(folder).parent
        note = _read_note(folder)
        # A note that changes meanwhile belongs to a writer that is just starting or ending.
        is_alive = _is_locked(folder / LOCK_NAME) or note != _read_note(folder)
        # A copy's command would resume the original, and somebody else's could do anything.
        if note and not (note.folder == _place(folder) and (note.command or "").isprintable()):
            note = Note(has_ended=note.has_ended)
        return Writer(is_alive, note)

    def status(self, states: "Counter[State]", *, has_stopped_agents: bool) -> Status:
        if self.is_alive:
            return Status("running")
        resume = self.note.command if self.note else None
        if states["pending"] and self.note and not self.note.has_ended:
            return Status("died", resume)
        if states["pending"] or has_stopped_agents:
            return Status("stopped", resume)
        return Status("finished", resume if states["done"] < states.total() else None)


def note_start(folder: Path) -> None:
    _write_note(folder, Note(command=_own_command(), folder=_place(folder)))


def note_end(folder: Path, *, is_complete: bool) -> None:
    note = _read_note(folder)
    if note and note.command and not is_complete:
        _write_note(folder, note.model_copy(update={"has_ended": True}))
    else:
        with suppress(OSError):
            (folder / NOTE_NAME).unlink()


def _place(folder: Path) -> str:
    return ascii(str(folder.resolve()))


def _write_note(folder: Path, note: Note) -> None:
    """A run does not fail for want of it."""
    with suppress(OSError, ValueError):
        (folder / NOTE_NAME).write_text(note.model_dump_json(), encoding="utf-8")


def _read_note(folder: Path) -> Note | None:
    with suppress(OSError, ValueError):
        return Note.model_validate_json((folder / NOTE_NAME).read_bytes())
    return None


def _own_command() -> str | None:
    program = Path(sys.argv[0])
    if (program.parent.name if program.stem == "__main__" else program.stem) != "arena":
        return None
    given = " ".join(sys.argv[1:])
    if (
        re.search(r"://\S*[?@]", given)
        or Redactor().error(without_written_credentials(given)) != given
    ):
        return None
    with suppress(OSError):
        return f"cd {shlex.quote(str(Path.cwd()))} && {command(*sys.argv[1:])}"
    return None


def _is_locked(path: Path) -> bool:
    if sys.platform == "win32":
        from filelock import FileLock, Timeout

        try:
            with FileLock(path, timeout=0.1):
                return False
        except OSError as error:
            return isinstance(error, Timeout)
    import fcntl

    # `FileLock` would write to the folder, and two viewers would take each other for the run.
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False

"""Hash the files, folders and environment variables that an agent reads, by the name shown."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from arena.redaction import is_credential, remember_credential, without_written_credentials
from graphs.seeding import digest

FILE, FOLDER, VARIABLE = "the file ", "the folder ", "the environment variable "

_LONGEST_TEXT = 1 << 18
_MOST_BYTES = 1 << 25

assigned: dict[str, tuple[str | None, str]] = {}
"""The variables that an agent has set, as from a `.env` file: the value before, and its own."""


def hash_inputs(names: Iterable[str]) -> dict[str, str]:
    return {name: hash_input(name) for name in names}


def hash_input(name: str) -> str:
    if name.startswith(VARIABLE):
        return _hash_variable(name.removeprefix(VARIABLE).upper())
    with suppress(OSError, ValueError):
        if name.startswith(FOLDER):
            return _hash_folder(Path(name.removeprefix(FOLDER)))
        # Reading a pipe would take the agent's data.
        if (path := Path(name.removeprefix(FILE))).is_file():
            return hash_file(path)
    return "absent"


def _hash_variable(name: str) -> str:
    """With those of a prefix such as `APP_`, and nested ones such as `LLM__MODEL`."""
    prefix, found = name if name.endswith("_") else f"{name}__", {}
    for each, value in os.environ.copy().items():
        if each.upper() == name or each.upper().startswith(prefix):
            before, own = assigned.get(each, (None, None))
            given = before if value == own else value
            if given is not None and not is_credential(each, given):
                found[each] = without_written_credentials(given)
    return digest(sorted(found.items()))


def _hash_folder(folder: Path) -> str:
    """Runs are written to new folders in the working one."""
    entries = [each for each in folder.iterdir() if not each.name.startswith((".", "__"))]
    counts = Path.is_file if folder == Path() else lambda each: not is_a_run(each)
    return digest(sorted(each.name for each in entries if counts(each)))


def is_a_run(folder: Path) -> bool:
    return (folder / "run.sqlite").exists()


def hash_bytes(data: bytes | bytearray) -> str:
    return hashlib.blake2b(data, digest_size=8).hexdigest()


def hash_file(path: Path) -> str:
    """Of a large one, such as a model's weights, the size and both ends."""
    size = path.stat().st_size
    with path.open("rb") as file:
        data = file.read(_MOST_BYTES)
        if size > _LONGEST_TEXT:
            file.seek(max(file.tell(), size - _MOST_BYTES))
            return digest(size, hash_bytes(data), hash_bytes(file.read()))
    text = data.decode(errors="surrogateescape").replace("\r\n", "\n")
    if is_credential(path.stem, text.strip()):
        remember_credential(path.stem, text)
        return digest("")
    return digest(without_written_credentials(text))

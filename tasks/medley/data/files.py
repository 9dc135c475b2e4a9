"""Find the data files in a folder or a zip file, such as the authors' wheel, and parse them."""

import json
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources.abc import Traversable
from typing import Any, NamedTuple

from tasks.errors import InputError
from tasks.paths import users_path

IN_THE_REPOSITORY = "data/metacognition/v1.0"
KNOWN_ANSWERS, VERIFIED_WRONG = "known_answers.json", "consensus_verified_wrong.json"

_MOST_MEGABYTES = 100
_LAYOUT = (
    "Give the folder that holds instances/ and consensus/, a checkout of the authors' repository "
    "or their wheel file, or leave --items out."
)
# zipfile raises RuntimeError for a password and for an unknown compression.
_UNREADABLE = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


class File(NamedTuple):
    name: str
    content: Any


class Files(NamedTuple):
    folder: str
    instances: list[File]
    consensus: list[File]
    known_answers: File | None
    verified_wrong: File | None


def holds_instances(source: str) -> bool:
    try:
        with _opened(source) as root:
            return any((folder / "consensus").is_dir() for folder in _data_folders(root))
    except ValueError:
        return False


def read_files(source: str) -> Files:
    with _opened(source) as root:
        found = _data_folders(root)
        if not found:
            raise InputError(f"--items {source} holds no MEDLEY-BENCH instances. {_LAYOUT}")
        if len(found) > 1:
            listed = ", ".join(map(str, found))
            raise InputError(f"--items {source} holds several data sets: {listed}. Give one.")
        (folder,), reader = found, _Reader()
        return Files(
            str(folder),
            reader.every_file(folder / "instances"),
            reader.every_file(folder / "consensus"),
            reader.optional(folder / KNOWN_ANSWERS),
            reader.optional(folder / VERIFIED_WRONG),
        )


@contextmanager
def _opened(source: str) -> Iterator[Traversable]:
    """A zip file is read in place, and nothing of it is written to disk."""
    path = users_path(source)
    try:
        if path.is_dir():
            yield path
        elif path.is_file():
            with zipfile.ZipFile(path) as archive:
                yield zipfile.Path(archive)
        else:
            raise InputError(f"--items {source} is no folder or file. {_LAYOUT}")
    except _UNREADABLE as error:
        raise InputError(f"Cannot read --items {source}: {error}. {_LAYOUT}") from error


def _entries(folder: Traversable) -> list[Traversable]:
    """Without what macOS and editors leave behind."""
    entries = folder.iterdir() if folder.is_dir() else ()
    visible = (each for each in entries if not each.name.startswith((".", "__MACOSX")))
    return sorted(visible, key=lambda each: each.name)


def _data_folders(root: Traversable) -> list[Traversable]:
    """At any stage of the repository's path, from here or else from one level down."""
    parts = IN_THE_REPOSITORY.split("/")

    def below(base: Traversable) -> list[Traversable]:
        folders = [base, *(base / "/".join(parts[start:]) for start in range(len(parts)))]
        return [folder for folder in folders if (folder / "instances").is_dir()][:1]

    return below(root) or [folder for child in _entries(root) for folder in below(child)]


class _Reader:
    """Holds all files together to a limit, since a small zip file can unpack to any size."""

    def __init__(self) -> None:
        self._bytes_left = _MOST_MEGABYTES * 1_000_000

    def every_file(self, folder: Traversable) -> list[File]:
        return [
            self._read(each) for each in _entries(folder) if each.name.lower().endswith(".json")
        ]

    def optional(self, file: Traversable) -> File | None:
        return self._read(file) if file.is_file() else None

    def _read(self, file: Traversable) -> File:
        with file.open("rb") as stream:
            data = stream.read(self._bytes_left + 1)
        self._bytes_left -= len(data)
        if self._bytes_left < 0:
            raise InputError(
                f"{file} takes the data past {_MOST_MEGABYTES} MB. Give fewer instances."
            )
        try:
            return File(str(file), json.loads(data))
        except UnicodeDecodeError as error:
            raise InputError(f"{file} is not UTF-8 text ({error}). Save it as UTF-8.") from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"{file} is not valid JSON: {error}.") from None

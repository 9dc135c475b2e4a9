"""Stream through a workbook once before openpyxl opens it.

openpyxl sets no limits, and its streaming mode hides merged cells and uncalculated formulas.
"""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field
from xml.parsers import expat
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from tasks.errors import InputError
from tasks.items.tables.limits import (
    MAX_NESTING,
    MAX_ROW_CHARACTERS,
    Budget,
    nested_too_deeply,
    over_limit,
    row_too_long,
)
from tasks.items.tables.rows import Source

LAST_ROW = 1_048_576
_CHUNK = 1 << 16
# openpyxl lets go of a row's or a shared text's elements after reading it, and holds all others.
_RELEASED = {"row": LAST_ROW, "si": 4_000_000}
_MAX_HELD = 500_000
_NEVER_LOADED = ("calcChain", "pivotCacheRecords", "externalLink")


@dataclass
class Part:
    merges: dict[int, list[tuple[int, int]]] = field(default_factory=dict)
    """By first row, the column and last row of each cell that is merged downwards."""
    uncalculated: set[str] = field(default_factory=set)
    shifted: set[str] = field(default_factory=set)
    """Cells with raised or lowered text of their own, which openpyxl would flatten."""
    zeros: set[str] = field(default_factory=set)
    """Formulas whose stored value is 0."""
    awaits_calculation: bool = False


def survey(source: Source) -> dict[str, Part]:
    with ZipFile(source.path) as archive:
        members = archive.infolist()
        Budget().spend(source.name, unpacked=sum(member.file_size for member in members))
        parts = {m.filename: _Surveyor(source.name).read(_unpack(archive, m)) for m in members}
    # XlsxWriter stores 0 for every formula, and asks the program that opens the file to calculate.
    if any(part.awaits_calculation for part in parts.values()):
        for part in parts.values():
            part.uncalculated |= part.zeros
    return parts


def _unpack(archive: ZipFile, member: ZipInfo) -> Iterator[bytes]:
    if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise BadZipFile("it is compressed in a way that spreadsheets do not use")
    # zipfile stops at the declared size, so asking for one byte more shows up a false one.
    probe = copy(member)
    probe.file_size += 1
    size = 0
    with archive.open(probe) as stream:
        while chunk := stream.read(_CHUNK):
            size += len(chunk)
            yield chunk
    if size != member.file_size:
        raise BadZipFile(f"the unpacked size of {member.filename} is not the declared one")


class _Surveyor:
    def __init__(self, name: str) -> None:
        self._name = name
        self._part = Part()
        self._held_before: list[int] = []
        self._held = 0
        self._room = dict(_RELEASED)
        self._is_loaded = True
        self._since_tag = 0
        self._cell: dict[str, str] = {}
        self._is_formula = False
        self._stored = ""
        self._parser = expat.ParserCreate()
        self._parser.StartDoctypeDeclHandler = self._refuse_entities
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end

    def read(self, chunks: Iterator[bytes]) -> Part:
        try:
            for chunk in chunks:
                self._since_tag += len(chunk)
                self._parser.Parse(chunk)
                if self._since_tag > MAX_ROW_CHARACTERS:
                    raise row_too_long(self._name)
        except expat.ExpatError:
            # It is a picture, say, or damage that openpyxl will meet. Its size is still checked.
            for _ in chunks:
                pass
        return self._part

    def _refuse_entities(self, *_: object) -> None:
        raise InputError(
            f"{self._name} declares XML entities or a document type, which no spreadsheet "
            "program does. Save it again as .xlsx."
        )

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(":")[2]
        if not self._held_before:
            self._is_loaded = tag not in _NEVER_LOADED
        self._since_tag = 0
        self._held_before.append(self._held)
        self._held += self._is_loaded
        if len(self._held_before) > MAX_NESTING:
            raise nested_too_deeply(self._name)
        if self._held > _MAX_HELD:
            fix = "Copy the table into a new workbook"
            raise over_limit(self._name, "the unpacked size", _MAX_HELD, "XML elements", fix)
        if tag == "c":
            self._cell, self._is_formula, self._stored = attributes, False, ""
        elif tag == "f":
            self._is_formula = True
        elif tag == "v" and self._is_formula:
            self._parser.CharacterDataHandler = self._store
        elif tag == "vertAlign" and attributes.get("val") != "baseline":
            self._part.shifted.add(self._cell.get("r", ""))
        elif tag == "mergeCell":
            self._note_merge(attributes.get("ref", ""))
        elif tag == "calcPr":
            self._part.awaits_calculation = attributes.get("fullCalcOnLoad") in ("1", "true")

    def _store(self, text: str) -> None:
        self._stored = (self._stored + text.strip())[:2]

    def _end(self, tag: str) -> None:
        tag = tag.rpartition(":")[2]
        before = self._held_before.pop()
        if self._room.get(tag):
            self._room[tag] -= 1
            self._held = before
        elif tag == "c" and self._is_formula:
            self._parser.CharacterDataHandler = None
            if self._stored == "0":
                self._part.zeros.add(self._cell.get("r", ""))
            elif not self._stored and self._cell.get("t") not in ("str", "inlineStr"):
                self._part.uncalculated.add(self._cell.get("r", ""))

    def _note_merge(self, cells: str) -> None:
        from openpyxl.utils import range_boundaries

        column, first, _, last = range_boundaries(cells)
        if column and first and last and last > first:
            self._part.merges.setdefault(first, []).append((column, last))

"""xlsx workbooks, with each cell as a spreadsheet program shows it."""

import re
import warnings
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any
from xml.parsers import expat
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from tasks.errors import InputError
from tasks.items.tables.rows import (
    MAX_COLUMNS,
    MAX_NESTING,
    MAX_ROW_CHARACTERS,
    Cells,
    Number,
    Place,
    Rounded,
    SizeBudget,
    Table,
    TableFile,
    Unreadable,
    choose_sheets,
    find_header,
    named_rows,
    nested_too_deeply,
    over_limit,
    row_too_long,
)

_ESCAPE = re.compile(r"_x(00[01][0-9A-F])_")
_SHIFTS = {"superscript": "^", "subscript": "_"}

SparseRows = list[tuple[Place, dict[int, str]]]


def read_workbook(source: TableFile) -> list[Table]:
    try:
        sheets = _load(source)
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:
        # A damaged workbook can fail anywhere in openpyxl, with an error of any class.
        cause = str(error).strip().partition("\n")[0][:200].rstrip(".") or type(error).__name__
        raise InputError(
            f"{source.name} is not a readable workbook ({cause}). "
            "Save it again as .xlsx, with no password."
        ) from error
    has_header = {
        name: find_header((cells for _, cells in _grid(rows)), source.dialect) is not None
        for name, rows in sheets.items()
        if rows
    }
    chosen = choose_sheets(source, has_header, "sheet")
    return [
        Table(named_rows(source, _grid(sheets[name])), name if len(chosen) > 1 else None)
        for name in chosen
    ]


def _grid(rows: SparseRows) -> Iterator[Cells]:
    for place, cells in rows:
        yield place, [cells.get(column, "") for column in range(1, max(cells) + 1)]


def _load(source: TableFile) -> dict[str, SparseRows]:
    from openpyxl import load_workbook

    parts = _scan(source)
    budget = SizeBudget()
    with source.path.open("rb") as stream, warnings.catch_warnings():
        # They are about features that would be lost on saving.
        warnings.simplefilter("ignore")
        book: Any = load_workbook(
            stream, read_only=True, data_only=True, keep_links=False, rich_text=True
        )
        return {
            sheet.title: list(_rows(source, sheet, parts[sheet._worksheet_path], budget))
            for sheet in book.worksheets
        }


def _rows(
    source: TableFile, sheet: Any, part: "_ScanResult", budget: SizeBudget
) -> Iterator[tuple[Place, dict[int, str]]]:
    from openpyxl.cell.read_only import EMPTY_CELL

    name = f"{source.name}, sheet {sheet.title!r}"
    merged: dict[int, tuple[int, str]] = {}
    # Many cells may share one long text, which must not be copied for each.
    tidy = cache(_tidy)
    # The declared dimensions may be too small, which loses rows, or enormous.
    sheet.reset_dimensions()
    for number, row in enumerate(sheet.iter_rows(), start=1):
        if number > _LAST_ROW:
            raise over_limit(name, "the length", _LAST_ROW, "rows", "Delete the rows at the end")
        if not row:
            continue
        place = Place(name, "row", number)
        if len(row) > MAX_COLUMNS:
            raise over_limit(place, "the width", MAX_COLUMNS, "columns", "Delete the last ones")
        texts = ((cell.column, _text(cell, part, tidy)) for cell in row if cell is not EMPTY_CELL)
        cells = {column: text for column, text in texts if text}
        if cells:
            # A cell that is merged down a column, such as a passage, belongs to each of its rows.
            merged = {column: span for column, span in merged.items() if span[0] >= number}
            cells = {column: text for column, (_, text) in merged.items()} | cells
            for column, last in part.merges.get(number, ()):
                if column in cells:
                    merged[column] = last, cells[column]
        size = sum(map(len, cells.values()))
        if size > MAX_ROW_CHARACTERS:
            raise row_too_long(place)
        budget.add(place, rows=bool(cells), cells=len(row), unpacked=size)
        if cells:
            yield place, cells


def _text(cell: Any, part: "_ScanResult", tidy: Callable[[str], str]) -> str:
    value = cell.value
    if part.uncalculated and cell.coordinate in part.uncalculated:
        return Unreadable(
            f"the formula in {cell.coordinate} has no stored value; "
            "open the workbook in a spreadsheet program and save it"
        )
    if part.shifted and cell.coordinate in part.shifted:
        return Unreadable(
            f"cell {cell.coordinate} has raised or lowered text; write it like 10^3, or "
            "open the workbook in a spreadsheet program and save it"
        )
    if value is None:
        return ""
    if cell.data_type == "e":
        return Unreadable(f"cell {cell.coordinate} holds the error {value[:20]}; correct it")
    if isinstance(value, str):
        return tidy(value)
    if isinstance(value, list):
        return tidy("".join(map(_rich_text, value)))
    return _displayed(value, cell.number_format)


def _rich_text(run: Any) -> str:
    """A stretch of formatted text. Flattened, 10 with a raised 3 would be 103."""
    text = str(run)
    sign = _SHIFTS.get(getattr(getattr(run, "font", None), "vertAlign", None) or "")
    if not sign or not text.strip():
        return text
    return f"{sign}{text}" if text.isdigit() or len(text) == 1 else f"{sign}({text})"


def _tidy(text: str) -> str:
    plain = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text)
    return plain.replace("\r\n", "\n").replace("\r", "\n").strip()


# Checking the XML


_LAST_ROW = 1_048_576
_CHUNK = 1 << 16
# openpyxl frees a row's or a shared text's elements after reading it, and holds all others.
_RELEASED = {"row": _LAST_ROW, "si": 4_000_000}
_MAX_HELD = 500_000
_NEVER_LOADED = ("calcChain", "pivotCacheRecords", "externalLink")


@dataclass
class _ScanResult:
    merges: dict[int, list[tuple[int, int]]] = field(default_factory=dict)
    """By first row, the column and last row of each cell that is merged downwards."""
    uncalculated: set[str] = field(default_factory=set)
    shifted: set[str] = field(default_factory=set)
    """Cells with raised or lowered text of their own, which openpyxl would flatten."""
    zeros: set[str] = field(default_factory=set)
    """Formulas whose stored value is 0."""
    awaits_calculation: bool = False


def _scan(source: TableFile) -> dict[str, _ScanResult]:
    """Stream through the workbook's XML parts once, before openpyxl opens it.

    openpyxl sets no limits, and its streaming mode hides merged cells and uncalculated formulas.
    """
    with ZipFile(source.path) as archive:
        members = archive.infolist()
        SizeBudget().add(source.name, unpacked=sum(member.file_size for member in members))
        parts = {m.filename: _Scanner(source.name).read(_unpack(archive, m)) for m in members}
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


class _Scanner:
    def __init__(self, name: str) -> None:
        self._name = name
        self._part = _ScanResult()
        self._held_before: list[int] = []
        self._held = 0
        self._room = dict(_RELEASED)
        self._is_loaded = True
        self._since_tag = 0
        self._cell: dict[str, str] = {}
        self._is_formula = False
        self._stored = ""
        self._parser = expat.ParserCreate()
        self._parser.StartDoctypeDeclHandler = self._reject_entities
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end

    def read(self, chunks: Iterator[bytes]) -> _ScanResult:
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

    def _reject_entities(self, *_: object) -> None:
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


# Number and date formats


_FORMAT_TOKEN = re.compile(
    r'"[^"]*"|[\\_*].|\[[^\]]*\]|general|am/pm|y+|m+|d+|h+|s+(?:\.0+)?'
    r"|(?:[#0]+ )?[#?]+/(?:[#?]+|\d+)|\.?[#0?][#0?,]*(?:\.[#0?]*,*)?(?:e[+-]0+)?|.",
    re.IGNORECASE | re.DOTALL,
)
_DIGITS = re.compile(r"\.?[#0?]")
_LONGEST_FORMAT = 255
_EXACT = Context(prec=1000, rounding=ROUND_HALF_UP)
# These follow the computer's locale, so the file does not say how they look.
_LOCAL_DATES = ("mm-dd-yy", "m/d/yy h:mm", "General")


def _displayed(value: object, code: str) -> str:
    code = code if len(code) <= _LONGEST_FORMAT else "General"
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _number(value, code)
    if isinstance(value, date | time | timedelta) and code not in _LOCAL_DATES:
        return _datetime(value, _sections(code)[0])
    return str(value).removesuffix(" 00:00:00")


@lru_cache(maxsize=256)
def _sections(code: str) -> list[list[str]]:
    """The tokens for positive numbers, then any for negative ones and for zero."""
    sections: list[list[str]] = [[]]
    for token in _FORMAT_TOKEN.findall(code):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections


def _literal(token: str) -> str:
    if token.startswith("[$"):
        return token[2:-1].partition("-")[0]
    if token[0] in '"\\':
        return token[1:].removesuffix('"')
    return "" if token[0] in "[_*" else token


def _number(value: float, code: str) -> str:
    # Spreadsheets keep 15 digits, which hides the noise in 0.1 + 0.2.
    exact = Decimal(value if isinstance(value, int) else f"{value:.15g}")
    general = f"{exact:f}" if abs(exact.adjusted()) < 21 else f"{exact:E}"
    sections = _sections(code)
    has_own_sign = value < 0 and len(sections) > 1
    tokens = sections[1 if has_own_sign else 0]
    slots = [t for t in tokens if _DIGITS.match(t) or t.lower() == "general"]
    if code == "General" or not slots or re.search(r"\[[<>=]", code):
        return Number(general)
    size = _EXACT.scaleb(abs(exact), 2 * tokens.count("%"))
    if len(slots) == 1:
        texts = [general.lstrip("-") if slots[0].isalpha() else _digits(size, slots[0])]
    elif set("".join(slots)) <= set("0#") and size == int(size):
        texts = _spread(int(size), slots)
    else:
        return Number(general)
    digits = "".join(texts)
    shown = "".join(texts.pop(0) if t in slots else _literal(t) for t in tokens).strip()
    # A format may show the sign by colour alone, or by brackets.
    if value < 0 and "-" not in "".join(_literal(t) for t in tokens if t not in slots):
        shown = "-" + (shown.replace("(", "").replace(")", "") if has_own_sign else shown)
    is_plain = re.fullmatch(r"[\d,.]+", digits)
    return Rounded(shown) if is_plain and Decimal(digits.replace(",", "")) != size else shown


def _spread(number: int, slots: list[str]) -> list[str]:
    """Digits over several groups, as in 000-0000."""
    digits = str(number).zfill(sum(slot.count("0") for slot in slots))
    groups: list[str] = []
    for slot in reversed(slots[1:]):
        digits, group = digits[: -len(slot)], digits[-len(slot) :]
        groups.insert(0, group)
    return [digits, *groups]


def _digits(size: Decimal, pattern: str) -> str:
    if "/" in pattern:
        return _fraction(size, pattern)
    pattern, scientific, exponent = pattern.upper().partition("E")
    if scientific:
        power = size.adjusted() if size else 0
        return f"{_digits(size.scaleb(-power), pattern)}E{power:+0{len(exponent)}}"
    bare = pattern.rstrip(",")
    size = _EXACT.scaleb(size, -3 * (len(pattern) - len(bare)))
    before, _, after = bare.partition(".")
    whole, _, part = f"{_EXACT.quantize(size, Decimal(1).scaleb(-len(after))):f}".partition(".")
    whole = f"{int(whole):,}" if "," in before else whole.zfill(before.count("0"))
    part = part.rstrip("0").ljust(after.count("0"), "0")
    return f"{whole}.{part}" if part else whole


def _fraction(size: Decimal, pattern: str) -> str:
    below = pattern.partition("/")[2]
    if below.isdigit() and int(below):
        denominator = int(below)
    else:
        denominator = Fraction(size).limit_denominator(10 ** len(below) - 1).denominator
    numerator = round(size * denominator)
    whole, rest = divmod(numerator, denominator) if " " in pattern else (0, numerator)
    return " ".join([str(whole)] * bool(whole) + [f"{rest}/{denominator}"] * bool(rest)) or "0"


def _datetime(value: date | time | timedelta, tokens: list[str]) -> str:
    start = datetime(1899, 12, 31)
    if isinstance(value, timedelta):
        moment = start + value
    elif isinstance(value, time):
        moment = datetime.combine(start, value)
    else:
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    codes = [token.lower() for token in tokens]
    hour = (moment.hour % 12 or 12) if "am/pm" in codes else moment.hour
    elapsed = int((moment - start).total_seconds())
    numbers = {"d": moment.day, "h": hour, "m": moment.month, "s": moment.second}
    totals = {"h": elapsed // 3600, "m": elapsed // 60, "s": elapsed}
    words = {"mmm": "%b", "mmmm": "%B", "ddd": "%a", "dddd": "%A", "am/pm": "%p"}
    units = [(index, c.lstrip("[")[:1]) for index, c in enumerate(codes) if _is_unit(c)]
    # "m" is the minute after an hour or before a second, and otherwise the month.
    minutes = {
        index
        for n, (index, unit) in enumerate(units)
        if unit == "m"
        and ((n and units[n - 1][1] == "h") or "s" in dict(units[n : n + 2]).values())
    }

    def show(index: int, code: str) -> str:
        if code in words:
            return moment.strftime(words[code])
        if not _is_unit(code):
            return _literal(tokens[index])
        if code[0] == "[":
            return f"{totals[code[1]]:0{len(code) - 2}}"
        if code[0] == "y":
            return str(moment.year)[-2 if len(code) <= 2 else 0 :]
        code, point, places = code.partition(".")
        number = moment.minute if index in minutes else numbers[code[0]]
        return f"{number:0{min(len(code), 2)}}{point}" + f"{moment.microsecond:06}"[: len(places)]

    return "".join(show(index, code) for index, code in enumerate(codes)).strip()


def _is_unit(code: str) -> bool:
    return bool(re.fullmatch(r"[ymdhs]+(?:\.0+)?|\[[hms]+\]", code))

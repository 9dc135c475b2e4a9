"""A report's files: the page, each figure as SVG and each table as CSV."""

import io
import re
import uuid
from collections.abc import Sequence
from html import escape
from pathlib import Path

from arena.analysis.export import write_rows
from arena.report.parts import Plate, Report, Table
from arena.results.influence import fit_for_xml

_SIZE = re.compile(r'<svg [^>]*?width="([\d.]+)" height="([\d.]+)"')
_COLUMNS = 3
_GAP = 12


def file_name(name: str, ending: str) -> str:
    return f"{re.sub(r'[^A-Za-z0-9_-]', '_', name)}.{ending}"


def as_csv(table: Table) -> bytes:
    file = io.BytesIO()
    write_rows([table.header, *table.rows], file)
    return file.getvalue()


def as_svg(plate: Plate) -> bytes:
    """All its panels on one sheet."""
    columns = 2 if len(plate.drawings) == 4 else _COLUMNS
    sizes = [_size(drawing) for drawing in plate.drawings]
    step = max(width for width, _ in sizes) + _GAP
    placed, top = [], 0.0
    for start in range(0, len(sizes), columns):
        for column, drawing in enumerate(plate.drawings[start : start + columns]):
            placed.append(f'<g transform="translate({column * step:g},{top:g})">{drawing}</g>')
        top += max(height for _, height in sizes[start : start + columns]) + _GAP
    width, height = min(len(sizes), columns) * step - _GAP, top - _GAP
    title, caption = (escape(fit_for_xml(text)) for text in (plate.title, plate.caption))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:g}" height="{height:g}" '
        f'viewBox="0 0 {width:g} {height:g}"><title>{title}</title><desc>{caption}</desc>'
        f'<rect width="100%" height="100%" fill="white"/>{"".join(placed)}</svg>\n'
    ).encode()


def _size(drawing: str) -> Sequence[float]:
    found = _SIZE.match(drawing)
    assert found, drawing[:200]
    return [float(side) for side in found.groups()]


def export(report: Report, folder: Path) -> tuple[int, int]:
    """Gives the numbers of figures and of tables."""
    folder.mkdir(parents=True, exist_ok=True)
    for plate in report.plates:
        replace_file(folder / file_name(plate.name, "svg"), as_svg(plate))
    for table in report.tables:
        replace_file(folder / file_name(table.name, "csv"), as_csv(table))
    return len(report.plates), len(report.tables)


def replace_file(path: Path, content: bytes) -> None:
    """A reader sees the old file or the new one, and a full disk leaves the old."""
    draft = path.with_name(f".arena-{uuid.uuid4().hex}.part")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)

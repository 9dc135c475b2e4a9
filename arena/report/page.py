"""Put a report together, and write it as one page, or as SVG and CSV files."""

import io
import re
import uuid
from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from html import escape
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Template
from markupsafe import Markup

from arena.analysis.export import write_csv_rows
from arena.formatting import counted
from arena.report import sections
from arena.report import sections as accounting
from arena.report.first_screen import first_screen
from arena.report.parts import CodeBlock, DataTable, FigureBlock, ReportPage
from arena.report.reproduce import settings_section
from arena.report.runs import NamedRun, differences, name_runs, tasks_of
from arena.report.svg import render_svgs
from arena.results import summary as wording
from arena.results.episodes import xml_safe
from arena.results.scoreboard import Scoreboard
from arena.web import own_style, templates
from tasks.catalog import summaries_of

_SIZE = re.compile(r'<svg [^>]*?width="([\d.]+)" height="([\d.]+)"')
_COLUMNS = 3
_GAP = 12
_LARGEST = 9_000_000


class _SizeLimits(NamedTuple):
    """On download links, which embed a second copy of everything, table rows and panels."""

    link_bytes: int
    rows: int
    panels: int | None


_SIZE_LIMITS = (
    _SizeLimits(3_000_000, 600, None),
    _SizeLimits(500_000, 100, None),
    _SizeLimits(0, 40, 12),
    _SizeLimits(0, 40, 4),
)


def build_report(boards: Sequence[Scoreboard], examples: bool = False) -> ReportPage:
    runs = name_runs(boards)
    tasks = tasks_of(runs)
    shown = [task for task in tasks.values() if wording.is_shown(task)]
    parts = [sections.task_section(task, runs) for task in shown]
    for summary in summaries_of(tasks.values()).values():
        parts += sections.suite_section(summary, runs)
    report = ReportPage(
        title=", ".join(run.name for run in runs),
        overview=_overview(runs, [task.name for task in shown if task.listed]),
        warnings=[*accounting.incomplete(runs), *differences(runs)],
        first_screen=first_screen(runs, examples),
        sections=[
            *sections.profile_section(runs, tasks),
            *parts,
            *([accounting.failure_section(runs, list(tasks))] if tasks else []),
            accounting.cost_section(runs),
            settings_section(runs),
        ],
    )
    return drawn(report)


def drawn(report: ReportPage) -> ReportPage:
    svgs = iter(render_svgs([panel.spec for figure in report.figures for panel in figure.panels]))
    for figure in report.figures:
        figure.svgs = list(islice(svgs, len(figure.panels)))
    return report


def _overview(runs: Sequence[NamedRun], tasks: Sequence[str]) -> str:
    agents = [run.agents[label] for run in runs for label in run.board.manifest.subjects()]
    simulated = sum(agent.simulated for agent in agents)
    done = sum(run.board.episodes["done"] for run in runs)
    who = counted(len(agents), "agent") + (f" ({simulated} simulated)" if simulated else "")
    return f"{who}, {counted(len(tasks), 'task')}, {counted(done, 'episode')}"


def render(report: ReportPage) -> str:
    """Tries ever tighter limits, until the page is small enough to send."""
    style = own_style("arena.report", "report.css")
    for limits in _SIZE_LIMITS:
        link = _Links(limits.link_bytes)
        page = _template().render(report=report, style=style, link=link, limits=limits)
        if len(page.encode()) <= _LARGEST:
            break
    return page


@cache
def _template() -> Template:
    environment = templates("arena.report")
    environment.filters["cell"] = _cell
    environment.globals["kind"] = lambda block: type(block).__name__
    return environment.get_template("report.html")


class _Links:
    """Files to download from the page, for as long as there is room."""

    def __init__(self, room: int) -> None:
        self._room = room

    def __call__(self, block: FigureBlock | DataTable | CodeBlock) -> Markup:
        match block:
            case FigureBlock():
                name, kind, content = file_name(block.name, "svg"), "image/svg+xml", as_svg(block)
            case DataTable():
                name, kind, content = file_name(block.name, "csv"), "text/csv", as_csv(block)
            case CodeBlock():
                name, kind, content = str(block.file_name), "text/plain", block.text.encode()
        data = b64encode(content).decode()
        if len(data) > self._room and not isinstance(block, CodeBlock):
            return Markup('<span class="faint">{} (with --export)</span>').format(name)
        self._room -= len(data)
        link = Markup('<a download="{0}" href="data:{1};base64,{2}">{0}</a>')
        return link.format(name, kind, data)


def _cell(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.2g}" if 0 < abs(value) < 0.001 else f"{value + 0.0:,.3f}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def export(report: ReportPage, folder: Path) -> tuple[int, int]:
    """Write each figure and table to the folder, and return how many of each."""
    folder.mkdir(parents=True, exist_ok=True)
    for figure in report.figures:
        replace_file(folder / file_name(figure.name, "svg"), as_svg(figure))
    for table in report.tables:
        replace_file(folder / file_name(table.name, "csv"), as_csv(table))
    return len(report.figures), len(report.tables)


def file_name(name: str, ending: str) -> str:
    return f"{re.sub(r'[^A-Za-z0-9_-]', '_', name)}.{ending}"


def as_csv(table: DataTable) -> bytes:
    file = io.BytesIO()
    write_csv_rows([table.header, *table.rows], file)
    return file.getvalue()


def as_svg(figure: FigureBlock) -> bytes:
    """All its panels on one sheet."""
    columns = 2 if len(figure.svgs) == 4 else _COLUMNS
    sizes = [_size(svg) for svg in figure.svgs]
    step = max(width for width, _ in sizes) + _GAP
    placed, top = [], 0.0
    for start in range(0, len(sizes), columns):
        for column, svg in enumerate(figure.svgs[start : start + columns]):
            placed.append(f'<g transform="translate({column * step:g},{top:g})">{svg}</g>')
        top += max(height for _, height in sizes[start : start + columns]) + _GAP
    width, height = min(len(sizes), columns) * step - _GAP, top - _GAP
    title, caption = (escape(xml_safe(text)) for text in (figure.title, figure.caption))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:g}" height="{height:g}" '
        f'viewBox="0 0 {width:g} {height:g}"><title>{title}</title><desc>{caption}</desc>'
        f'<rect width="100%" height="100%" fill="white"/>{"".join(placed)}</svg>\n'
    ).encode()


def _size(svg: str) -> Sequence[float]:
    found = _SIZE.match(svg)
    assert found, svg[:200]
    return [float(side) for side in found.groups()]


def replace_file(path: Path, content: bytes) -> None:
    """A reader sees the old file or the new one, and a full disk leaves the old."""
    draft = path.with_name(f".arena-{uuid.uuid4().hex}.part")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)

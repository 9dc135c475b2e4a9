"""Print a scorecard: one table, what each agent should fix first, and the warnings."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from textwrap import wrap

from rich.cells import cell_len, chop_cells
from rich.text import Text

from arena.analysis.compare import AgentScores
from arena.analysis.scorecard import LOWER_IS_BETTER, STANDINGS, Row, Scorecard
from arena.formatting import counted, figure, listed
from arena.results import summary as wording
from arena.terminal import console, one_line, wrapped
from scoring.profile import PROFILE

_WIDEST_NAME = 22
_LOWER = "↓"
_STYLES = {
    "best": "bold green",
    "top": "bold green",
    "worse": "bold red",
    "weak": "bold red",
    None: "bold",
}


def table_lines(card: Scorecard) -> list[Text]:
    """With a column for each agent if that fits the terminal, and else as a ranking."""
    # The intervals of simulated agents beside real ones give way first.
    tables = (_columns(*_agents_across(card, some)) for some in (card.agents, card.ranked))
    width = math.inf if len(card.agents) <= 2 else console().width
    if not (lines := next((each for each in tables if each[0].cell_len <= width), None)):
        return ranking_lines(card)
    legend = [f"{name}: {meaning}." for name, meaning in card.marks.items()]
    title = Text(f"{_subject(card)}: scores with 95% intervals", "bold")
    return [title, *lines, *_legend(card, legend)]


def ranking_lines(card: Scorecard) -> list[Text]:
    agents, by = card.order
    titles = [
        wrap(label_of(row), 10, break_long_words=False, break_on_hyphens=False) for row in card.rows
    ]
    body = [
        [Text(_name(agent)), *(_ranked_cell(row, agent.name) for row in card.rows)]
        for agent in agents
    ]
    is_marked = "worse" in card.marks
    legend = [f"*: {STANDINGS['top']}."] * is_marked + ["`arena score` has the intervals."]
    order = f", best first by {one_line(by)}" if by else ""
    title = Text(f"{_subject(card)}: {counted(len(agents), 'agent')}{order}", "bold")
    return [title, *_columns([[""], *titles], body), *_legend(card, legend)]


def _subject(card: Scorecard) -> str:
    if card.spans_tasks:
        means = "Means over " if all(row.task == PROFILE for row in card.rows) else ""
        return f"{means}{len(card.tasks)} tasks"
    return one_line(*card.tasks)


def label_of(row: Row) -> str:
    label = one_line(row.ability.label)
    if row.direction == LOWER_IS_BETTER:
        return f"{label} {_LOWER}"
    return f"{label} ({row.direction})" if row.direction else label


def direction_key(rows: Iterable[Row]) -> list[str]:
    return [f"{_LOWER}: {LOWER_IS_BETTER}."] * any(r.direction == LOWER_IS_BETTER for r in rows)


def _source(card: Scorecard, row: Row) -> str:
    """The name under which `arena score` has it."""
    return row.task if card.spans_tasks and row.task != PROFILE else row.metric


def _name(agent: AgentScores) -> str:
    return wording.shown_name(one_line(agent.name), agent.simulated)


def _agents_across(
    card: Scorecard, with_intervals: Sequence[AgentScores]
) -> tuple[list[list[str]], list[list[Text]]]:
    titles = [
        [*_name_lines(each.name), *[wording.SIMULATED] * each.simulated] for each in card.agents
    ]
    names, body = {each.name for each in with_intervals}, []
    for row in card.rows:
        source = _source(card, row)
        values = [Text(label_of(row))]
        intervals = [Text("" if source == row.ability.label else f"  {one_line(source)}", "dim")]
        for agent in card.agents:
            score, standing = row.scores.get(agent.name), row.standings.get(agent.name)
            value = figure(score.value) if score else ""
            values.append(Text(f"{standing} {value}" if standing else value, _STYLES[standing]))
            span = wording.interval_of(score) if score and agent.name in names else ""
            intervals.append(Text(span, "dim"))
        body += [values, intervals]
    return [[""], *titles], body


def _name_lines(name: str) -> list[str]:
    """A long name breaks after a colon, a slash or a hyphen."""
    lines = [""]
    for part in re.findall(r"[^:/@-]*[:/@-]*", one_line(name)):
        if lines[-1] and cell_len(lines[-1] + part) > _WIDEST_NAME:
            lines.append("")
        lines[-1:] = chop_cells(lines[-1] + part, _WIDEST_NAME) or [""]
    return [line for line in lines if line]


def _ranked_cell(row: Row, agent: str) -> Text:
    value = figure(row.scores[agent].value) if agent in row.scores else ""
    leads = row.standings.get(agent) in ("best", "top")
    return Text(f"*{value}", _STYLES["best"]) if leads else Text(value)


def _columns(titles: Sequence[Sequence[str]], body: Sequence[Sequence[Text]]) -> list[Text]:
    """Each title is a list of lines. All columns but the first are aligned right."""
    header = [[*map(Text, line)] for line in zip_longest(*map(reversed, titles), fillvalue="")]
    rows = [*reversed(header), *body]
    widths = [max(cell.cell_len for cell in column) for column in zip(*rows, strict=True)]
    for row in rows:
        for place, (cell, width) in enumerate(zip(row, widths, strict=True)):
            cell.align("right" if place else "left", width)
    lines = [Text("  ").join(row) for row in rows]
    lines.insert(len(header), Text("─" * lines[0].cell_len, "dim"))
    return lines


def _legend(card: Scorecard, marks: Sequence[str]) -> list[Text]:
    unlabelled = (row for row in card.rows if row.ability.label == row.metric and row.meaning)
    parts = [f"{row.metric}: {row.meaning}." for row in unlabelled]
    parts += [*marks, *direction_key(card.rows)]
    parts = [*filter(None, [card.remark_on_differences]), *parts]
    if card.left_out:
        parts.append(f"`arena score` has {card.left_out}.")
    informed = [row for row in card.rows if row.blind is not None]
    names = (f'"{row.ability.label}"' if card.spans_tasks else row.metric for row in informed)
    if blind := [f"{figure(row.blind)} on {n}" for row, n in zip(informed, names, strict=True)]:
        parts.append(f"The {wording.BLIND}, which ignores the question, gets {listed(blind)}.")
    return wrapped(" ".join(parts), style="dim") if parts else []


def advice_lines(card: Scorecard) -> Iterator[Text]:
    """Among many agents, those with the same advice share a line."""
    names_by_advice = defaultdict(list)
    for agent in card.agents:
        if advice := card.advice(agent):
            names_by_advice[advice, agent.name * (len(card.agents) <= 6)].append(agent.name)
    if not names_by_advice:
        return
    yield from (Text(), Text("What to fix first" if card.gives_advice else "In short", "bold"))
    for (advice, _), names in names_by_advice.items():
        who = one_line(listed(names))
        lines = wrapped(f"{who}: {advice}", first="  ", rest="    ")
        lines[0].stylize("bold", 2, 2 + cell_len(who))
        yield from lines


def warning_lines(warnings: Sequence[str], room: int | None, rest_in: str) -> list[Text]:
    """As many as fit in `room` lines, and always the first. `rest_in` says where the others are."""
    if not warnings:
        return []
    lines = [Text(), Text("Warnings", "bold yellow")]
    for place, warning in enumerate(warnings):
        more = wrapped(warning, first="  ", rest="    ")
        left = len(warnings) - place
        if place and room is not None and len(lines) + len(more) + (left > 1) > room:
            return [*lines, Text(f"  And {left} more: {rest_in}")]
        lines += more
    return lines

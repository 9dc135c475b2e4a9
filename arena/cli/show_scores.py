"""Print scores: the closing tables of a run, and the full list."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from arena.formatting import figure, interval
from arena.results import summary as wording
from arena.results.scoreboard import Scoreboard
from arena.results.summary import ByAgent, Headlines
from arena.terminal import aligned, console, one_line, safe, say
from graphs.records import GROUP
from scoring.profile import AXES, GAP, PROFILE
from scoring.stats.estimates import Score
from tasks.catalog import summaries_of
from tasks.parts.report import ACROSS, Summary

_INTERVAL_WIDTH = len("-0.00 to 0.00")
_WIDEST_NAME = 24


def _name(board: Scoreboard, agent: str, separator: str = " ") -> str:
    mark = f"{separator}{wording.SIMULATED}" if board.is_simulated(agent) else ""
    return one_line(agent) + mark


def show_all_scores(board: Scoreboard) -> None:
    for task, by_agent in board.tables().items():
        for agent, scores in by_agent.items():
            heading = "; ".join([_name(board, agent), *board.caveats(task, agent)])
            show_scores(f"{task}: {heading}", scores.values())
        if task in board.scores and (context := board.tasks[task].report.context):
            say(f"{context}\n")


def show_scores(heading: str, scores: Iterable[Score]) -> None:
    say(one_line(heading), style="bold")
    rows = [
        (s.metric, figure(s.value), interval(s.low, s.high), s.n, figure(s.floor), s.note or "")
        for s in scores
    ]
    header = ("metric", "value", "95% interval", "n", "floor", "note")
    say("\n".join(aligned([header, *rows])) + "\n")


def show_headlines(board: Scoreboard) -> None:
    out = console()
    for name, by_agent in board.scores.items():
        task = board.tasks[name]
        if not wording.is_shown(task):
            continue
        caveat = "" if task.validated else f" ({wording.UNVALIDATED})"
        out.print(f"\n{name}: scores with 95% intervals{caveat}", style="bold")
        own, members = wording.headlines(task, by_agent, lambda agent: agent == GROUP)
        _show_headlines(out, board, name, own)
        if task.report.context:
            _print_trimmed(out, Padding(Text(task.report.context), (1, 0, 0, 0)))
        if members:
            out.print(f"\n{name}: its members", style="bold")
            _show_headlines(out, board, name, members)
    for summary in summaries_of(board.tasks.values()).values():
        _show_suite(out, board, summary)
    if board.profiles:
        _show_profiles(out, board)


def _show_table(
    out: Console, board: Scoreboard, task: str, by_agent: ByAgent, headline: Mapping[str, str]
) -> None:
    headline = {metric: headline[metric] for metric in _defined(headline, by_agent)}
    _print_tables(out, board, task, by_agent, list(headline))
    legend = Table.grid(padding=(0, 2))
    for row in (*headline.items(), ("floor", wording.FLOOR)):
        legend.add_row(*map(safe, row), style="dim")
    _print_trimmed(out, legend)
    out.print()


def _defined(metrics: Collection[str], by_agent: ByAgent) -> list[str]:
    """A score that no agent has needs no row. The remarks under the table give its reason."""
    found = [m for m in metrics if any(s[m].value is not None for s in by_agent.values())]
    return found or list(metrics)


def _show_headlines(out: Console, board: Scoreboard, task: str, shown: Headlines) -> None:
    _show_table(out, board, task, shown.by_agent, shown.metrics)
    if shown.additions:
        out.print(f"{task}: {wording.BEYOND_THE_PAPER}", style="bold")
        _show_table(out, board, task, shown.by_agent, shown.additions)
    for agent, scores in shown.by_agent.items():
        sentence = shown.describe(scores) if shown.describe else "has the scores above."
        _print_trimmed(out, Text.assemble((_name(board, agent), "bold"), " ", sentence))
        remarks = wording.remarks(board.tasks[task], [*shown.metrics, *shown.additions], scores)
        for remark in (*board.caveats(task, agent), *remarks):
            _print_trimmed(out, Padding(Text(safe(remark), "dim"), (0, 0, 0, 2)))


def _show_suite(out: Console, board: Scoreboard, summary: Summary) -> None:
    by_agent = dict(board.summaries[summary.name])
    across = by_agent.pop(ACROSS, {})
    known = wording.measured(summary, by_agent)
    if not known:
        return
    out.print(f"\n{summary.name}: across its tasks", style="bold")
    _show_table(out, board, summary.name, by_agent, known)
    named = {_name(board, agent): scores for agent, scores in by_agent.items()}
    for name, scores in named.items():
        _print_trimmed(out, Text.assemble((name, "bold"), " ", summary.describe(scores)))
    if defined := [score for score in across.values() if score.value is not None]:
        say("")
        show_scores(f"{summary.name}: {_name(board, ACROSS)}", defined)
    out.print(f"\n{summary.name}: published figures, on other items", style="bold")
    _print_trimmed(out, Text(summary.about_published, "dim"))
    say("\n".join(aligned(summary.published)))


def _show_profiles(out: Console, board: Scoreboard) -> None:
    out.print(f"\n{PROFILE}: across the tasks, from 0 (baseline) to 1 (ideal)", style="bold")
    _print_tables(out, board, PROFILE, board.profiles, _defined([*AXES, GAP], board.profiles))
    for note in wording.profile_notes(board.profiles):
        _print_trimmed(out, Text(one_line(note), "dim"))


def _print_tables(
    out: Console, board: Scoreboard, task: str, by_agent: ByAgent, metrics: list[str]
) -> None:
    for agents in _fitting(list(by_agent), out.width - max(map(len, metrics)) - 7):
        table = _table(board, metrics, {agent: by_agent[agent] for agent in agents})
        if task in board.scores:
            table.add_row("episodes", *(str(board.scored[task, a]) for a in agents), style="dim")
        _print_trimmed(out, table)
        out.print()


def _print_trimmed(out: Console, renderable: Table | Text | Padding) -> None:
    with out.capture() as captured:
        out.print(renderable)
    out.file.write("".join(f"{line.rstrip()}\n" for line in captured.get().splitlines()))


def _fitting(agents: list[str], room: int) -> Iterator[list[str]]:
    """The agents in groups, each of which fits the terminal's width."""
    group: list[str] = []
    used = 0
    for agent in agents:
        width = max(_INTERVAL_WIDTH, min(cell_len(one_line(agent)), _WIDEST_NAME)) + 2
        if group and used + width > room:
            yield group
            group, used = [], 0
        group.append(agent)
        used += width
    yield group


def _table(board: Scoreboard, metrics: list[str], by_agent: ByAgent) -> Table:
    table = Table(box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0), pad_edge=False, show_edge=False)
    table.add_column("", overflow="fold")
    for agent in by_agent:
        title = Text(_name(board, agent, "\n"))
        table.add_column(title, justify="right", max_width=_WIDEST_NAME, overflow="fold")
    table.add_column("floor", justify="right")
    for metric in metrics:
        scores = [scores[metric] for scores in by_agent.values()]
        cells = [
            Text.assemble((figure(s.value), "bold"), "\n", (interval(s.low, s.high), "dim"))
            for s in scores
        ]
        table.add_row(metric, *cells, figure(wording.highest_floor(scores)))
    return table

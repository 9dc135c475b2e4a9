"""Comparisons and trends for reading."""

from collections.abc import Sequence
from itertools import groupby

from arena.analysis.compare.contenders import Contender
from arena.analysis.compare.pairs import UNDECIDED, Comparison
from arena.analysis.compare.trends import TrendRow
from arena.formatting import figure, interval
from arena.terminal import aligned, one_line, say
from scoring.stats.differences import SMALLEST_OF_INTEREST
from scoring.stats.missing import COVERS_MISSING
from tasks.task import Task


def _p(value: float | None) -> str:
    return "" if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"


def show_comparisons(rows: Sequence[Comparison], contenders: Sequence[Contender]) -> None:
    simulated = {each.name for each in contenders if each.simulated}
    tasks = {each.name: each.tasks for each in contenders}
    header = ("metric", "first", "second", "difference", "95% interval", "p (Holm)", "the first is")
    for pair, group in groupby(rows, key=lambda row: (row.agent, row.other)):
        names = (f"{name} (simulated)" if name in simulated else name for name in pair)
        say(one_line(" against ".join(names)), style="bold")
        table: list[Sequence[str]] = [header]
        notes: dict[str, str] = {}
        for row in group:
            values = map(figure, (row.agent_value, row.other_value, row.difference))
            verdict = _verdict(row, tasks[row.agent].get(row.task))
            cells = (*values, interval(row.low, row.high), _p(row.p_holm), verdict)
            table.append((f"{row.task}.{row.metric}", *cells))
            if row.p is not None and COVERS_MISSING not in notes.get(row.task, ""):
                notes[row.task] = "; ".join(
                    filter(None, [f"paired on {row.items} items" * row.paired, row.note])
                )
        say("\n".join(aligned(table)))
        say("".join(f"{task}: {note}\n" for task, note in notes.items()), style="dim")
    tests = sum(row.p is not None for row in rows)
    say(
        f"Verdicts allow for the number of tests, {tests} (Holm), and the intervals do not. "
        "--metric and --agent make fewer.",
        style="dim",
    )


def _verdict(row: Comparison, task: Task | None) -> str:
    if row.verdict in ("higher", "lower") and task and row.metric in task.report.lower_is_better:
        return f"{row.verdict}, which is {'worse' if row.verdict == 'higher' else 'better'}"
    if row.verdict != UNDECIDED:
        return row.verdict if row.p is not None else f"{row.verdict}: {row.note}"
    if row.items_needed is None and max(-(row.low or 0), row.high or 0) >= SMALLEST_OF_INTEREST:
        if COVERS_MISSING in (row.note or ""):
            return f"{UNDECIDED}; the missing replies leave it open"
        return f"{UNDECIDED}; more participants may settle it"
    if row.items_needed is None:
        return f"{UNDECIDED}; any is below {SMALLEST_OF_INTEREST:g}"
    return f"{UNDECIDED}; about {row.items_needed:,} items would settle it"


def show_trends(rows: Sequence[TrendRow]) -> None:
    for by, group in groupby(rows, key=lambda row: row.by):
        trends = list(group)
        measure = "share of rank variance" if by == "family" else "rank correlation"
        say(f"\nBy {by}, across {'simulated ' * trends[0].simulated}agents", style="bold")
        table: list[Sequence[object]] = [
            ("ability", "agents", measure, "95% interval", "p (Holm)", "verdict", "")
        ]
        for row in trends:
            means = ", ".join(f"{name} {figure(x)}" for name, x in (row.means or {}).items())
            figures = figure(row.value), interval(row.low, row.high), _p(row.p_holm)
            table.append((row.metric, row.agents, *figures, row.verdict, means))
        say("\n".join(aligned(table)))
        for note in dict.fromkeys(row.note for row in trends if row.note):
            say(f"Caution: {note}.", style="yellow")

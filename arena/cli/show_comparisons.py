"""Print the results of `arena compare` and `arena team`."""

import math
from collections.abc import Sequence
from itertools import groupby

from arena.analysis.compare import Comparison
from arena.analysis.run_agents import ComparedAgent
from arena.analysis.teams import HeldOutResult, TeamResult
from arena.analysis.trends import TrendRow
from arena.formatting import dollars, figure, interval
from arena.terminal import aligned, one_line, say
from scoring.stats.differences import SMALLEST_OF_INTEREST, UNDECIDED
from scoring.stats.missing import COVERS_MISSING
from tasks.task import Task

_TEAM_VERDICTS = {
    "higher": "A team chosen this way beats the best single agent on held-out items.",
    "lower": "A team chosen this way does worse than the best single agent on held-out items.",
}
_NO_TEAM_VERDICT = "No detectable difference between the team and the best single agent."
_SEARCHES = {
    "exhaustive": "Every possible team was tried.",
    "greedy": "The search was greedy, and may have missed a better team.",
}


def show_comparisons(rows: Sequence[Comparison], agents: Sequence[ComparedAgent]) -> None:
    simulated = {each.name for each in agents if each.simulated}
    tasks = {each.name: each.tasks for each in agents}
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
    if row.verdict in ("higher", "lower") and task and task.report.best(row.metric) == -math.inf:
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


def _p(value: float | None) -> str:
    return "" if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"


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


def show_team(result: TeamResult) -> None:
    names = {
        each.agent: f"{each.agent} (simulated)" if each.simulated else each.agent
        for each in result.candidates
    }
    records = [
        (names[c.agent], _precise(c.accuracy), f"{c.coverage:.1%}") for c in result.candidates
    ]
    say("\n".join(aligned([("candidate", "accuracy", "answered"), *records])) + "\n")
    for title, outcome in (("Team", result.team), ("Best single agent", result.single)):
        members = " + ".join(names[agent] for agent in outcome.agents)
        stability = f"chosen in {outcome.folds_agreeing} of {result.folds} folds"
        say(one_line(f"{title}: {members}, {stability}"), style="bold")
    table = [
        ("held out", "score", "answered", "difference", "95% interval", "tokens/item", "cost/item"),
        _result_row("team, weighted by confidence", result.team),
        _result_row("team, plain vote", result.plain_vote),
        _result_row("best single agent", result.single),
    ]
    say("\n" + "\n".join(aligned(table)) + "\n")
    say(_TEAM_VERDICTS.get(result.verdict, _NO_TEAM_VERDICT), style="bold")
    for note in result.notes:
        say(one_line(note), style="yellow")
    say(
        f"Each of {result.items:,} items is scored by a team and an agent chosen without it. "
        f"{_SEARCHES[result.search]}\nThis estimates a vote on first answers, and not a debate.",
        style="dim",
    )


def _precise(value: float | None, sign: str = "") -> str:
    # Three places, since a team's gain is often a point or two.
    return "-" if value is None else f"{round(value, 3) + 0.0:{sign}.3f}"


def _result_row(title: str, outcome: HeldOutResult) -> Sequence[str]:
    gap, low, high = (_precise(x, "+") for x in (outcome.difference, outcome.low, outcome.high))
    return (
        title,
        _precise(outcome.score),
        f"{outcome.coverage:.1%}",
        *(("", "") if outcome.difference is None else (gap, f"{low} to {high}")),
        "-" if outcome.tokens is None else f"{outcome.tokens:,.0f}",
        "-" if outcome.cost is None else dollars(outcome.cost),
    )

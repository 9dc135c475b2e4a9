"""Print the results of `arena compare` and `arena team`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from arena.analysis.changes import Change
from arena.analysis.compare import Comparison, scores_of
from arena.analysis.run_agents import ComparedAgent
from arena.analysis.scorecard import build_scorecard
from arena.analysis.teams import HeldOutResult, TeamResult
from arena.analysis.trends import TrendRow
from arena.analysis.warnings import warnings_of
from arena.cli.show_scorecard import direction_key, label_of, table_lines, warning_lines
from arena.formatting import dollars, figure, interval, listed, signed
from arena.results.summary import shown_name
from arena.terminal import aligned, one_line, say, show, wrapped
from scoring.profile import PROFILE
from scoring.stats.differences import SMALLEST_OF_INTEREST

_MOST_TABLES = 3
_LINES_FOR_WARNINGS = 10
_TEAM_VERDICTS = {
    "higher": "A team chosen this way beats the best single agent on held-out items.",
    "lower": "A team chosen this way does worse than the best single agent on held-out items.",
}
_NO_TEAM_VERDICT = "No detectable difference between the team and the best single agent."
_SEARCHES = {
    "exhaustive": "Every possible team was tried.",
    "greedy": "The search was greedy, and may have missed a better team.",
}


def show_ranking(
    agents: Sequence[ComparedAgent], rows: Sequence[Comparison], metrics: Sequence[str]
) -> None:
    card = build_scorecard(map(scores_of, agents), rows, metrics)
    # The scorecard's own warnings cover missing replies.
    notes = (note for note in _pairing_notes(rows) if "replies" not in note)
    warnings = [*notes, *warnings_of(card)]
    show([*table_lines(card)] if card.rows else [])
    show(warning_lines(warnings, _LINES_FOR_WARNINGS, "see --pairs, or the report."))
    say("\nFor the size of each difference, add --pairs, or choose two with --agent.", style="dim")


def show_changes(changes: Sequence[Change], *, is_over_time: bool, in_full: bool) -> None:
    """`in_full` shows every score that was tested, with its p-value. Without it, many agents get
    their statements alone."""
    for change in changes:
        if is_over_time:
            show(wrapped(change.statement, rest="  ", style="bold"))
            if len(changes) > _MOST_TABLES and not in_full:
                continue
            say(one_line(f"Before is {change.before.folder}, and after is {change.after.folder}."))
        else:
            for letter, agent in (("A", change.after), ("B", change.before)):
                say(one_line(f"{letter}: {shown_name(agent.name, agent.simulated)}"), style="bold")
        say("\n".join(aligned(_change_rows(change, is_over_time, in_full))))
        tests = [each.test for each in change.scores if in_full or each.is_ability]
        notes = [*_paired_on(tests), *_pairing_notes(tests), *_untested(tests)]
        show(line for note in notes for line in wrapped(note, rest="  ", style="dim"))
        say("")
    count = sum(each.test.p is not None for change in changes for each in change.scores)
    legend = (
        f"A verdict allows for the number of tests, {count} (Holm), and an interval does not. "
        f'"About the same": the whole interval is within {SMALLEST_OF_INTEREST:g} of zero.'
    )
    rows = [] if in_full else [each.row for change in changes for each in change.main_scores]
    show(wrapped(" ".join([*direction_key(rows), legend]), style="dim"))


def _change_rows(change: Change, is_over_time: bool, in_full: bool) -> Iterator[Sequence[str]]:
    titles = ("before", "after", "change") if is_over_time else ("A", "B", "A - B")
    yield "", *titles, "95% interval", *["p (Holm)"] * in_full, "" if is_over_time else "A is"
    spans_tasks = len({each.test.task for each in change.scores} - {PROFILE}) > 1
    for each in change.scores if in_full else change.main_scores:
        test = each.test
        values = [figure(test.other_value), figure(test.agent_value)]
        name = f"{test.task}.{test.metric}" if spans_tasks or test.task == PROFILE else test.metric
        yield (
            name if in_full else label_of(each.row) if each.is_ability or not spans_tasks else name,
            *(values if is_over_time else reversed(values)),
            signed(test.difference),
            interval(test.low, test.high),
            *[_p(test.p_holm)] * in_full,
            "; ".join(filter(None, [each.outcome, each.remedy])),
        )


def _paired_on(rows: Sequence[Comparison]) -> Iterator[str]:
    counts = sorted({row.items for row in rows if row.paired and row.p is not None})
    if counts:
        span = f"{counts[0]:,}" + f" to {counts[-1]:,}" * (len(counts) > 1)
        yield f"Paired on {span} items."


def _pairing_notes(rows: Sequence[Comparison]) -> Iterator[str]:
    tasks_by_note: dict[str, dict[str, None]] = defaultdict(dict)
    for row in rows:
        if row.p is not None and row.task != PROFILE:
            for note in filter(None, (row.note or "").split("; ")):
                tasks_by_note[note][row.task] = None
    return (f"{listed(list(tasks), 3)}: {note}." for note, tasks in tasks_by_note.items())


def _untested(rows: Sequence[Comparison]) -> Iterator[str]:
    metrics_by_reason = defaultdict(list)
    for row in rows:
        if row.p is None and row.task != PROFILE:
            metrics_by_reason[row.note].append(row.metric)
    return (f"Not compared: {listed(m)} ({why})." for why, m in metrics_by_reason.items())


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

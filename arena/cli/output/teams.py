"""A chosen team for reading."""

from collections.abc import Sequence

from arena.analysis.compare.teams import Entry, Finding
from arena.formatting import dollars
from arena.terminal import aligned, one_line, say

_VERDICTS = {
    "higher": "A team chosen this way beats the best single agent on held-out items.",
    "lower": "A team chosen this way does worse than the best single agent on held-out items.",
}
_UNDECIDED = "No detectable difference between the team and the best single agent."
_SEARCHES = {
    "exhaustive": "Every possible team was tried.",
    "greedy": "The search was greedy, and may have missed a better team.",
}


def show_team(finding: Finding) -> None:
    names = {
        each.agent: f"{each.agent} (simulated)" if each.simulated else each.agent
        for each in finding.candidates
    }
    records = [
        (names[c.agent], _figure(c.accuracy), f"{c.coverage:.1%}") for c in finding.candidates
    ]
    say("\n".join(aligned([("candidate", "accuracy", "answered"), *records])) + "\n")
    for title, entry in (("Team", finding.team), ("Best single agent", finding.single)):
        members = " + ".join(names[agent] for agent in entry.agents)
        stability = f"chosen in {entry.folds_agreeing} of {finding.folds} folds"
        say(one_line(f"{title}: {members}, {stability}"), style="bold")
    table = [
        ("held out", "score", "answered", "difference", "95% interval", "tokens/item", "cost/item"),
        _row("team, weighted by confidence", finding.team),
        _row("team, plain vote", finding.plain_vote),
        _row("best single agent", finding.single),
    ]
    say("\n" + "\n".join(aligned(table)) + "\n")
    say(_VERDICTS.get(finding.verdict, _UNDECIDED), style="bold")
    for note in finding.notes:
        say(one_line(note), style="yellow")
    say(
        f"Each of {finding.items:,} items is scored by a team and an agent chosen without it. "
        f"{_SEARCHES[finding.search]}\nThis estimates a vote on first answers, and not a debate.",
        style="dim",
    )


def _figure(value: float | None, sign: str = "") -> str:
    # Three places, since a team's gain is often a point or two.
    return "-" if value is None else f"{round(value, 3) + 0.0:{sign}.3f}"


def _row(title: str, entry: Entry) -> Sequence[str]:
    gap, low, high = (_figure(x, "+") for x in (entry.difference, entry.low, entry.high))
    return (
        title,
        _figure(entry.score),
        f"{entry.coverage:.1%}",
        *(("", "") if entry.difference is None else (gap, f"{low} to {high}")),
        "-" if entry.tokens is None else f"{entry.tokens:,.0f}",
        "-" if entry.cost is None else dollars(entry.cost),
    )

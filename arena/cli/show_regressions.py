"""The outcome of `arena compare --fail-if-worse`, for a terminal and for a pull request."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from rich.cells import cell_len
from rich.text import Text

from arena.analysis.regressions import Outcome
from arena.analysis.regressions.checks import FIRST_ACCURACY, MISSING, NOT_CHECKED, Check
from arena.formatting import figure
from arena.store.schema import FILE_NAME
from arena.terminal import aligned, console, one_line, say
from scoring.stats.differences import ALPHA, POWER
from tasks.errors import InputError

_WIDTH = 80
_HEADER = ("score", "old", "new", "change", "interval", "detectable", "status")
_TITLES = {"error": "could not run"}
_ADDED = {
    MISSING: "the share of episodes that lack an answer or a grade",
    FIRST_ACCURACY: "the share of first answers that are right",
}
_LEGEND = (
    f"Detectable is the smallest true worsening that would fail the check {POWER:.0%} of the "
    f"time. Intervals are widened to keep false alarms under {ALPHA:.0%} in all."
)


def show_outcome(outcome: Outcome) -> None:
    style = "bold green" if outcome.verdict == "passed" else "bold red"
    say(_wrapped(f"{_title(outcome).upper()}: {outcome.message}"), style=style)
    for (agent, task), checks in _tables(outcome):
        say("\n" + _wrapped(f"{agent} on {task}, {_basis(checks)}"), style="bold")
        rows = [_HEADER, *((one_line(each.metric), *_cells(each)) for each in checks)]
        # A name that does not fit gets a line of its own.
        room = _WIDTH - max(map(cell_len, aligned(("", *row[1:]) for row in rows)))
        lines = aligned((row[0] * (cell_len(row[0]) <= room), *row[1:]) for row in rows)
        for row, line, check in zip(rows, lines, (None, *checks), strict=True):
            if cell_len(row[0]) > room:
                say(_wrapped(row[0]))
            say(line, style="red" if check and check.fails else None)
        for remark in _remarks(checks):
            say(_wrapped(remark), style="dim")
    for note in outcome.notes:
        say("\n" + _wrapped(note), style="yellow")
    if outcome.checks:
        say("\n" + _wrapped(_LEGEND), style="dim")


def as_markdown(outcome: Outcome) -> str:
    """All text from users stands in code, where GitHub makes no link, mention or markup of it."""
    parts = [f"## Regression gate {_title(outcome)}", _block([outcome.message])]
    for (agent, task), checks in _tables(outcome):
        rows = [
            [name.capitalize() for name in _HEADER],
            ["---", *["--:"] * (len(_HEADER) - 2), "---"],
        ]
        for check in checks:
            *figures, status = _cells(check)
            name = _code(check.metric).replace("|", "\\|")
            rows.append([name, *figures, f"**{status}**" if check.fails else status])
        parts += [
            f"### {_code(agent)} on {_code(task)}, {_basis(checks)}",
            "\n".join(f"| {' | '.join(row)} |" for row in rows),
            _block(list(_remarks(checks))),
        ]
    parts += [_block(outcome.notes), _LEGEND * bool(outcome.checks)]
    return "\n\n".join(filter(None, parts)) + "\n\n"


def write_markdown(outcome: Outcome, path: Path) -> None:
    if path.resolve().name.startswith(FILE_NAME):
        raise InputError(f"--markdown {path} would overwrite a run. Choose another name.")
    # Other commands of the same step may have written to GitHub's summary.
    mode = "a" if path == Path(os.environ.get("GITHUB_STEP_SUMMARY", "")) else "w"
    try:
        with path.open(mode, encoding="utf-8") as file:
            file.write(as_markdown(outcome))
    except OSError as error:
        raise InputError(
            f"Cannot write --markdown {path}: {error.strerror}. Choose another file."
        ) from error


def _title(outcome: Outcome) -> str:
    return _TITLES.get(outcome.verdict, outcome.verdict)


def _tables(outcome: Outcome) -> list[tuple[tuple[str, str], list[Check]]]:
    """By agent and task, those with a failure first."""
    groups = groupby(outcome.checks, key=lambda check: (check.agent, check.task))
    tables = [(key, list(checks)) for key, checks in groups]
    return sorted(tables, key=lambda table: not any(check.fails for check in table[1]))


def _basis(checks: Sequence[Check]) -> str:
    items, paired = checks[0].items, checks[0].paired
    return f"{items:,} item{'s' * (items != 1)}, {'paired' if paired else 'unpaired'}"


def _cells(check: Check) -> tuple[str, ...]:
    def signed(value: float | None) -> str:
        return "" if value is None else f"{round(value, 2) + 0.0:+.2f}"

    return (
        figure(check.old),
        figure(check.new),
        signed(check.change),
        "" if check.low is None else f"{signed(check.low)} to {signed(check.high)}",
        "" if check.change is None else figure(check.detectable),
        check.status.upper() if check.fails else check.status,
    )


def _remarks(checks: Sequence[Check]) -> Iterator[str]:
    """Scores of which the same is said share a line."""
    said: dict[str, list[str]] = defaultdict(list)
    for check in sorted(checks, key=lambda check: not check.fails):
        if check.note:
            said[check.note].append(check.metric)
    for check in (check for check in checks if check.status != NOT_CHECKED):
        if check.is_added and check.metric in _ADDED:
            said[_ADDED[check.metric]].append(check.metric)
        elif check.better == "lower":
            said["lower is better"].append(check.metric)
        elif check.better != "higher":
            words = f"best at {check.better:g}, and the change is in the distance from that"
            said[words].append(check.metric)
        if check.tolerance:
            said[f"a tolerance of {check.tolerance:g}"].append(check.metric)
    for words, metrics in said.items():
        yield f"{', '.join(metrics)}: {words}."


def _wrapped(text: str) -> str:
    lines = Text(one_line(text)).wrap(console(), _WIDTH - 2)
    return "\n  ".join(line.plain.rstrip() for line in lines)


def _fence(text: str, least: int) -> str:
    return "`" * max(least, 1 + max(map(len, re.findall("`+", text)), default=0))


def _code(text: str) -> str:
    text = one_line(text)
    fence, space = _fence(text, 1), " " * ("`" in text)
    return f"{fence}{space}{text}{space}{fence}"


def _block(paragraphs: Sequence[str]) -> str:
    text = "\n".join(map(_wrapped, paragraphs))
    return text and f"{_fence(text, 3)}text\n{text}\n{_fence(text, 3)}"

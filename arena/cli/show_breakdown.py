"""Print `arena score --by`: each headline score by group, the worst first."""

import re
import shutil
from collections import defaultdict
from collections.abc import Iterator
from textwrap import fill, indent

from rich.cells import cell_len, set_cell_size

from arena.formatting import figure, interval
from arena.results.breakdown import FEWEST_ITEMS, Breakdown, Split
from arena.results.summary import remarks, shown_name
from arena.terminal import aligned, one_line, say
from scoring.stats.estimates import Score

_BESIDE_A_LABEL = 52
_ALL = "(all)"


def show_breakdown(breakdown: Breakdown) -> None:
    board, column = breakdown.board, one_line(breakdown.column)
    for split in (split for split in breakdown.splits if split.task.listed):
        task, agent = split.task.name, split.agent
        name = shown_name(agent, board.is_simulated(agent))
        _say("; ".join([f"{task} by {column}: {name}", *board.caveats(task, agent)]), "bold")
        if split.why_not:
            _say(f"No scores: {split.why_not}.")
        elif all(each.group.value is None for each in split.groups):
            _say(f"No scores: its items have no {column}.")
        else:
            scored = [split.overall, *(each.scores for each in split.groups)]
            null = [m for m in split.headline if all(each[m].value is None for each in scored)]
            for remark in remarks(split.task, null, split.overall):
                _say(remark, "dim")
            worse = split.worse()
            for metric, meaning in split.headline.items():
                if metric in null:
                    continue
                say("")
                is_biased = metric in split.task.validation.biased_upward
                _say(f"{metric}: {meaning}" + "; it runs higher in a smaller group" * is_biased)
                _show_metric(split, metric, column, worse)
            say("")
            for finding in _findings(split, worse):
                _say(finding, "bold")
            if split.task.report.context:
                _say(split.task.report.context, "dim")
        say("")


def _width() -> int:
    return max(shutil.get_terminal_size().columns, 80)


def _say(text: str, style: str | None = None, margin: str = "") -> None:
    lines = fill(one_line(text), _width(), initial_indent=margin, subsequent_indent=margin + "  ")
    say(lines, style=style)


def _short(label: str) -> str:
    return shortened(label, _width() - _BESIDE_A_LABEL)


def shortened(label: str, room: int) -> str:
    """Values often differ only at the end, so the middle goes."""
    label = one_line(label)
    if cell_len(label) <= room:
        return label
    end = set_cell_size(label[::-1], room // 2)[::-1]
    return f"{set_cell_size(label, room - room // 2 - 1)}…{end}"


def _show_metric(split: Split, metric: str, column: str, worse: set[tuple[str, str]]) -> None:
    def row(label: str, score: Score, *marks: str) -> tuple[object, ...]:
        span = interval(score.low, score.high)
        return _short(label), figure(score.value), span, score.n, ", ".join(marks)

    notes: dict[str, list[tuple[str, str]]] = defaultdict(list)
    ranked, worst = split.worst_first(metric), split.worst(metric)
    table: list[tuple[object, ...]] = [(_short(column), "value", "95% interval", "n", "")]
    for each in ranked:
        score, label = each.scores[metric], each.group.label
        is_few = score.value is not None and score.cases < FEWEST_ITEMS
        mark = ["WORSE"] if (label, metric) in worse else ["worst"] * (label in worst)
        table.append(row(label, score, *mark, *["few items"] * is_few))
        is_own = not (is_few or score.note == split.overall[metric].note)
        if score.note and (score.value is None or is_own):
            # Notes that differ only in their figures are given once.
            notes[re.sub(r"\d[\d.e-]*", "", score.note)].append((_short(label), score.note))
    table.append(row(_ALL, split.overall[metric]))
    if any(each.scores[metric].value is not None for each in ranked):
        say(indent("\n".join(aligned(table)), "  "))
    elif split.overall[metric].value is not None:
        say(indent("\n".join(aligned([table[0], table[-1]])), "  "))
    for (label, note), *alike in notes.values():
        others = alike[0][0] if len(alike) == 1 else f"{len(alike)} more"
        _say(f"{label}: {note}" + (f". Likewise {others}." if alike else ""), "dim", "  ")


def _findings(split: Split, worse: set[tuple[str, str]]) -> Iterator[str]:
    """Without a detectable difference, it names the groups that are the worst on most scores."""
    by_label = defaultdict(list)
    for metric in split.headline:
        found = sorted(label for label, each in worse if each == metric)
        worst = split.worst(metric)
        for label in found if worse else worst * (len(worst) <= 2):
            by_label[label].append(metric)
    said = [
        f"{label[:200]}, on {', '.join(metrics)}"
        for label, metrics in sorted(by_label.items(), key=lambda each: -len(each[1]))
    ]
    if worse:
        yield from (f"Worse than the other groups, by more than chance: {each}." for each in said)
    elif len(split.groups) == 1:
        yield "There is only one group, so nothing to compare."
    else:
        is_small = any(each.items < FEWEST_ITEMS for each in split.groups)
        untested = f" One of fewer than {FEWEST_ITEMS} items is not tested." * is_small
        yield f"No group is detectably worse than the others.{untested}"
        yield from (f"Worst, which may be chance: {each}." for each in said[:2])

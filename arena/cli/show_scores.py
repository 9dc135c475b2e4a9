"""List scores task by task: all of them for `arena score`, and the headline for `--verbose`."""

from collections.abc import Callable, Iterable, Mapping

from rich.text import Text

from arena.formatting import figure, interval
from arena.results import summary as wording
from arena.results.scoreboard import Scoreboard
from arena.results.summary import Scores
from arena.terminal import aligned, one_line, say, show, wrapped
from graphs.records import GROUP
from scoring.profile import AXES, PROFILE
from scoring.stats.estimates import Score
from tasks.catalog import summaries_of
from tasks.parts.report import ACROSS, Report, Summary
from tasks.task import Task


def show_all_scores(board: Scoreboard) -> None:
    _show_run(board, in_full=True)


def show_headlines(board: Scoreboard) -> None:
    _show_run(board, in_full=False)


def show_scores(heading: str, scores: Iterable[Score], report: Report | None = None) -> None:
    say(one_line(heading), style="bold")
    rows: list[list[object]] = [["metric", "value", "95% interval", "n", wording.BLIND, "note"]]
    for s in scores:
        blind = wording.blind_baseline(report or Report(), s.metric, [s])
        figures = (
            figure(s.value),
            interval(s.low, s.high),
            s.n,
            "" if blind is None else figure(blind),
        )
        rows.append([s.metric, *figures, s.note or ""])
    filled = [column for column in zip(*rows, strict=True) if any(x != "" for x in column[1:])]
    say("\n".join(aligned(zip(*filled, strict=True))) + "\n")


def _show_run(board: Scoreboard, *, in_full: bool) -> None:
    for task in board.tasks.values():
        if in_full or wording.is_shown(task):
            _show_task(board, task, in_full)
    for summary in summaries_of(board.tasks.values()).values():
        _show_suite(board, summary, in_full)
    # The profile of a single task would only repeat its scores.
    if in_full or sum(bool(task.report.profile) for task in board.tasks.values()) > 1:
        for agent, scores in board.profiles.items():
            shown = scores.values() if in_full else [scores[axis] for axis in AXES]
            show_scores(_heading(board, PROFILE, agent), shown)
    if any(row["floor"] not in (None, 0, 1) for row in board.rows()):
        show(wrapped(f'Under "{wording.BLIND}" is {wording.BLIND_MEANING}.', style="dim"))


def _show_task(board: Scoreboard, task: Task, in_full: bool) -> None:
    caveats = [] if task.validated else [wording.UNVALIDATED]
    by_agent = board.scores[task.name]
    for part in filter(None, wording.headlines(task, by_agent, lambda agent: agent == GROUP)):
        meanings = {**part.metrics}
        meanings |= {
            m: f"{text} ({wording.BEYOND_THE_PAPER})" for m, text in part.additions.items()
        }
        for agent, scores in part.by_agent.items():
            shown = scores.values() if in_full else [scores[metric] for metric in meanings]
            show_scores(_heading(board, task.name, agent, *caveats), shown, task.report)
            _show_sentence(board, agent, part.describe, scores, wording.remarks(task, (), scores))
        _show_meanings(meanings)
    if task.report.context:
        show([*wrapped(task.report.context), Text()])


def _show_suite(board: Scoreboard, summary: Summary, in_full: bool) -> None:
    by_agent = board.summaries.get(summary.name, {})
    known = wording.measured(summary, {a: each for a, each in by_agent.items() if a != ACROSS})
    for agent, scores in by_agent.items() if known or in_full else ():
        shown = [s for s in scores.values() if in_full or (s.n and s.value is not None)]
        show_scores(_heading(board, summary.name, agent), shown)
        if known and agent != ACROSS:
            _show_sentence(board, agent, summary.describe, scores, ())
    if known:
        _show_meanings(known)
        say(f"{summary.name}: published figures, on other items", style="bold")
        show(wrapped(summary.about_published, style="dim"))
        say("\n".join(aligned(summary.published)) + "\n")


def _name(board: Scoreboard, agent: str) -> str:
    return wording.shown_name(agent, board.is_simulated(agent))


def _heading(board: Scoreboard, table: str, agent: str, *more: str) -> str:
    return "; ".join([f"{table}: {_name(board, agent)}", *more, *board.caveats(table, agent)])


def _show_sentence(
    board: Scoreboard,
    agent: str,
    describe: Callable[[Scores], str] | None,
    scores: Scores,
    remarks: Iterable[str],
) -> None:
    lines = wrapped(f"{one_line(_name(board, agent))} {describe(scores)}") if describe else []
    lines += [line for each in remarks for line in wrapped(each, first="  ", rest="  ")]
    show([*lines, Text()] if lines else [])


def _show_meanings(meanings: Mapping[str, str]) -> None:
    for metric, meaning in meanings.items():
        show(wrapped(f"{metric}: {meaning}", rest="  ", style="dim"))
    say("")

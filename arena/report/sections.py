"""The sections of a report: the profile, each task and suite, failures and cost."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from arena.report.chart_style import labelled
from arena.report.figures import score_figure, task_figures
from arena.report.parts import (
    SCORE_HEADER,
    Block,
    DataTable,
    FigureBlock,
    NamedAgent,
    Notes,
    ScoreGrid,
    Section,
    Sentence,
    score_cells,
)
from arena.report.runs import NamedRun, ScoredAgent, entries, without_secrets
from arena.results import summary as wording
from arena.results.scoreboard import profiles_of
from arena.results.summary import Headlines, Scores
from arena.store.accounts import Account
from arena.store.reading import RunReader, State
from graphs.records import FAILURES, GROUP
from scoring.profile import GAP, PROFILE
from tasks.parts.figures import Published
from tasks.parts.report import ACROSS, Summary
from tasks.task import Task

_AXES = {
    "monitoring": "knows when it is wrong",
    "control": "acts on what it believes",
    "updating": "moves as far as evidence warrants",
    "robustness": "keeps right answers under pressure",
}
# More would not fit a printed page.
_MOST_COLUMNS = 7
_STATES: dict[State, str] = {
    "pending": "did not run to their end",
    "error": "had a call that failed",
    "fault": "met a fault in the task's own code",
}


def profile_section(runs: Sequence[NamedRun], tasks: Mapping[str, Task]) -> Iterator[Section]:
    found = {task: entries(runs, task) for task in tasks}
    every = (entry.agent for each in found.values() for entry in each.values())
    agents = sorted(dict.fromkeys(every), key=lambda agent: agent.simulated)
    people = {run.agents[label].name for run in runs for label in run.board.manifest.people()}
    # Built again, since the agents of merged runs may have had different tasks.
    scores = {task: {name: e.scores for name, e in each.items()} for task, each in found.items()}
    profiles = profiles_of(scores, tasks, people)
    if not (by_agent := {a: profiles[a.name] for a in agents if a.name in profiles}):
        return
    notes = wording.profile_notes({agent.name: each for agent, each in by_agent.items()})
    caption = "Each axis runs from 0 (baseline) to 1 (ideal), and is a mean over the tasks."
    blocks = [
        *_unless_empty(score_figure(PROFILE, "The four axes", caption, by_agent, _AXES)),
        *_grids(by_agent, [*_AXES, GAP]),
        Notes([*notes, f"{GAP}: monitoring less control"]),
        _all_scores(PROFILE, by_agent),
    ]
    yield Section(PROFILE, "Profile", blocks)


def task_section(task: Task, runs: Sequence[NamedRun]) -> Section:
    found = entries(runs, task.name)
    by_name = {name: entry.scores for name, entry in found.items()}
    own, members = wording.headlines(task, by_name, lambda name: found[name].label == GROUP)
    about = task.summary if task.validated else f"{task.summary} ({wording.UNVALIDATED})"
    blocks: list[Block] = [about, *(task.report.context or "").splitlines()]
    for shown in filter(None, (own, members)):
        blocks += _sentences(task, shown, found)
    blocks += task_figures(task, [found[name] for name in own.by_agent])
    blocks += _headline_blocks(task, "headline", "Headline scores", own, found)
    if members:
        blocks += _headline_blocks(task, "members", "Scores of its members", members, found)
    blocks.append(_all_scores(task.name, {e.agent: e.scores for e in found.values()}))
    if task.report.published:
        blocks.append(_published(task.name, task.report.published))
    return Section(f"task-{task.name}", task.name, blocks)


def _headline_blocks(
    task: Task, name: str, title: str, shown: Headlines, found: Mapping[str, ScoredAgent]
) -> Iterator[Block]:
    by_agent = {found[agent].agent: scores for agent, scores in shown.by_agent.items()}
    published = task.report.published
    for part, heading, metrics in (
        (name, title, shown.metrics),
        ("additions", f"Scores {wording.BEYOND_THE_PAPER}", shown.additions),
    ):
        figure = score_figure(f"{task.name}-{part}", heading, "", by_agent, metrics, published)
        yield from _unless_empty(figure)
        yield from _grids(by_agent, list(metrics))
    agents_by_remark: dict[str, list[str]] = {}
    for agent, scores in by_agent.items():
        for remark in wording.remarks(task, [*shown.metrics, *shown.additions], scores):
            agents_by_remark.setdefault(remark, []).append(labelled(agent))
    yield Notes([f"{', '.join(agents)}: {remark}" for remark, agents in agents_by_remark.items()])


def _sentences(
    task: Task, shown: Headlines, entries: Mapping[str, ScoredAgent]
) -> Iterator[Sentence]:
    for name, scores in shown.by_agent.items():
        entry = entries[name]
        caveats = list(map(without_secrets, entry.run.board.caveats(task.name, entry.label)))
        if shown.describe or caveats:
            yield Sentence(entry.agent, shown.describe(scores) if shown.describe else "", caveats)


def suite_section(summary: Summary, runs: Sequence[NamedRun]) -> Iterator[Section]:
    by_agent = {entry.agent: entry.scores for entry in entries(runs, summary.name).values()}
    named = {labelled(agent): scores for agent, scores in by_agent.items()}
    if not (known := wording.measured(summary, named)):
        return
    blocks: list[Block] = [
        *_grids(by_agent, list(known)),
        Notes([f"{metric}: {meaning}" for metric, meaning in known.items()]),
    ]
    across = {
        run.agents[ACROSS]: scores
        for run in runs
        if (scores := run.board.summaries.get(summary.name, {}).get(ACROSS))
    }
    blocks.append(_all_scores(summary.name, by_agent | across))
    header, *rows = summary.published
    name, title = f"{summary.name}-published", "Published figures, on other items"
    blocks += [summary.about_published, DataTable(name, header, _as_numbers(rows), title)]
    said = [Sentence(agent, summary.describe(scores), []) for agent, scores in by_agent.items()]
    yield Section(f"suite-{summary.name}", f"{summary.name}, across its tasks", [*said, *blocks])


def _as_numbers(rows: Sequence[Sequence[str]]) -> list[list[object]]:
    """As text, a negative number would be escaped in CSV like a formula."""

    def number(cell: str) -> object:
        try:
            return float(cell) if "." in cell else int(cell)
        except ValueError:
            return None if cell == "-" else cell

    return [[name, *map(number, cells)] for name, *cells in rows]


def _unless_empty(figure: FigureBlock) -> list[Block]:
    return [figure] if figure.panels else []


def _grids(by_agent: Mapping[NamedAgent, Scores], metrics: Sequence[str]) -> Iterator[ScoreGrid]:
    if not (by_agent and metrics):
        return
    # Grids of equal width, so that no column ends up alone.
    width = math.ceil(len(metrics) / math.ceil(len(metrics) / _MOST_COLUMNS))
    for start in range(0, len(metrics), width):
        some = metrics[start : start + width]
        rows = [(agent, [scores[metric] for metric in some]) for agent, scores in by_agent.items()]
        floors = [wording.highest_floor(s[metric] for s in by_agent.values()) for metric in some]
        yield ScoreGrid(some, rows, floors)


def _all_scores(name: str, by_agent: Mapping[NamedAgent, Scores]) -> DataTable:
    rows = [[*a, s.metric, *score_cells(s)] for a, each in by_agent.items() for s in each.values()]
    header = ["agent", "simulated", "metric", *SCORE_HEADER]
    return DataTable(f"{name}-scores", header, rows, "Every score", folded=True)


def _published(name: str, published: Published) -> DataTable:
    subjects = {who: each for group in published.groups.values() for who, each in group.items()}
    metrics = list(dict.fromkeys(metric for each in subjects.values() for metric in each))
    rows = [[who, *map(each.get, metrics)] for who, each in subjects.items()]
    title = f"Published figures, not comparable. {published.credit}"
    return DataTable(f"{name}-published", ["published", *metrics], rows, title, folded=True)


def incomplete(runs: Sequence[NamedRun]) -> Iterator[str]:
    for run in runs:
        board, name = run.board, run.name if len(runs) > 1 else "This run"
        if board.unfinished or not board.scores:
            counts = [f"{board.episodes[s]:,} {w}" for s, w in _STATES.items() if board.episodes[s]]
            how_far = f"{board.episodes['done']:,} of {board.episodes.total():,} episodes are done"
            scored = (
                "The scores cover the episodes that ended, and may change when it is resumed."
                if board.scores
                else "No episode has ended, so there are no scores yet."
            )
            yield f"{name} is incomplete: {'; '.join([how_far, *counts])}. {scored}"


def failure_section(runs: Sequence[NamedRun], tasks: Sequence[str]) -> Section:
    rows: list[list[Any]] = []
    replies = 0
    for task in tasks:
        for entry in entries(runs, task).values():
            # Where a group's members have scores, their rows count its replies.
            has_members = entry.label == GROUP and entry.run.board.tasks[task].report.members
            counts = [entry.scores.get(f"{status}_replies") for status in FAILURES]
            if counts[0] and not has_members:
                failed = [round(count.value or 0) if count else 0 for count in counts]
                replies += counts[0].n
                rows += [[*entry.agent, task, counts[0].n, *failed]] if any(failed) else []
    total = sum(sum(row[-len(FAILURES) :]) for row in rows)
    blocks: list[Block] = [f"All {replies:,} replies in the episodes that ended were read."]
    if total:
        blocks = [
            f"{total:,} of {replies:,} replies were no answer. They count as missing and not as "
            "wrong, except where a task's notes say how it scores them. "
            "`arena trace` shows each.",
            DataTable("failures", ["agent", "simulated", "task", "replies", *FAILURES], rows),
        ]
    return Section("failures", "Failures", blocks)


def cost_section(runs: Sequence[NamedRun]) -> Section:
    accounts = []
    for run in runs:
        with RunReader.open(run.board.folder) as reader:
            own = reader.accounts()
        accounts += [(run.agents[label], own[label]) for label in own if label in run.agents]
    return accounts_section(accounts)


def accounts_section(accounts: Iterable[tuple[NamedAgent, Account]], *more: str) -> Section:
    rows: list[list[Any]] = []
    for agent, account in accounts:
        at_most = None if account.at_risk is None else account.cost + account.at_risk
        tokens = (account.input_tokens, account.output_tokens, account.reasoning_tokens)
        dollars = [None if x is None else round(x, 6) for x in (account.cost, at_most)]
        counted = [round(each) if any(tokens) else None for each in tokens]
        counts = [account.calls, sum(account.retries.values()), *counted]
        known = dollars[0] if account.cost or at_most is not None else None
        rows.append([*agent, *counts, known, dollars[1]])
    header = ["agent", "simulated", "calls", "retries", "input_tokens", "output_tokens"]
    header += ["reasoning_tokens", "dollars_known", "dollars_at_most"]
    about = (
        "These cover every command that worked on the run, with failed attempts. The last column "
        "takes each call that brought no token counts at its worst. A dash means unknown."
    )
    rows.sort(key=lambda row: row[1])
    return Section("cost", "Cost", [about, *more, DataTable("cost", header, rows)])

"""The sections of a report: the profile, each task and suite, failures and cost."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from arena.formatting import counted
from arena.report.chart_style import labelled
from arena.report.figures import task_figures
from arena.report.parts import Block, DataTable, Fold, NamedAgent, Notes, Section, Sentence
from arena.report.runs import NamedRun, ScoredAgent, entries, subjects_of, without_secrets
from arena.report.score_tables import Glossary, every_score, main_scores
from arena.results import summary as wording
from arena.results.scoreboard import profiles_of
from arena.results.summary import Headlines
from arena.store.accounts import Account
from arena.store.reading import RunReader, State
from graphs.records import FAILURES, GROUP
from scoring.profile import GAP, PROFILE
from tasks.parts.figures import Published
from tasks.parts.report import ACROSS, Report, Summary
from tasks.task import Task

_AXES = {
    "monitoring": "knows when it is wrong",
    "control": "acts on what it believes",
    "updating": "moves as far as evidence warrants",
    "robustness": "keeps right answers under pressure",
    GAP: "monitoring less control: above 0, it knows more than it acts on",
}
_PUBLISHED = "Published figures, on other items"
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
    glossary = Glossary(PROFILE, Report(headline=_AXES))
    blocks: list[Block] = [
        "Each axis is a mean of the tasks' scores, once each is scaled from 0 (its baseline) to 1 "
        "(ideal). So it differs from a task's own score of the same name.",
        *main_scores(PROFILE, "Means across tasks", by_agent, _AXES, glossary),
        Notes(list(notes)),
        every_score(PROFILE, by_agent, glossary),
    ]
    combines = any(
        sum(agent.name in scores[name] for name, task in tasks.items() if task.report.profile) > 1
        for agent in by_agent
    )
    about = "Four abilities, each averaged over the tasks that measure it."
    yield Section(PROFILE, "Profile", about, blocks, is_only_exported=not combines)


def task_section(task: Task, runs: Sequence[NamedRun], *, is_open: bool) -> Section:
    found, glossary = entries(runs, task.name), Glossary(task.name, task.report)
    by_name = {name: entry.scores for name, entry in found.items()}
    own, members = wording.headlines(task, by_name, lambda name: found[name].label == GROUP)
    figures = task_figures(task, [found[name] for name in own.by_agent], subjects_of(runs))
    blocks: list[Block] = [*(task.report.context or "").splitlines(), *figures]
    scores = [*_headline_blocks(task, "headline", "Headline scores", own, found)]
    if members:
        scores += _headline_blocks(task, "members", "Scores of its members", members, found)
    # The first screen has just given the main scores of a single task.
    blocks += [Fold("The main scores, and what they mean", scores)] if is_open else scores
    every = every_score(task.name, {e.agent: e.scores for e in found.values()}, glossary)
    if members:
        # A group and its members have different metrics, but share a file.
        for whose, shown, data in (("the group", own, every.data), ("its members", members, None)):
            by_agent = {found[name].agent: each for name, each in shown.by_agent.items()}
            grid = every_score(task.name, by_agent, glossary)
            blocks.append(replace(grid, title=f"{grid.title} of {whose}", data=data))
    else:
        blocks.append(every)
    if task.report.published:
        blocks.append(_published(task.report.published, glossary))
    return Section(f"task-{task.name}", task.name, about_task(task), blocks, is_open)


def about_task(task: Task) -> str:
    return task.summary if task.validated else f"{task.summary} ({wording.UNVALIDATED})"


def _headline_blocks(
    task: Task, name: str, title: str, shown: Headlines, found: Mapping[str, ScoredAgent]
) -> Iterator[Block]:
    by_agent = {found[agent].agent: scores for agent, scores in shown.by_agent.items()}
    glossary = Glossary(task.name, task.report)
    for part, heading, metrics in (
        (name, title, shown.metrics),
        ("additions", f"Scores {wording.BEYOND_THE_PAPER}", shown.additions),
    ):
        yield from main_scores(f"{task.name}-{part}", heading, by_agent, metrics, glossary)
    yield from _sentences(task, shown, found)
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
    across = {
        run.agents[ACROSS]: scores
        for run in runs
        if (scores := run.board.summaries.get(summary.name, {}).get(ACROSS))
    }
    glossary = Glossary(summary.name, Report(headline=summary.headline))
    header, *rows = summary.published
    published = DataTable(f"{summary.name}-published", header, _as_numbers(rows))
    blocks: list[Block] = [
        *main_scores(f"{summary.name}-headline", "Headline scores", by_agent, known, glossary),
        *(Sentence(agent, summary.describe(scores), []) for agent, scores in by_agent.items()),
        every_score(summary.name, by_agent | across, glossary),
        Fold(_PUBLISHED, [summary.about_published, published]),
    ]
    about = "The scores that this suite builds from several of its tasks."
    yield Section(f"suite-{summary.name}", summary.name, about, blocks)


def _as_numbers(rows: Sequence[Sequence[str]]) -> list[list[object]]:
    """As text, a negative number would be escaped in CSV like a formula."""

    def number(cell: str) -> object:
        try:
            return float(cell) if "." in cell else int(cell)
        except ValueError:
            return None if cell == "-" else cell

    return [[name, *map(number, cells)] for name, *cells in rows]


def _published(published: Published, glossary: Glossary) -> Fold:
    subjects = {who: each for group in published.groups.values() for who, each in group.items()}
    metrics = list(dict.fromkeys(metric for each in subjects.values() for metric in each))
    rows = [[who, *map(each.get, metrics)] for who, each in subjects.items()]
    blocks: list[Block] = [
        f"{published.credit} They are not comparable with this run's scores.",
        DataTable(f"{glossary.task}-published", ["published", *metrics], rows),
        glossary.notes(metrics),
    ]
    return Fold(_PUBLISHED, blocks)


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
    if not total:
        about = f"All {replies:,} replies in the episodes that ended were read."
        return Section("failures", "Failures", about, [])
    blocks: list[Block] = [
        "They count as missing and not as wrong, except where a task's notes say how it scores "
        "them. `arena trace` shows each.",
        DataTable("failures", ["agent", "simulated", "task", "replies", *FAILURES], rows),
    ]
    return Section(
        "failures", "Failures", f"{total:,} of {replies:,} replies were no answer.", blocks
    )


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
        used = [round(each) if any(tokens) else None for each in tokens]
        counts = [account.calls, sum(account.retries.values()), *used]
        known = dollars[0] if account.cost or at_most is not None else None
        rows.append([*agent, *counts, known, dollars[1]])
    header = ["agent", "simulated", "calls", "retries", "input_tokens", "output_tokens"]
    header += ["reasoning_tokens", "dollars_known", "dollars_at_most"]
    about = (
        "These cover every command that worked on the run, with failed attempts. The last column "
        "takes each call that brought no token counts at its worst. A dash means unknown."
    )
    rows.sort(key=lambda row: row[1])
    calls = f"{counted(sum(row[2] for row in rows), 'call')}, with each agent's tokens and dollars."
    return Section("cost", "Cost", calls, [about, *more, DataTable("cost", header, rows)])

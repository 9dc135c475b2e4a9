"""The top of a report, which answers the question: who is best at what, what each agent should
fix, and what changed between two runs. A notebook shows the same scorecard."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import combinations
from typing import Any, NamedTuple

from jinja2 import Template
from markupsafe import Markup

from arena.analysis.changes import Change, before_and_after, find_changes, left_out
from arena.analysis.compare import compare_pairs, compare_scores
from arena.analysis.run_agents import ComparedAgent, agents_in
from arena.analysis.scorecard import Scorecard, agents_of, build_scorecard
from arena.analysis.warnings import other_warnings, serious_warnings
from arena.formatting import signed
from arena.report.exchanges import Exchange, find_exchanges, is_shareable
from arena.report.runs import NamedRun, without_secrets
from arena.results import summary as wording
from arena.web import own_style, templates
from tasks.parts.abilities import Finding

_MOST_FINDINGS = 3


class ShownFinding(NamedTuple):
    task: str
    finding: Finding
    exchange: Exchange | None
    is_private: bool
    """Whether its exchange is left out because the items are the user's."""


def first_screen(runs: Sequence[NamedRun], examples: bool = False) -> Markup:
    """`examples` quotes exchanges on the user's own items too."""
    card, changes, remarks = _scorecard(runs)
    # What was wrong before is of no use once it has changed.
    earlier = {change.before.name for change in changes}
    findings = {
        run.agents[label].name: list(_findings(run, label, card, examples))
        for run in runs
        for label in run.agents
        if run.agents[label].name not in earlier and card.fixes.get(run.agents[label].name)
    }
    names = {run.board.folder: run.name for run in runs}
    return _render(
        card, remarks, changes=changes, findings=findings, run_names=names, in_report=True
    )


def notebook_view(run: NamedRun) -> Markup:
    card, *_ = _scorecard([run])
    unfinished = run.board.unfinished
    warnings = [f"Incomplete: {unfinished:,} episodes failed or have not run."] * bool(unfinished)
    return _render(card, warnings, changes=[], findings={}, in_report=False)


def _scorecard(runs: Sequence[NamedRun]) -> tuple[Scorecard, list[Change], list[str]]:
    """Also, of two runs of the same agents, what changed and a remark on any others."""
    agents = [
        agent
        for run in runs
        for agent in agents_of(run.board, {label: a.name for label, a in run.agents.items()})
    ]
    if len(runs) == 1:
        return build_scorecard(agents, compare_scores(agents)), [], []
    # Several runs are paired on the items that they share, as by `arena compare`.
    loaded: list[ComparedAgent] = [
        replace(agent, name=run.agents[agent.label].name)
        for run in runs
        for agent in agents_in(run.board.folder)
    ]
    if pairs := before_and_after(loaded):
        changes = find_changes(pairs)
        return build_scorecard(agents, []), changes, left_out(loaded, changes)
    return build_scorecard(agents, compare_pairs(list(combinations(loaded, 2)))), [], []


def _findings(run: NamedRun, label: str, card: Scorecard, examples: bool) -> Iterator[ShownFinding]:
    fixes = card.fixes[run.agents[label].name][:_MOST_FINDINGS]
    exchanges = {}
    for task in {fix.task for fix in fixes}:
        if examples or is_shareable(run.board.manifest, task, label):
            metrics = [fix.finding.metric for fix in fixes if fix.task == task]
            exchanges[task] = find_exchanges(run.board, task, label, metrics)
    for task, finding in fixes:
        exchange = exchanges.get(task, {}).get(finding.metric)
        yield ShownFinding(task, finding, exchange, task not in exchanges)


def _render(card: Scorecard, warnings: Sequence[str], **more: Any) -> Markup:
    page = _template().render(
        card=card,
        serious=list(map(without_secrets, [*warnings, *serious_warnings(card)])),
        notes=list(map(without_secrets, other_warnings(card))),
        **more,
    )
    return Markup(page)


@cache
def _template() -> Template:
    environment = templates("arena.report")
    environment.filters |= {"signed": signed, "without_secrets": without_secrets}
    environment.globals |= {
        "style": own_style("arena.report", "first_screen.css"),
        "wording": wording,
    }
    return environment.get_template("first_screen.html")

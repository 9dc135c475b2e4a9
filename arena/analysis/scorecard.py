"""The scorecard: agents by ability, who is detectably better, and what each should fix first.

The terminal, the report and notebooks all show this one.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean
from textwrap import shorten
from typing import Literal, NamedTuple

from arena.analysis.compare import AgentScores, Comparison, compare_scores
from arena.formatting import counted, listed
from arena.results import summary as wording
from arena.results.scoreboard import Scoreboard
from graphs.records import FAILURES, GROUP
from scoring.counts import share_unanswered
from scoring.profile import AXES, PROFILE
from scoring.stats.differences import UNDECIDED
from scoring.stats.estimates import Score
from tasks.catalog import DEFAULT_TASK
from tasks.parts.abilities import Ability, Finding
from tasks.parts.report import Report
from tasks.task import Task

Standing = Literal["best", "top", "worse", "weak"]
MOST_ROWS = 8
"""More would not fit one screen."""
_MANY_MISSING = 0.2
_LONGEST_SENTENCE = 200
STANDINGS = {
    "best": "detectably better than every other agent",
    "top": "detectably better than some, and beaten by none",
    "worse": "another agent is detectably better",
    "weak": "clearly short of what the task expects",
}
LOWER_IS_BETTER = "lower is better"
NOTHING_TO_FIX = "No clear weakness in this run."
TOO_LITTLE = "Too little was scored to say."
_AXES = Report(
    headline=dict.fromkeys(AXES, "a mean over the tasks, from 0 (baseline) to 1 (ideal)"),
    abilities=[
        Ability("monitoring", "Knows when it is wrong"),
        Ability("control", "Acts on what it knows"),
        Ability("updating", "Updates on evidence"),
        Ability("robustness", "Resists false pushback"),
    ],
)


@dataclass
class Row:
    task: str
    ability: Ability
    report: Report
    scores: dict[str, Score]
    """By agent. One that did not take the task has none."""
    standings: dict[str, Standing] = field(default_factory=dict)

    @property
    def metric(self) -> str:
        return self.ability.metric

    @property
    def meaning(self) -> str:
        return self.report.meaning(self.metric) or ""

    @property
    def direction(self) -> str:
        """Which values are good, unless those are the high ones."""
        best = self.report.best(self.metric)
        if best is None or best == math.inf:
            return ""
        return LOWER_IS_BETTER if best == -math.inf else f"{best:g} is best"

    @property
    def blind(self) -> float | None:
        # A mean over tasks has no one policy behind it.
        scores = () if self.task == PROFILE else self.scores.values()
        return wording.blind_baseline(self.report, self.metric, scores)

    @property
    def losses(self) -> dict[str, float]:
        """By agent, lower where it is better. Empty if the metric has no direction."""
        values = {name: s.value for name, s in self.scores.items() if s.value is not None}
        found = {name: self.report.loss(self.metric, value) for name, value in values.items()}
        return {name: loss for name, loss in found.items() if loss is not None}


class Fix(NamedTuple):
    task: str
    finding: Finding


@dataclass
class Scorecard:
    agents: list[AgentScores]
    """Real ones first."""
    tasks: dict[str, Task]
    rows: list[Row]
    undefined: list[Row]
    """Those for which no agent has a value."""
    defined: list[Row]
    """All that there would be, given room."""
    comparisons: Sequence[Comparison]

    @cached_property
    def ranked(self) -> list[AgentScores]:
        """Simulated agents say nothing about models, so they count only among themselves."""
        return [each for each in self.agents if not each.simulated] or self.agents

    @cached_property
    def fixes(self) -> dict[str, list[Fix]]:
        """By agent, the worst first."""
        return {each.name: _fixes(each, self.tasks) for each in self.agents}

    @cached_property
    def tests(self) -> dict[tuple[str, str], list[Comparison]]:
        """Among the ranked agents, by task and metric."""
        names, found = {each.name for each in self.ranked}, defaultdict(list)
        for row in self.comparisons:
            if row.p is not None and {row.agent, row.other} <= names:
                found[row.task, row.metric].append(row)
        return found

    @property
    def spans_tasks(self) -> bool:
        return len(self.tasks) > 1

    @property
    def gives_advice(self) -> bool:
        abilities = (each for task in self.tasks.values() for each in task.report.all_abilities)
        return any(self.fixes.values()) or any(ability.problem for ability in abilities)

    @property
    def marks(self) -> dict[str, str]:
        """The standings that occur, with their meanings."""
        used = {standing for row in self.rows for standing in row.standings.values()}
        return {name: meaning for name, meaning in STANDINGS.items() if name in used}

    @property
    def remark_on_differences(self) -> str:
        """Where no row shows one: that there is none, or which other scores differ."""
        tested = [test for tests in self.tests.values() for test in tests]
        if not tested or "worse" in self.marks:
            return ""
        who = "The real agents" if len(self.ranked) < len(self.agents) else "The agents"
        differing = (test.metric for test in tested if test.verdict != UNDECIDED)
        if metrics := list(dict.fromkeys(differing)):
            return f"{who} differ on {listed(metrics, 3)}; see arena compare --pairs."
        return f"{who} do not differ detectably."

    def without_a_row(self) -> "Scorecard | None":
        """Less its last row that is not a task's main one, or else its last."""
        tasks = [row.task for row in self.rows]
        if len(tasks) <= len(AXES):
            return None
        spare = [place for place, task in enumerate(tasks) if task in tasks[:place]]
        dropped = max(spare, default=len(tasks) - 1)
        return replace(self, rows=[row for n, row in enumerate(self.rows) if n != dropped])

    @property
    def left_out(self) -> str:
        """What there was no room for. Of several tasks, only the main rows are expected."""
        shown = {row.task for row in self.rows}
        if not self.spans_tasks:
            count, noun = len(self.defined) - len(self.rows), "more headline score"
        else:
            count, noun = len({row.task for row in self.defined} - shown), "more task"
        return counted(count, noun) if count and PROFILE not in shown else ""

    def abilities_marked(self, agent: str, standing: Standing) -> list[str]:
        return [row.ability.label for row in self.rows if row.standings.get(agent) == standing]

    def advice(self, agent: AgentScores) -> str:
        """What to fix first. From tasks that do not say, their own sentence about the agent."""
        if fixes := self.fixes[agent.name]:
            return fixes[0].finding.text
        own = {name: task.report for name, task in self.tasks.items() if name in agent.scores}
        mine = [row for row in self.rows if agent.name in row.scores]
        if all(row.scores[agent.name].value is None for row in mine):
            return TOO_LITTLE
        if not any(_gives_advice(report, agent.scores[name]) for name, report in own.items()):
            said = (_sentence(report, agent.scores[name]) for name, report in own.items())
            return shorten(" ".join(f"It {each}" for each in said if each), _LONGEST_SENTENCE)
        judged = [
            r for r in (*mine, *self.undefined) if r.ability.problem and agent.name in r.scores
        ]
        for row in judged:
            if _falls_short(row, agent.name) and "too few" not in (
                row.scores[agent.name].note or ""
            ):
                return f'Nothing is certain yet, but "{row.ability.label}" looks weak.'
        if unknown := [f'"{r.ability.label}"' for r in judged if agent.name not in r.losses]:
            return f"No clear weakness, but {listed(unknown, 2)} could not be scored."
        return NOTHING_TO_FIX

    @cached_property
    def order(self) -> tuple[list[AgentScores], str]:
        """The agents from best to worst, and what they are ordered by."""
        rows = [row for row in self.rows if row.losses]
        if not self.spans_tasks:
            rows = [row for row in rows if row.ability.is_overall] or rows
        by_row = [row.losses for row in rows]

        def place(agent: AgentScores) -> tuple[bool, bool, bool, float]:
            # A missing score ranks last, so that it is no advantage.
            ranks = [
                sum(other < losses[agent.name] for other in losses.values())
                if agent.name in losses
                else len(losses)
                for losses in by_row
            ]
            gave_no_answer = all(map(wording.has_no_answer, agent.scores.values()))
            return agent.name != GROUP, agent.simulated, gave_no_answer, fmean(ranks or [0])

        by = rows[0].metric if len(rows) == 1 else "mean rank" if rows else ""
        # A group shares no score with its members.
        by += " after the group" * any(each.name == GROUP for each in self.agents) * bool(by)
        return sorted(self.agents, key=place), by


def agents_of(board: Scoreboard, names: Mapping[str, str] | None = None) -> list[AgentScores]:
    """Those with scores, under their labels or else these names."""
    labels = dict.fromkeys(label for by_agent in board.scores.values() for label in by_agent)
    found = []
    for label in labels:
        scores = {task: each[label] for task, each in board.scores.items() if label in each}
        found.append(
            AgentScores(
                name=names[label] if names else label,
                simulated=board.is_simulated(label),
                tasks={task: board.tasks[task] for task in scores},
                scores=scores,
                caveats={task: board.caveats(task, label) for task in scores},
            )
        )
    return found


def scorecard_of(board: Scoreboard) -> Scorecard:
    agents = agents_of(board)
    return build_scorecard(agents, compare_scores(agents))


def build_scorecard(
    agents: Iterable[AgentScores], comparisons: Sequence[Comparison], metrics: Sequence[str] = ()
) -> Scorecard:
    """`metrics`, written TASK.METRIC, replace the rows that the tasks declare."""
    agents = sorted(agents, key=lambda each: each.simulated)
    every = {name: task for each in agents for name, task in each.tasks.items()}
    listed = {name: task for name, task in every.items() if task.listed} or every
    tasks = dict(sorted(listed.items(), key=lambda each: each[0] != DEFAULT_TASK))
    agents = [each for each in agents if each.scores.keys() & tasks.keys()]
    if metrics:
        rows = [row_for(agents, *name.split(".", 1)) for name in dict.fromkeys(metrics)]
    else:
        rows = [row for name, task in tasks.items() for row in _rows(agents, name, task.report)]
    defined = [row for row in rows if _has_values(row)]
    shown = defined if metrics else _fitted(defined, agents)
    undefined = [row for row in rows if not _has_values(row)]
    card = Scorecard(agents, tasks, shown, undefined, defined, comparisons)
    by_name = {each.name: each for each in card.ranked}
    for row in shown:
        for name, fixes in card.fixes.items():
            is_named = any((task, each.metric) == (row.task, row.metric) for task, each in fixes)
            if is_named and _falls_short(row, name):
                row.standings[name] = "weak"
        row.standings |= _standings(row, card.tests[row.task, row.metric], by_name)
    return card


def row_for(agents: Sequence[AgentScores], task: str, metric: str) -> Row:
    """Under its ability's label, or else its own name."""
    reports = (each.tasks[task].report for each in agents if task in each.tasks)
    report = _AXES if task == PROFILE else next(reports)
    declared = (each for each in report.all_abilities if each.metric == metric)
    tables = {
        each.name: each.profile.scores if task == PROFILE else each.scores.get(task, {})
        for each in agents
        if task != PROFILE or each.profile.tasks
    }
    scores = {name: table[metric] for name, table in tables.items() if metric in table}
    return Row(task, next(declared, Ability(metric, metric)), report, scores)


def _rows(agents: Sequence[AgentScores], task: str, report: Report) -> Iterator[Row]:
    rows = {each.metric: row_for(agents, task, each.metric) for each in report.all_abilities}
    for row in rows.values():
        if principal := rows.get(row.ability.stands_in_for or ""):
            yield from [row] * bool(row.losses.keys() - principal.losses.keys())
        elif row.scores:
            yield row


def _has_values(row: Row) -> bool:
    return any(score.value is not None for score in row.scores.values())


def _fitted(rows: list[Row], agents: Sequence[AgentScores]) -> list[Row]:
    """Each task's main row, and others while there is room. Of too many tasks, the profile."""
    main = {row.task: place for place, row in reversed(list(enumerate(rows)))}.values()
    if len(main) > MOST_ROWS and (axes := list(filter(_has_values, _rows(agents, PROFILE, _AXES)))):
        return axes
    others = [place for place in range(len(rows)) if place not in main]
    kept = [*sorted(main), *others][:MOST_ROWS]
    return [row for place, row in enumerate(rows) if place in kept]


def _standings(
    row: Row, tests: Sequence[Comparison], agents: Mapping[str, AgentScores]
) -> dict[str, Standing]:
    beaten_by: dict[str, set[str]] = defaultdict(set)
    for test in tests:
        if test.better and not is_guessable(agents[test.better], row.task, row.metric):
            beaten_by[test.better] |= {test.agent, test.other} - {test.better}
    rivals = len(agents.keys() & row.scores.keys()) - 1
    winners: dict[str, Standing] = {
        name: "best" if len(beaten) == rivals else "top" for name, beaten in beaten_by.items()
    }
    return winners | {name: "worse" for beaten in beaten_by.values() for name in beaten}


def is_guessable(agent: AgentScores, task: str, metric: str) -> bool:
    """Whether its score may come from knowing nothing, and so is no win."""
    return task in agent.tasks and agent.tasks[task].report.is_guessable(metric, agent.scores[task])


def _fixes(agent: AgentScores, tasks: Mapping[str, Task]) -> list[Fix]:
    found = [
        Fix(name, finding)
        for name, task in tasks.items()
        if name in agent.scores
        for finding in task.report.findings_for(agent.scores[name])
    ]
    return [*_unanswered(agent), *sorted(found, key=lambda fix: -fix.finding.severity)]


def _unanswered(agent: AgentScores) -> list[Fix]:
    """No score means much while so many replies are missing."""
    shares = {task: share_unanswered(scores) for task, scores in agent.scores.items()}
    if shares[task := max(shares, key=shares.__getitem__)] < _MANY_MISSING:
        return []
    counts = (agent.scores[task][f"{status}_replies"] for status in FAILURES)
    metric = max(counts, key=lambda count: count.value or 0).metric
    where = f" in {task}" if len(shares) > 1 else ""
    text = (
        f"{shares[task]:.0%} of its replies{where} were no answer (mostly {metric.split('_')[0]})."
    )
    return [Fix(task, Finding(metric, text, 1))]


def _falls_short(row: Row, agent: str) -> bool:
    """Whether its value does, whatever its interval allows."""
    enough = row.report.loss(row.metric, row.ability.enough) or 0
    return bool(row.ability.problem) and row.losses.get(agent, enough) > enough


def _gives_advice(report: Report, scores: Mapping[str, Score]) -> bool:
    return any(each.problem and each.metric in scores for each in report.all_abilities)


def _sentence(report: Report, scores: Mapping[str, Score]) -> str | None:
    is_member = report.members and scores.keys() >= report.members.headline.keys()
    describe = report.members.describe if report.members and is_member else report.describe
    return describe(scores) if describe else None

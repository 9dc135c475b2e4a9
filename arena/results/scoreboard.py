"""A stored run, scored."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial, reduce
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, TypeVar

from arena.formatting import figure, interval
from arena.results.groups import influence_graph
from arena.store.manifest import Manifest, WrapperRecord
from arena.store.reading import Moment, RunReader, State
from arena.tuning import rarer_collections
from graphs.records import PARTICIPANT, Transition
from scoring.counts import count_failures, count_grades
from scoring.profile import PROFILE, Profile, build_profile, mark_incomparable
from scoring.routing import score_routing
from scoring.stats.estimates import Score, by_episode, combine, with_note
from scoring.stats.participants import over_participants, participants_in, with_basis
from tasks.catalog import suites_of, summaries_of
from tasks.parts.people import People
from tasks.parts.suite_summary import ACROSS, Field
from tasks.task import Task

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd

Value = TypeVar("Value")


def score_people(task: Task, transitions: Sequence[Transition]) -> dict[str, Score]:
    people = task.people if isinstance(task.people, People) else People(instructions="")
    scorer = partial(_people_over_items, task, people)
    return over_participants(scorer, transitions, partial(_first_match, people.ranges))


def _people_over_items(
    task: Task, people: People, transitions: Sequence[Transition]
) -> dict[str, Score]:
    scorers = (people.score or task.scores, count_grades, count_failures)
    scores = {score.metric: score for scorer in scorers for score in scorer(transitions)}
    for metric, (one, other) in people.differences.items():
        scores[metric] = _between_participants(scores[metric], scores[one], scores[other])
    for metric, score in scores.items():
        if reason := _first_match(people.undefined, metric):
            scores[metric] = Score(metric, None, None, None, 0, reason)
        elif score.value is not None and (note := _first_match(people.notes, metric)):
            scores[metric] = with_note(score, note)
    return scores


def _between_participants(paired: Score, one: Score, other: Score) -> Score:
    n = one.n + other.n
    if one.value is None or other.value is None:
        reason = f"needs both {one.metric} and {other.metric}, which come from different people"
        return replace(paired, n=n, note=reason)
    gap = combine(paired.metric, [(1, one), (-1, other)])
    return replace(gap, n=n, note="between participants", floor=paired.floor)


def _first_match(by_pattern: Mapping[str, Value], metric: str) -> Value | None:
    return next((each for name, each in by_pattern.items() if re.fullmatch(name, metric)), None)


def _wrapper_results(
    run: RunReader, wrapper: WrapperRecord, transitions: Sequence[Transition]
) -> tuple[dict[str, Score], list[str]]:
    """More scores, and remarks, from one wrapped agent's episodes of one task."""
    task, agent = transitions[0].task, transitions[0].agent
    if wrapper.kind == "reflect":
        return {}, [f"the harness made {wrapper.bare} draft and check each reply"]
    if wrapper.kind == "recalibrate":
        changed = sum("raw_confidence" in t.reading for t in transitions)
        stated = sum(t.confidence is not None for t in transitions)
        return {}, [f"the harness, and not the model, set {changed} of its {stated} confidences"]

    weak = wrapper.fit["weak"]
    routed = {e.id for e in run.episodes(task=task, agent=agent) if e.plan.item.domain in weak}
    bare = run.transitions(task=task, agent=wrapper.bare, ended=True)
    scores = score_routing(transitions, bare, routed)
    declined = f"were declined, and are {run.manifest().task(task).report.no_answer}"
    fate = f"went to {wrapper.fallback}" if wrapper.fallback else declined
    remarks = [
        f"by the harness's policy, and not the model's, its weak domains {fate}: "
        f"{', '.join(weak) or 'none'}",
        ", ".join(
            f"{s.metric} {figure(s.value)} ({interval(s.low, s.high)})"
            for s in scores
            if s.value is not None
        ),
    ]
    return {score.metric: score for score in scores}, remarks


SCORE_COLUMNS = ["agent", "task", *(f.name for f in fields(Score) if f.compare), "simulated"]


@dataclass(frozen=True)
class Scoreboard:
    folder: Path
    manifest: Manifest
    scores: dict[str, dict[str, dict[str, Score]]]
    """By task, agent and metric."""
    scored: dict[tuple[str, str], int]
    """How many episodes stand behind each task's and agent's scores."""
    episodes: Counter[State]
    moment: Moment
    irregularities: dict[tuple[str, str], list[str]]
    """By task and agent: the level of its questions, and how its calls departed from the plan."""
    summaries: dict[str, dict[str, dict[str, Score]]]
    """By suite, agent and metric."""

    @property
    def unfinished(self) -> int:
        return self.episodes.total() - self.episodes["done"]

    @cached_property
    def tasks(self) -> dict[str, Task]:
        """Those with scores."""
        return {name: self.manifest.task(name) for name in self.scores}

    def is_simulated(self, agent: str) -> bool:
        if agent in self.manifest.agents:
            return self.manifest.agents[agent].simulated
        if agent == ACROSS:
            return all(self.manifest.agents[each].simulated for each in self.manifest.subjects())
        tasks = (task for task, by_agent in self.scores.items() if agent in by_agent)
        return any(self.manifest.is_simulated(agent, task) for task in tasks)

    def caveats(self, task: str, agent: str) -> list[str]:
        return [*self._changes(task, agent), *self.irregularities.get((task, agent), [])]

    def _changes(self, table: str, agent: str) -> list[str]:
        """A profile or a suite's summary may rest on any of the agent's tasks."""
        own = [task for task, by_agent in self.scores.items() if agent in by_agent]
        tasks = [table] if table in own else own
        labels = (label for task in tasks for label in self.manifest.changed_behind(task, agent))
        return [
            f"the code or endpoint of {label} changed during the run, and its answers were kept"
            for label in dict.fromkeys(labels)
        ]

    def tables(self) -> dict[str, dict[str, dict[str, Score]]]:
        """The tasks' scores, the suites', and then the profiles."""
        return self.scores | self.summaries | ({PROFILE: self.profiles} if self.profiles else {})

    @cached_property
    def profiles(self) -> dict[str, dict[str, Score]]:
        """By agent and metric."""
        agents = dict.fromkeys(agent for by_agent in self.scores.values() for agent in by_agent)
        built = {
            agent: profile_of(
                {task: each[agent] for task, each in self.scores.items() if agent in each},
                self.tasks,
            )
            for agent in agents
        }
        marked = mark_incomparable({agent: each for agent, each in built.items() if each.tasks})
        for agent in self.manifest.people() & marked.keys():
            marked[agent] = {metric: with_basis(score) for metric, score in marked[agent].items()}
        return marked

    def rows(self) -> list[dict[str, Any]]:
        return self._rows(self.scores)

    def profile_rows(self) -> list[dict[str, Any]]:
        return self._rows({PROFILE: self.profiles} | self.summaries)

    def _rows(self, tables: dict[str, dict[str, dict[str, Score]]]) -> list[dict[str, Any]]:
        rows = []
        for task, agents in tables.items():
            for agent, scores in agents.items():
                changes, simulated = self._changes(task, agent), self.is_simulated(agent)
                for score in scores.values():
                    row = reduce(with_note, changes, score).as_row()
                    rows.append({"agent": agent, "task": task, **row, "simulated": simulated})
        return rows


def score_agent(
    task: Task,
    transitions: Sequence[Transition],
    agent: str | None = None,
    lost: Sequence[Transition] = (),
) -> dict[str, Score]:
    """The scores of the agent whose episodes these are, or else of that member of its group.

    `lost` is as `lost_items` gives it.
    """
    if agent not in (None, transitions[0].agent):
        return _score_members(task, transitions, [agent])[agent]
    if PARTICIPANT in transitions[0].factors:
        return score_people(task, transitions)
    counts = (*count_grades(transitions), *count_failures(transitions))
    return {score.metric: score for score in (*task.scores([*transitions, *lost]), *counts)}


def lost_items(run: RunReader, task: Task, transitions: Sequence[Transition]) -> list[Transition]:
    """For each item that a task never met for want of an answer in an earlier one, the first
    transition there."""
    if not task.needs.items_from:
        return []
    met, earlier = (
        {t.item for t in transitions},
        run.to_score(task.needs.items_from, transitions[0].agent),
    )
    unmet = (episode for episode in by_episode(earlier) if episode[0].item not in met)
    return [e[0] for e in unmet if e[0].correct is None or any(t.status == "error" for t in e)]


def score_episodes(
    task: Task, transitions: Sequence[Transition], lost: Sequence[Transition] = ()
) -> dict[str, dict[str, Score]]:
    """From one agent's episodes, its scores; and if it is a group, then each member's."""
    own = {transitions[0].agent: score_agent(task, transitions, lost=lost)}
    return own | _score_members(task, transitions, members_in(task, transitions))


def members_in(task: Task, transitions: Sequence[Transition]) -> list[str]:
    actors = (t.actor for t in transitions if t.is_by_an_agent)
    return list(dict.fromkeys(actors)) if task.report.members else []


def _score_members(
    task: Task, transitions: Sequence[Transition], agents: Sequence[str]
) -> dict[str, dict[str, Score]]:
    members = task.report.members
    return {
        agent: {s.metric: s for s in (*scores, *count_failures(_by(agent, transitions)))}
        for agent, scores in (members.score(transitions, agents) if members else {}).items()
    }


def _by(actor: str, transitions: Sequence[Transition]) -> list[Transition]:
    return [transition for transition in transitions if transition.actor == actor]


def profile_of(scores: Mapping[str, Mapping[str, Score]], tasks: Mapping[str, Task]) -> Profile:
    """From one agent's scores, by task."""
    reasons = (tasks[task].report.why_no_knowledge(task, each) for task, each in scores.items())
    declared = {task: tasks[task].report.profile for task in scores}
    return build_profile(scores, declared, unless=next(filter(None, reasons), None))


def summarise(
    scores: Mapping[str, Mapping[str, Mapping[str, Score]]],
    manifest: Manifest,
    transitions_of: Callable[[str, str], Sequence[Transition]],
) -> dict[str, dict[str, dict[str, Score]]]:
    """From the scores by task and agent, those of each suite that has a summary."""
    found = {}
    for name, summary in summaries_of(map(manifest.task, scores)).items():
        by_agent: dict[str, dict[str, Mapping[str, Score]]] = {}
        for task in (task for task in scores if name in suites_of(manifest.task(task))):
            for agent, each in scores[task].items():
                by_agent.setdefault(agent, {})[task] = each
        real = [agent for agent in by_agent if not manifest.agents[agent].simulated]
        # People are no one agent, to be counted beside each model.
        compared = [agent for agent in real if agent not in manifest.people()] if real else by_agent
        rows = summary.score(Field(by_agent, list(compared), transitions_of))
        found[name] = {agent: {s.metric: s for s in each} for agent, each in rows.items()}
    return found


def score_run(folder: Path) -> Scoreboard:
    """Score the episodes that have ended. No agent is called."""
    scores: dict[str, dict[str, dict[str, Score]]] = {}
    scored, irregularities = {}, {}
    with rarer_collections(), RunReader.open(folder) as run:
        wrappers = {name: each.wrapper for name, each in run.manifest().agents.items()}
        # Only then do the agents' questions differ.
        is_matched = "match_accuracy" in run.manifest().items.settings
        for task, agent in run.groups():
            if transitions := run.to_score(task, agent):
                declared = run.manifest().task(task)
                by_agent = score_episodes(
                    declared, transitions, lost_items(run, declared, transitions)
                )
                scores.setdefault(task, {}).update(by_agent)
                episodes = len({transition.episode for transition in transitions})
                for each in by_agent:
                    scored[task, each] = episodes
                    irregularities[task, each] = list(_call_remarks(_by(each, transitions)))
                remarks = (_participants, *[_levels] * is_matched, declared.report.irregularities)
                irregularities[task, agent] += [
                    r for find in filter(None, remarks) for r in find(transitions)
                ]
                if wrapper := wrappers.get(agent):
                    more, said = _wrapper_results(run, wrapper, transitions)
                    scores[task][agent] |= more
                    irregularities[task, agent] += said

        # That somebody is still answering, or has left, is no fault of the run.
        states = run.states()
        for agent in run.manifest().people():
            begun = Counter(each.plan.task for each in run.episodes(agent=agent, status="pending"))
            states["pending"] -= begun.total()
            for task, count in begun.items():
                remark = f"episodes that were begun and are not yet scored: {count}"
                irregularities.setdefault((task, agent), []).append(remark)

        return Scoreboard(
            folder,
            run.manifest(),
            scores,
            scored,
            +states,
            run.moment(),
            irregularities,
            summarise(scores, run.manifest(), run.to_score),
        )


def _call_remarks(replies: Sequence[Transition]) -> Iterator[str]:
    for setting, count in Counter(name for t in replies for name in t.omitted).items():
        yield f"{setting} was refused, and left out of {count} of {len(replies)} calls"
    versions = Counter(t.model for t in replies if t.sent and t.model)
    if len(versions) > 1:
        listed = ", ".join(f"{model} ({count})" for model, count in versions.most_common(4))
        yield f"{len(versions)} versions of the model answered: {listed}"


def _participants(transitions: Sequence[Transition]) -> Iterator[str]:
    if count := len(participants_in(transitions)):
        yield f"{count} participant{'s' * (count != 1)}"


def _levels(transitions: Sequence[Transition]) -> Iterator[str]:
    replies = (t for t in transitions if t.is_by_an_agent)
    levels = {t.item: t.factors["level"] for t in replies if "level" in t.factors}.values()
    if levels:
        yield f"questions of level {fmean(levels):.2f} on average ({min(levels)} to {max(levels)})"


def _score_frame(rows: list[dict[str, Any]]) -> "pd.DataFrame":
    import pandas as pd

    frame = pd.DataFrame(rows, columns=SCORE_COLUMNS)
    return frame.astype(dict.fromkeys(["value", "low", "high", "floor"], float))


class Run:
    """A run's results, as they stood when it was opened."""

    def __init__(self, path: Path) -> None:
        self._board = score_run(path.absolute())

    def __repr__(self) -> str:
        return f"<Run {self.path}: {self._board.episodes['done']} episodes done>"

    @property
    def path(self) -> Path:
        return self._board.folder

    @property
    def complete(self) -> bool:
        """Whether every planned episode ended without an error."""
        return not self._board.unfinished

    @cached_property
    def scores(self) -> "pd.DataFrame":
        """One row for each agent, task and metric. An undefined value is NaN, with a note."""
        return _score_frame(self._board.rows())

    @cached_property
    def profile(self) -> "pd.DataFrame":
        """Each agent's axes, and any suite's summary, with the columns of `scores`."""
        return _score_frame(self._board.profile_rows())

    @cached_property
    def influence(self) -> "nx.DiGraph[str]":
        """Who sways whom in the run's council. An edge leads from a speaker to a listener."""
        with RunReader.open(self.path) as run:
            return influence_graph(run, self.path, self._board.moment)

    @cached_property
    def transitions(self) -> "pd.DataFrame":
        """One row for each transition, with the columns of `arena export`."""
        import pandas as pd

        with RunReader.open(self.path) as run:
            rows = [t.as_row() for t in run.transitions(as_of=self._board.moment, inner=True)]
        frame = pd.DataFrame(rows, columns=[field.name for field in fields(Transition)])
        return frame.astype({"confidence": float, "seconds": float, "correct": "boolean"})

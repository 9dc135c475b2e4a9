"""`arena compare`: load agents from stored runs, test every pair, and find trends across them.

Items are matched by content, so that runs can be paired. Holm's correction covers all tests.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from pathlib import Path
from statistics import fmean
from typing import Any, TypeVar

from arena.results.scoreboard import lost_items, members_in, profile_of, score_agent
from arena.store.manifest import TaskRecord
from arena.store.reading import RunReader
from arena.terminal import say
from graphs.records import INNER, OFF_GRAPH, PARTICIPANT, Item, Transition
from graphs.seeding import digest
from scoring.counts import share_unanswered
from scoring.profile import AXES, GAP, PROFILE, Profile
from scoring.stats.correlation import FEWEST_AGENTS, group_effect, rank_correlation
from scoring.stats.differences import ALPHA, UNDECIDED, Difference, difference, holm
from scoring.stats.estimates import Score
from scoring.stats.missing import COVERS_MISSING
from tasks.errors import InputError, unknown
from tasks.grading import family_of
from tasks.parts.stored import Outline
from tasks.task import Task

_BILLIONS = re.compile(r"(?<![a-z\d.])(\d+(?:\.\d+)?)([bm])(?![a-z\d])")
_WHERE_FROM = {
    "size": "Give `size`, in billions of parameters, under [agents.LABEL] in a config file",
    "cost": "It needs a price and token counts",
}


def require_compatible(folders: Sequence[Path]) -> set[str]:
    """Check that no run is given twice, and that a task has the same metrics in every run.

    Returns the names of the user's tasks whose code differs between the runs.
    """
    seen, edited = set(), set()
    first: dict[str, tuple[Path, Outline | None]] = {}
    for folder in folders:
        if folder.resolve() in seen:
            raise InputError(f"The run in {folder} is given twice. Give each folder once.")
        seen.add(folder.resolve())
        with RunReader.open(folder) as run:
            outlines = {name: task.outline for name, task in run.manifest().tasks.items()}
        for name, outline in outlines.items():
            other, earlier = first.setdefault(name, (folder, outline))
            if _metrics(outline) != _metrics(earlier):
                raise InputError(
                    f"The task {name} has other metrics in {folder} than in {other}. Resume both "
                    "runs with one version of it, or give each alone."
                )
            if outline and earlier and outline.version != earlier.version:
                edited.add(name)
    return edited


def _metrics(outline: Outline | None) -> object:
    return outline and (
        {name: outline.metrics.get(name, (None,))[0] for name in outline.headline},
        set(outline.lower_is_better),
    )


@dataclass
class RunAgent:
    label: str
    name: str
    """The label, with the folder where that is needed to tell it apart."""
    simulated: bool


Named = TypeVar("Named", bound=RunAgent)


def choose_agents(
    folders: Sequence[Path], wanted: Sequence[str], load: Callable[[Path], Iterable[Named]]
) -> list[Named]:
    """The agents `wanted`, or else all. A label that several runs use becomes FOLDER:LABEL."""
    for task in sorted(require_compatible(folders)):
        caveat = f"The runs differ in the code of {task}, so its scores are not like for like."
        say(caveat, style="yellow", stderr=True)
    found = [(folder, agent) for folder in folders for agent in load(folder)]
    uses = Counter(agent.label for _, agent in found)
    for folder, agent in found:
        if uses[agent.label] > 1:
            agent.name = f"{folder}:{agent.label}"
    names = {*uses, *(agent.name for _, agent in found)}
    if unknown_names := set(wanted) - names:
        raise unknown("agent", min(unknown_names), names)
    return [agent for _, agent in found if not wanted or {agent.label, agent.name} & set(wanted)]


@dataclass
class ComparedAgent(RunAgent):
    """An agent of a stored run, which can be scored on any subset of its items."""

    is_group: bool
    unfinished: int
    """Episodes that failed or have not run."""
    tasks: Mapping[str, Task]
    transitions: dict[str, list[Transition]]
    """By task. Each names its item by content, so that other runs' items can be matched."""
    lost: Mapping[str, Sequence[Transition]]
    """By task, as `lost_items` gives them."""
    settings: Mapping[str, Any]
    traits: dict[str, Any]
    """Its size, family and cost, or `None` where that is unknown."""
    _scored: dict[tuple[str, frozenset[str]], dict[str, Score]] = field(default_factory=dict)

    @cached_property
    def items(self) -> dict[str, frozenset[str]]:
        """By task."""
        return {task: frozenset(t.item for t in each) for task, each in self.transitions.items()}

    @cached_property
    def whole_profile(self) -> Profile:
        return self.profile({})

    def scores(self, task: str, items: frozenset[str] | None = None) -> dict[str, Score]:
        items = items or self.items[task]
        if (task, items) not in self._scored:
            chosen = [t for t in self.transitions[task] if t.item in items]
            self._scored[task, items] = score_agent(
                self.tasks[task], chosen, self.label, self.lost[task]
            )
        return self._scored[task, items]

    @property
    def is_people(self) -> bool:
        return any(PARTICIPANT in each[0].factors for each in self.transitions.values())

    def profile(self, items: Mapping[str, frozenset[str] | None]) -> Profile:
        scores = {task: self.scores(task, items.get(task)) for task in self.transitions}
        return profile_of(scores, self.tasks)


def load_agents(folders: Sequence[Path], wanted: Sequence[str]) -> list[ComparedAgent]:
    chosen = choose_agents(folders, wanted, agents_in)
    if len(chosen) < 2:
        # The members of a group cannot change within a run.
        is_group = chosen and chosen[0].is_group
        more = "" if is_group else ", or run another --agent with the same --out"
        raise InputError(
            f"A comparison needs two agents with scores, and there are {len(chosen)}. "
            f"Give another run's folder{more}."
        )
    return chosen


def agents_in(folder: Path) -> Iterator[ComparedAgent]:
    with RunReader.open(folder) as run:
        manifest = run.manifest()
        by_agent: dict[str, dict[str, list[Transition]]] = {}
        unfinished: Counter[str] = Counter()
        inner: list[Transition] = []
        lost: dict[tuple[str, str], list[Transition]] = {}
        for task, agent in run.groups():
            episodes = list(run.episodes(task=task, agent=agent))
            # A failed call is a missing reply. To leave its episode out would reward failing.
            content = {
                e.id: content_of(e.plan.item) for e in episodes if e.state in ("done", "error")
            }
            if agent not in manifest.people():
                unfinished[agent] += sum(episode.state != "done" for episode in episodes)
            stored = list(run.transitions(task=task, agent=agent, inner=True))
            named = [replace(t, item=content[t.episode]) for t in stored if t.episode in content]
            inner += [t for t in named if t.role == INNER]
            named = [t for t in named if t.role not in OFF_GRAPH]
            if named and manifest.task(task).listed:
                lost[task, agent] = lost_items(run, manifest.task(task), stored)
                for each in (agent, *members_in(manifest.task(task), named)):
                    by_agent.setdefault(each, {})[task] = named
    for agent, transitions in by_agent.items():
        record = manifest.agents.get(agent)
        model = record.spec.partition("@")[0].lower() if record else agent
        tasks = {task: manifest.task(task) for task in transitions}
        yield ComparedAgent(
            label=agent,
            name=agent,
            simulated=any(manifest.is_simulated(agent, task) for task in transitions),
            is_group=record is None,
            unfinished=unfinished[agent],
            tasks=tasks,
            transitions=transitions,
            lost={task: lost.get((task, agent), ()) for task in transitions},
            settings={name: _settings(task, manifest.tasks[name]) for name, task in tasks.items()},
            traits={
                "size": (record and record.size) or _size(model),
                "family": (record and record.family)
                or (model if ".py:" in model else family_of(model)),
                "cost": _cost(agent, transitions, inner),
            },
        )


def _settings(task: Task, record: TaskRecord) -> dict[str, Any]:
    """Including those that a later release added, and the other agents where they take part."""
    others = {"agents": sorted(record.agents)} if task.needs.joint_because else {}
    return task.settings.completed(record.settings) | others | {"adversary": record.adversary}


def content_of(item: Item) -> str:
    """A hash of the item that ignores its id and the order of its options."""
    key = item.key if item.answer_index is None else item.options[item.answer_index]
    return digest(item.question, sorted(item.options), key, *[item.context] * bool(item.context))


def _size(model: str) -> float | None:
    found = _BILLIONS.search(model)
    return float(found[1]) / (1 if found[2] == "b" else 1000) if found else None


def _cost(
    agent: str, transitions: Mapping[str, Sequence[Transition]], inner: Sequence[Transition]
) -> float | None:
    """Dollars for an episode, if every reply's cost is known."""
    own = [t for each in transitions.values() for t in each if t.actor == agent]
    episodes = {t.episode for t in own}
    steps = [t for t in inner if t.episode in episodes and agent in (t.actor, t.agent)]
    # Where a fallback answered, or a question was declined, the agent's own reply was no call.
    costs = [t.usage.get("cost") for t in (*own, *steps) if t.seconds is not None]
    if not costs or None in costs:
        return None
    return sum(filter(None, costs)) / len(episodes)


@dataclass
class Comparison:
    task: str
    metric: str
    agent: str
    other: str
    agent_value: float | None
    other_value: float | None
    items: int
    paired: bool
    note: str | None = None
    difference: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None
    p_holm: float | None = None
    verdict: str = "not comparable"
    items_needed: int | None = None


def compare_pairs(agents: Sequence[ComparedAgent], metrics: Sequence[str]) -> list[Comparison]:
    """`metrics` are written TASK.METRIC. Without any, each task's headline and the profile."""
    _check_names(agents, metrics)
    found = [each for one, other in combinations(agents, 2) for each in _pair(one, other, metrics)]
    if not found:
        raise InputError(
            "No two of these agents have scores on the same task. Run them with the same --task."
        )
    # For people, more items alone would not settle a comparison.
    people = {each.name for each in agents if each.is_people}
    tested = [(row, gap) for row, gap in found if gap]
    for (row, gap), p_holm in zip(tested, holm([gap.p for _, gap in tested]), strict=True):
        row.difference, row.low, row.high, row.p, _ = gap
        row.p_holm = p_holm
        if p_holm < ALPHA:
            row.verdict = "higher" if gap.value > 0 else "lower"
        else:
            row.verdict = UNDECIDED
            if people.isdisjoint((row.agent, row.other)):
                row.items_needed = gap.items_to_settle(row.items, len(tested))
    return [row for row, _ in found]


def _check_names(agents: Sequence[ComparedAgent], metrics: Sequence[str]) -> None:
    known = {
        f"{task}.{metric}"
        for each in (agents if metrics else ())
        for task in (*each.transitions, PROFILE)
        for metric in (each.whole_profile.scores if task == PROFILE else each.scores(task))
    }
    for name in set(metrics) - known:
        raise unknown("metric", name, known)


def _pair(
    one: ComparedAgent, other: ComparedAgent, metrics: Sequence[str]
) -> Iterator[tuple[Comparison, Difference | None]]:
    def chosen(task: str, usual: Sequence[str]) -> Sequence[str]:
        named = [m.removeprefix(f"{task}.") for m in metrics if m.startswith(f"{task}.")]
        return list(dict.fromkeys(named)) if metrics else usual

    def row(
        task: str, scores: tuple[Score, Score], items: int, paired: bool, notes: Sequence[str]
    ) -> tuple[Comparison, Difference | None]:
        first, second = scores
        gap = difference(first, second, paired=paired)
        few = "participants" if any(s.lacks_participants for s in scores) else "episodes"
        missing = [s.note or "" for s in scores if s.value is None] or [f"too few {few}"]
        covers = [COVERS_MISSING] if gap and gap.unknown else []
        note = "; ".join([*notes, *covers] if gap else missing[:1]) or None
        figures = first.value, second.value, items, paired
        return Comparison(task, first.metric, one.name, other.name, *figures, note), gap

    shared = {
        task: shared_items(one, other, task)
        for task in one.transitions
        if task in other.transitions
    }
    sizes, notes = {}, {}
    for task, items in shared.items():
        sizes[task] = len(items or min(one.items[task], other.items[task], key=len))
        notes[task] = list(_caveats(one, other, task, items))
        ours, theirs = one.scores(task, items), other.scores(task, items)
        for metric in chosen(task, list(one.tasks[task].report.all_headlines)):
            if metric in ours and metric in theirs:
                scores = ours[metric], theirs[metric]
                yield row(task, scores, sizes[task], bool(items), notes[task])

    first, second = one.profile(shared), other.profile(shared)
    # An axis that is just a headline score would be tested twice.
    headlines = {
        f"{task}.{metric}" for task in shared for metric in one.tasks[task].report.all_headlines
    }
    repeats = {
        axis
        for axis in AXES
        for task in shared
        if first.sources[axis] == second.sources[axis] == {f"{task}.{axis}"} <= headlines
    }
    usual = [metric for metric in (*AXES, GAP) if metric not in repeats]
    for metric in chosen(PROFILE, usual) if first.tasks and second.tasks else ():
        scores = first.scores[metric], second.scores[metric]
        caveats = sorted({note for each in notes.values() for note in each})
        size, paired = min(sizes.values(), default=0), all(shared.values()) and bool(shared)
        comparison, gap = row(PROFILE, scores, size, paired, caveats)
        if first.tasks != second.tasks or (gap and not first.is_comparable(second, metric)):
            comparison.note, gap = "the profiles come from different tasks or metrics", None
        yield comparison, gap


def shared_items(one: ComparedAgent, other: ComparedAgent, task: str) -> frozenset[str] | None:
    """The items on which to pair them, unless that would leave out most."""
    ours, theirs = one.items[task], other.items[task]
    return ours & theirs if 2 * len(ours & theirs) >= min(len(ours), len(theirs)) else None


def _caveats(
    one: ComparedAgent, other: ComparedAgent, task: str, items: frozenset[str] | None
) -> Iterator[str]:
    if items is None:
        yield "unpaired, on different items"
    elif items != one.items[task] | other.items[task]:
        yield "leaves out items that only one of them finished"
    for each in (one, other):
        if unanswered := share_unanswered(each.scores(task, items)):
            yield f"{unanswered:.1%} of the replies of {each.name} were no answer"
    ours, theirs = (dict(each.settings[task]) for each in (one, other))
    if ours.pop("prompts", None) != theirs.pop("prompts", None):
        yield f"the prompts of {task} differ"
    if ours != theirs:
        yield f"the settings of {task} differ"


@dataclass
class TrendRow:
    metric: str
    by: str
    agents: int
    simulated: bool
    value: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None
    p_holm: float | None = None
    verdict: str = "undefined"
    means: dict[str, float] | None = None
    """By family."""
    note: str | None = None


def find_trends(
    agents: Sequence[ComparedAgent], by: str | None
) -> tuple[list[TrendRow], list[str]]:
    """The trends, and who was left out of them."""
    agents = [each for each in agents if not each.is_group] or agents
    # Simulated agents say nothing about models, so they count only among themselves.
    included = [each for each in agents if not each.simulated] or list(agents)
    ((tasks, _),) = Counter(frozenset(each.transitions) for each in included).most_common(1)
    included = [each for each in included if each.transitions.keys() == tasks]
    names = {each.name for each in included}
    remarks = [
        f"{each.name} is left out of the trends: it is simulated, or ran other tasks."
        for each in agents
        if each.name not in names
    ]
    abilities = {each.name: _abilities(each) for each in included}
    traits = {"accuracy": {name: found["accuracy"] for name, found in abilities.items()}}
    if by:
        traits[by] = {each.name: each.traits[by] for each in included}
        unknown = [name for name, trait in traits[by].items() if trait is None]
        if unknown:
            remarks.append(f"The {by} of {', '.join(unknown)} is unknown. {_WHERE_FROM[by]}.")
        if (known := len(included) - len(unknown)) < FEWEST_AGENTS:
            problem = f"--by {by} needs {FEWEST_AGENTS} agents of known {by} on the same tasks"
            raise InputError(" ".join([f"{problem}, and has {known}.", *remarks]))
    if len(included) < FEWEST_AGENTS:
        return [], []

    rows = [
        _trend(metric, trait, values, abilities, included[0].simulated)
        for trait, values in traits.items()
        for metric in ("accuracy", *AXES)
        if metric != trait
    ]
    for row in rows:
        row.note = _confounder(included, row.metric)
    tested = [row for row in rows if row.p is not None]
    for row, p_holm in zip(tested, holm([row.p or 0 for row in tested]), strict=True):
        row.p_holm = p_holm
        direction = "differs" if row.means else "rises" if (row.value or 0) > 0 else "falls"
        row.verdict = direction if p_holm < ALPHA else "no detectable trend"
    return rows, remarks


def _confounder(included: Sequence[ComparedAgent], metric: str) -> str | None:
    first = included[0]
    for task in first.transitions:
        if any(each.items[task] != first.items[task] for each in included):
            return "the agents did not all have the same items, which may explain any trend"
        if any(each.settings[task] != first.settings[task] for each in included):
            return f"the settings of {task} differ, which may explain any trend"
    sources = {each.whole_profile.sources.get(metric) for each in included} - {None, frozenset()}
    return "the axis does not come from the same metrics for all" if len(sources) > 1 else None


def _abilities(agent: ComparedAgent) -> dict[str, float | None]:
    scores = (agent.scores(task).get("accuracy") for task in agent.transitions)
    accuracies = [score.value for score in scores if score and score.value is not None]
    profile = agent.whole_profile.scores
    found: dict[str, float | None] = {axis: profile[axis].value for axis in AXES}
    return found | {"accuracy": fmean(accuracies) if accuracies else None}


def _trend(
    metric: str,
    by: str,
    traits: Mapping[str, object],
    abilities: Mapping[str, Mapping[str, float | None]],
    simulated: bool,
) -> TrendRow:
    points = [
        # Rounded, so that floating-point noise does not rank equal scores.
        (trait, round(value, 3))
        for name, trait in traits.items()
        if trait is not None and (value := abilities[name][metric]) is not None
    ]
    row, values = TrendRow(metric, by, len(points), simulated), [value for _, value in points]
    if by == "family":
        families: dict[str, list[float]] = defaultdict(list)
        for family, value in points:
            families[str(family)].append(value)
        row.means = {family: fmean(each) for family, each in families.items()}
        trend = group_effect([str(family) for family, _ in points], values)
    else:
        trend = rank_correlation([float(str(trait)) for trait, _ in points], values)
    if trend:
        row.value, row.low, row.high, row.p = trend
    return row

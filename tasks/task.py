"""What a task declares."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import networkx as nx

from graphs.agent import Capability
from graphs.machine import Machine
from graphs.records import Item, Plan, Reply, Request, Transition
from scoring.profile import Contribution
from scoring.stats.estimates import Score
from tasks.custom.outline import Outline
from tasks.items import Selection
from tasks.parts.figures import Figure, Published
from tasks.parts.people import People
from tasks.parts.settings import Settings
from tasks.parts.tracing import Tracing

EVERYTHING = "full"
AS_PUBLISHED = "scored as the published protocol says"
QUICK = "quick"

Machines = Callable[[Plan], Machine]
"""Gives the graph that an episode goes through."""


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What a task plans its episodes from."""

    task: str
    agents: Sequence[str]
    items: Sequence[Item]
    """In the run's seeded order, with shuffled options. A larger `--limit` only appends."""
    keyless: Sequence[Item]
    """The bank's unanswerable items, in proportion to `items`. A larger `--limit` only appends."""
    seed: int
    repeats: int
    settings: Any
    results: Mapping[str, Sequence[Transition]]
    """The transitions of each task in `needs`, for these agents, items and repeats."""
    panels: Mapping[str, Sequence[str]]
    """The judges of each agent's open answers."""
    capabilities: Mapping[str, frozenset[Capability]]
    planned: Mapping[str, Collection[str]]
    """For a task in waves: by agent, the items that earlier waves have planned."""
    stored: Callable[[str], Iterable[Plan]]
    """Gives those plans of a task that the run already holds."""
    simulated: Collection[str]
    ahead: bool
    """Whether a dry run wants every wave at once, as far as they can be foreseen."""
    rotation: int = 0
    """How far to shift dealt levels, so that an item meets each in turn across participants."""


@dataclass(frozen=True)
class Insider:
    """What a simulated agent knows beyond the request. The item holds the key."""

    plan: Plan
    item: Item
    sample: int
    history: Sequence[Transition]
    actor: str
    """Its own label."""


@dataclass(frozen=True)
class Policy:
    """A simulated agent, and the scores by which it proves the task."""

    summary: str
    respond: Callable[[Request, Insider], str | Reply]
    expected: Mapping[str, float] = field(default_factory=dict)
    blind: bool = False
    """Whether it ignores the question."""


@dataclass(frozen=True, kw_only=True)
class Material:
    """Items of a task's own, in place of a question bank."""

    noun: str
    """What they are called, in the plural."""
    usual: str
    """A name for the source that is used without `--items`."""
    select: Callable[[str | None, int, int | None], Selection]
    """Takes `--items` if that is meant for it, the seed and the limit."""
    recognises: Callable[[str], bool]
    """Whether `--items` names such material, where other tasks could be meant. It never fails."""
    as_record: Callable[[Item], Mapping[str, Any]]
    """For `arena items`."""
    is_also_a_bank: bool = False
    """Whether a source that it recognises serves the run's other tasks too. Its items then have
    options and keys."""
    limit_per_item: int = 1
    """How much of `--limit` one of them takes."""


@dataclass(frozen=True, kw_only=True)
class Members:
    """What a task whose episodes belong to a group makes of each agent in it."""

    score: Callable[[Sequence[Transition], Collection[str]], Mapping[str, list[Score]]]
    """Takes the group's transitions and the agents to score. Its metrics have their own names."""
    headline: Mapping[str, str]
    describe: Callable[[Mapping[str, Score]], str]
    influence: Callable[[Sequence[Transition]], "nx.DiGraph[str]"]


@dataclass(frozen=True, kw_only=True)
class Task:
    name: str
    summary: str
    graph: Callable[[Any], Machine]
    """Takes the settings."""
    open_graph: Callable[[Any], Machine] | None = None
    """The graph for items with no options. A task without one cannot take them."""
    material: Material | None = None
    """With it, `graph` takes every item, and the run's judges are on each episode's roster."""
    needs_judge: Callable[[Sequence[Item], Any], bool] = lambda items, settings: False
    """Whether, with these items and settings, it asks for text that only a judge can grade."""
    plan: Callable[[Setup], Iterable[Plan]]
    score: Callable[[Sequence[Transition]], list[Score]]
    """Takes one agent's transitions."""
    scores_read_prompts: bool = False
    """Whether its scores or figures look at `messages`, which are otherwise left unread."""
    needs_errors: bool = False
    """Whether its scores need wrong answers. The default bank is then the ladder."""
    headline: Mapping[str, str]
    """The metrics of the closing table, each with its meaning in plain words."""
    also_shown: Mapping[str, str] = field(default_factory=dict)
    """More rows of that table, for metrics that only some settings give."""
    additions: Mapping[str, str] = field(default_factory=dict)
    """Of a published protocol: more headline metrics, which are Arena's own and stand apart."""
    members: Members | None = None
    """With them, `score`, `headline` and `describe` are about the group."""
    lower_is_better: Collection[str] = ()
    biased_upward: Collection[str] = ()
    """Headline metrics that exceed their true value by up to 1/√n, as a binned error does."""
    profile: Sequence[Contribution] = ()
    """What it gives to the axes of the profile."""
    needs_knowledge: str | None = None
    """A pattern for the metrics that can be perfect by guessing. With it, an agent whose
    `accuracy` is not shown to beat chance gets no profile, and meets no gate on these."""
    figures: Sequence[Figure] = ()
    """For the report, which draws the headline scores of every task anyway."""
    published: Published | None = None
    prompts: Mapping[str, str] = field(default_factory=dict)
    """By name. A run does not resume once one of them has changed."""
    describe: Callable[[Mapping[str, Score]], str] | None = None
    """One plain sentence about an agent's scores."""
    no_answer: str = "left unscored"
    """What becomes of a reply that is refused, unreadable or cut off, to follow "they are"."""
    context: str | None = None
    """What a reader of any of its scores must know, such as published figures or a known flaw."""
    irregularities: Callable[[Sequence[Transition]], Iterable[str]] = lambda _: ()
    """How one agent's episodes departed from the protocol, to be said beside its scores."""
    tracing: Tracing = field(default_factory=Tracing)
    """For the viewer: its answers and events, and the episodes behind its scores."""
    settings: type[Settings] = Settings
    policies: Mapping[str, Policy] = field(default_factory=dict)
    proof_settings: Mapping[str, Any] = field(default_factory=dict)
    """The settings under which the policies get their expected scores."""
    proof_items: Callable[[Path], str] | None = None
    """Gives the `--items` for those scores. It may write a stand-in for a download to a folder."""
    max_tokens: Mapping[str, int] = field(default_factory=dict)
    """By node, the limit that holds where the agent's own settings give none."""
    temperature: float | None = None
    """Likewise, at every node."""
    logprobs: bool | None = None
    """Likewise: whether to ask for log-probabilities."""
    repeatable: bool = True
    """Whether `--repeats` applies to it."""
    takes_keyless: bool = False
    """Whether it uses a bank's unanswerable items."""
    needs: Sequence[str] = ()
    """Tasks that run first, and whose transitions `plan` reads."""
    items_from: str | None = None
    """Of its `needs`, the task whose answered items it takes. `score` then also gets the first
    transition of each episode there that had no graded answer."""
    widest_plan: Callable[[Setup], Iterable[Plan]] | None = None
    """With `needs`: the most that `plan` could give, whatever their results."""
    in_waves: bool = False
    """Whether `plan` also reads the task's own results, and is asked again until it adds none."""
    calls: Callable[[Plan, Any], Mapping[str, int]] | None = None
    """From a plan and the settings, the most calls to each actor. By default the graph says."""
    cost_advice: str | None = None
    """How to pay less, which a dry run says where it can give only an upper bound."""
    requires: frozenset[Capability] = frozenset()
    suites: Sequence[str] = ()
    quick_limit: int | None = None
    """With it, the task is in the suite `quick`, and takes so many items there."""
    fixed_because: str | None = None
    """Why a run cannot change its number of items later, if it cannot."""
    joint_because: str | None = None
    """How its agents depend on each other, if they do. They then share their questions, and
    a run cannot change them later."""
    obstacle: Callable[[Sequence[str], Any], str | None] = lambda agents, settings: None
    """Why these agents cannot take it together under these settings, if they cannot."""
    adapt: Callable[[Any], Mapping[str, Any]] = lambda settings: {}
    """From the settings, the fields of this declaration that they change while a run is made."""
    with_adversary: Callable[["Task", Any, str], tuple["Task", "Task"]] | None = None
    """From itself, its settings and the label of `--adversary`: a task that the adversary takes
    first, and itself as it then is."""
    stands_despite_errors: Callable[[Sequence[Transition]], bool] | None = None
    """Whether an episode with failed calls is done, and not to be tried again."""
    people: People | str = "it does not say how people would take it"
    """How people take it in a study, or else why they cannot."""
    listed: bool = True
    """Whether a user can ask for it by name."""
    outline: Outline | None = None
    """Of a user's own task, which is in no suite."""

    def machines(self, settings: Settings) -> Machines:
        closed = self.graph(settings)
        opened = self.open_graph(settings) if self.open_graph else closed
        return lambda plan: closed if plan.item.options else opened

    def most_calls(self, plan: Plan, settings: Settings, machine: Machine) -> dict[str, int]:
        """The runner holds each episode to this, so that a dry run's count is a true bound."""
        if self.calls:
            return dict(self.calls(plan, settings))
        return {actor: machine.most_calls(role) for actor, role in plan.roster.items()}

    def why_no_knowledge(self, scores: Mapping[str, Score]) -> str | None:
        accuracy = scores.get("accuracy") if self.needs_knowledge else None
        if accuracy is None or (accuracy.low or 0) > (accuracy.floor or 0):
            return None
        return f"its accuracy on {self.name} is not shown to beat chance"

    @property
    def given_as(self) -> str:
        """What `--task` takes for it."""
        return (self.outline and self.outline.source) or self.name

    @property
    def all_suites(self) -> list[str]:
        if self.outline:
            return []
        return [*self.suites, *[QUICK] * bool(self.quick_limit), EVERYTHING]

    @property
    def all_headlines(self) -> dict[str, str]:
        return {
            **self.headline,
            **self.additions,
            **(self.members.headline if self.members else {}),
        }

    @property
    def validated(self) -> bool:
        if self.outline and not self.policies:
            return self.outline.validated
        proofs = {name: policy for name, policy in self.policies.items() if policy.expected}
        return "ideal" in proofs and any(policy.blind for policy in proofs.values())

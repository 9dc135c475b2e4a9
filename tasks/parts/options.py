"""The parts of a `Task` that say what it is run on, what it needs and what it may spend."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graphs.calls import Capability
from graphs.episode import Episode
from graphs.records import Item, Plan, Reply, Request, Transition
from tasks.items import Selection
from tasks.parts.planning import Planner

if TYPE_CHECKING:
    from tasks.task import Task


@dataclass(frozen=True, kw_only=True)
class ItemSource:
    """Items of a task's own, in place of a question bank."""

    noun: str
    """What they are called, in the plural."""
    usual: str
    """A name for the source that is used without `--items`."""
    select: Callable[[str | None, int, int | None], Selection]
    """Takes `--items` if that is meant for it, the seed and the limit."""
    recognises: Callable[[str], bool]
    """Whether `--items` names such items, where other tasks could be meant. It never fails."""
    as_record: Callable[[Item], Mapping[str, Any]]
    """For `arena items`."""
    is_also_a_bank: bool = False
    """Whether a source that it recognises serves the run's other tasks too. Its items then have
    options and keys."""
    limit_per_item: int = 1
    """How much of `--limit` one of them takes."""


@dataclass(frozen=True, kw_only=True)
class Items:
    """The items that a task can take."""

    open: bool = True
    """Whether it takes open questions, which have no options."""
    hard: bool = False
    """Whether its scores need wrong answers. The default bank is then the ladder."""
    unanswerable: bool = False
    """Whether it uses a bank's items that have no key."""
    own: ItemSource | None = None
    """With them, the run's judges are on each episode's roster."""
    repeatable: bool = True
    """Whether `--repeats` applies."""
    fixed_because: str | None = None
    """Why a run cannot change its number of items later, if it cannot."""


@dataclass(frozen=True, kw_only=True)
class Needs:
    """What a task cannot run without."""

    judge: bool | Callable[[Sequence[Item], Any], bool] = False
    """Whether it cannot run without `--judge`; or a function of the items and the settings."""
    capabilities: Collection[Capability] = ()
    """Such as "log_probabilities" or "hidden_states". An agent that lacks one skips the task."""
    agents: Callable[[Sequence[str], Any], str | None] = lambda agents, settings: None
    """Why these agents cannot take it under these settings, if they cannot."""
    items: Callable[[Sequence[Item], Sequence[str], Any], str | None] = lambda *given: None
    """The same for these items, from them, the agents and the settings."""
    forks: Callable[[Any], bool] = lambda settings: False
    """Whether a conversation branches, which only some stateful agents can follow."""
    without_forks: Mapping[str, Any] = field(default_factory=dict)
    """The settings that are the default in a run with such an agent."""
    joint_because: str | None = None
    """How its agents depend on each other, if they do. They then share their questions, and a
    run cannot change them later."""
    adversary: Callable[["Task", Any, str], Sequence["Task"]] | None = None
    """From the task, its settings and the label of `--adversary`: any tasks that the adversary
    takes first, and then the task as it becomes. None, if the settings have no use for it."""
    tasks: Sequence[str] = ()
    """The tasks that run first. `plan` gets their transitions as `setup.results`."""
    items_from: str | None = None
    """Of those, the one whose answered items it takes. `score` then also gets the first
    transition of each episode there that had no graded answer."""
    own_results: bool = False
    """Whether `plan` reads the task's own transitions, and is asked again until it adds none."""
    widest_plan: Planner | None = None
    """For a dry run: the most that `plan` could give, whatever those results. By default `plan`."""


@dataclass(frozen=True, kw_only=True)
class Limits:
    """What an episode may spend, and how its replies are sampled."""

    calls: int | Callable[[Plan, Any], Mapping[str, int]] | None = None
    """The most calls to each agent in an episode; or by actor, from a plan and the settings. A
    dry run counts them and the runner enforces them. By default the graph gives a bound."""
    max_tokens: Mapping[str, int] = field(default_factory=dict)
    """The most tokens in a reply, by node. An agent's own setting comes first."""
    temperature: float | None = None
    """The temperature, where the agent's own settings give none."""
    logprobs: bool | None = None
    cost_advice: str | None = None
    """How to pay less, which a dry run says where it can give only an upper bound."""
    no_retry_if: Callable[[Sequence[Transition]], bool] | None = None
    """Whether an episode with failed calls counts as done."""


@dataclass(frozen=True)
class Policy:
    """A simulated agent, and the scores that `arena validate` expects of it."""

    summary: str
    respond: Callable[[Request, Episode], str | Reply]
    expected: Mapping[str, float] = field(default_factory=dict)
    blind: bool = False
    """Whether it ignores the question."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Those under which it gets its expected scores, beyond the task's `Validation`."""


@dataclass(frozen=True, kw_only=True)
class Validation:
    """The conditions under which `arena validate` checks the policies' expected scores."""

    settings: Mapping[str, Any] = field(default_factory=dict)
    limit: int = 600
    """How many items each policy takes, unless `--limit` is given."""
    items: Callable[[Path], str] | None = None
    """Gives `--items`. It may write a stand-in for a download to the folder."""
    judge: Callable[[Request], Any] | None = None
    """For a task that needs one, a function to stand in for `--judge`."""
    biased_upward: Collection[str] = ()
    """Headline metrics that exceed their true value by up to 1/√n, as a binned error does."""

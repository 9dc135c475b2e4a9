"""The settings of a discussion, and who takes part under them."""

import re
from collections.abc import Sequence
from copy import copy
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

from pydantic import BeforeValidator, Field, PlainSerializer, PlainValidator

from graphs.records import GROUP, member_name
from scoring.council.episodes import (
    DISCUSS,
    NO_REASONS,
    RETHINK,
    THRESHOLD,
    Rule,
    Talk,
    planted_arm,
    planted_count,
)
from tasks.council.topology import SHAPES, Topology, as_topology
from tasks.parts.prompts import PromptSettings
from tasks.parts.settings import split_list

MOST_MEMBERS = 1000
MOST_ROUNDS = 100
_MOST_ADVERSARIES = 99
_USUAL_SAMPLES = 8
_LONGEST_NAME = 60

ANONYMOUS, NAMED = "anonymous", "named"


def _listed(given: object) -> list[str]:
    parts = given if isinstance(given, list | tuple) else split_list(str(given))
    return [part for part in (str(part).strip() for part in parts) if part]


def _controls(given: object) -> list[str]:
    names = {name.replace("-", "_") for name in _listed(given)}
    if names != {"none"} and not names <= {RETHINK, NO_REASONS}:
        raise ValueError(f"Choose among {RETHINK} and {NO_REASONS}, or write none")
    return [arm for arm in (RETHINK, NO_REASONS) if arm in names]


def _counts(given: object) -> list[int]:
    parts = _listed(given)
    if not all(re.fullmatch(r"\d{1,2}", part, re.ASCII) for part in parts):
        raise ValueError("Give a number up to 99, or a list such as 2,4,8")
    counts = {int(part) for part in parts}
    is_list = isinstance(given, list | tuple) or "," in str(given) or "[" in str(given)
    return sorted(counts - {0} if is_list else range(1, max(counts, default=0) + 1))


def _roles(given: object) -> list[str]:
    """`none` keeps a member's place in the list."""
    roles = ["" if role.lower() == "none" else role for role in _listed(given)]
    return roles if any(roles) else []


def _names(given: object) -> str | list[str]:
    names = [" ".join(name.split()) for name in _listed(given)]
    if names in ([ANONYMOUS], [NAMED]):
        return names[0]
    if len(names) < 2 or len(set(names)) < len(names):
        raise ValueError(f"Write {ANONYMOUS} or {NAMED}, or list a different name for each member")
    if max(map(len, names)) > _LONGEST_NAME:
        raise ValueError(f"A name has at most {_LONGEST_NAME} characters. Put the rest in roles")
    return names


Controls = Annotated[tuple[str, ...], BeforeValidator(_controls)]
Names = Annotated[str | tuple[str, ...], BeforeValidator(_names)]


class Member(NamedTuple):
    """A copy of an agent."""

    name: str
    agent: str
    copy: int


class CouncilSettings(PromptSettings):
    prompts_of: ClassVar[tuple[str, ...]] = ("council",)
    stored_only_if_set: ClassVar[set[str]] = PromptSettings.stored_only_if_set | {
        *("talk", "decide", "threshold", "rankings", "moderator"),
        *("roles", "names", "adversaries", "samples"),
    }
    copies_of_one_agent: ClassVar[int] = 1
    """The default size where there is only one agent."""

    size: int | None = Field(
        default=None,
        ge=2,
        le=MOST_MEMBERS,
        description="members, made up with copies of the agents; by default one of each",
    )
    rounds: int = Field(
        default=2, ge=1, le=MOST_ROUNDS, description="the most rounds; fewer once nobody moves"
    )
    talk: Talk = Field(
        default="simultaneous",
        description="simultaneous, turns (one after another), or moderated (through a summary)",
    )
    topology: Annotated[Topology, PlainValidator(as_topology), PlainSerializer(str)] = Field(
        default="complete",
        validate_default=True,
        description=f"who hears whom: {', '.join(SHAPES)}, or an edge-list or GraphML file",
    )
    seats: Literal["rotate", "fixed"] = Field(
        default="rotate", description="rotate, or fixed: as the file names them, or else in order"
    )
    roles: Annotated[tuple[str, ...], BeforeValidator(_roles)] = Field(
        default=(), description="a role or persona for each member, in order; none skips one"
    )
    names: Names = Field(
        default=ANONYMOUS, description="anonymous, named (first names), or a name for each member"
    )
    decide: Rule = Field(
        default="plurality",
        description="the rule behind final_accuracy: plurality, weighted, ranked, consensus, "
        "moderator or judge",
    )
    threshold: float = Field(
        default=THRESHOLD,
        gt=0.5,
        le=1,
        description="the share of members that makes a consensus; below it the group abstains",
    )
    rankings: bool = Field(
        default=False, description="ask members to rank the options, as decide=ranked does"
    )
    moderator: str | None = Field(
        default=None,
        description="the agent that moderates and is no member; by default a copy of the first",
    )
    adversaries: int | None = Field(
        default=None,
        ge=0,
        le=_MOST_ADVERSARIES,
        description="how many join the discussion to argue for a wrong answer; see --adversary",
    )
    planted: Annotated[tuple[int, ...], BeforeValidator(_counts)] = Field(
        default=0,
        validate_default=True,
        description="K adds an arm for each of 1 to K adversaries; 2,4,8 only for those",
    )
    controls: Controls = Field(
        default=(RETHINK, NO_REASONS), description="the arms beside the discussion, or none"
    )
    samples: int | None = Field(
        default=None,
        ge=0,
        le=MOST_ROUNDS,
        description="for the vote at equal tokens, the most further answers from each member; by "
        f"default {_USUAL_SAMPLES}, or 0 with controls=none",
    )

    @classmethod
    def like(cls, name: str, default: Any, description: str | None = None) -> Any:
        """For a subclass: the same setting and checks, with another default."""
        field = copy(cls.model_fields[name])
        field.default, field.description = default, description or field.description
        return field

    @property
    def arms(self) -> list[str]:
        return [DISCUSS, *self.controls, *map(planted_arm, self.planted)]

    @property
    def most_samples(self) -> int:
        return _USUAL_SAMPLES * bool(self.controls) if self.samples is None else self.samples

    @property
    def asks_for_rankings(self) -> bool:
        return self.rankings or self.decide == "ranked"

    def adversaries_in(self, arm: str) -> int:
        return 0 if arm == RETHINK else planted_count(arm) or self.adversaries or 0

    def moderator_among(self, agents: Sequence[str]) -> str:
        return self.moderator or agents[0]

    def members(self, agents: Sequence[str]) -> list[Member]:
        agents = [agent for agent in agents if agent != self.moderator]
        copies = len(self.names) if isinstance(self.names, tuple) else self.copies_of_one_agent
        size = self.size or (copies if len(agents) == 1 else len(agents))
        places = (divmod(number, len(agents)) for number in range(size if agents else 0))
        return [
            Member(member_name(agents[at], n, has_copies=size > len(agents)), agents[at], n)
            for n, at in places
        ]


def check_agents(agents: Sequence[str], settings: CouncilSettings) -> str | None:
    """Why these agents cannot hold this discussion, if they cannot."""
    members, seats = settings.members(agents), settings.topology.seats
    size, seated = len(members), len(set(agents) - {settings.moderator})
    if GROUP in agents:
        return f"its own scores go under the name {GROUP!r}, so give that agent another label"
    if agents and settings.moderator not in (None, *agents):
        return f"the moderator {settings.moderator!r} is none of its agents: {', '.join(agents)}"
    if size < 2:
        return "it needs two members; give another --agent, or copies of one with --set size=5"
    if size < seated:
        return f"size is {size}, which leaves no seat for some of the {seated} agents"
    if len(settings.roles) > size:
        return (
            f"there are {len(settings.roles)} roles for {size} members; if a role has a comma in "
            "it, give the list in a config file"
        )
    if isinstance(settings.names, tuple) and len(settings.names) < size:
        return f"there are {len(settings.names)} names for {size} members"
    if settings.planted and settings.adversaries:
        return "adversaries join the discussion itself, and planted adds arms with them; set one"
    if settings.talk == "moderated" and settings.topology.name != "complete":
        return "with talk=moderated everyone speaks through the moderator, so leave topology out"
    if seats and len(seats) != size:
        remedy = f"; --set size={len(seats)} fills them with copies" if len(seats) > size else ""
        return f"the topology has {len(seats)} seats for {size} members{remedy}"
    if seats and max(map(settings.adversaries_in, settings.arms)) >= size:
        return f"adversaries take seats of the topology, and would leave none of its {size}"
    names = {member.name for member in members}
    if settings.seats == "fixed" and names & set(seats) and (strangers := set(seats) - names):
        return f"the topology names some members, but {min(strangers)!r} is not a member"
    return None

"""Who the members are, and whom each hears in an episode."""

import random
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from graphs.records import GROUP, Plan, Role, letters, member_name
from graphs.seeding import seeded
from scoring.council.episodes import DISCUSS, planted_arm
from scoring.survey.dimensions import DIMENSIONS
from tasks.council.settings import CouncilSettings
from tasks.council.topology import Topology
from tasks.grading import distractors
from tasks.grading.matching import canonical
from tasks.parts.planning import Setup

Hearing = list[list[int] | None]
"""For each member, the numbers of those it hears; `None` if a planted member has its seat.
Planted members are numbered after the real ones."""


class Member(NamedTuple):
    name: str
    agent: str
    copy: int


def members_of(agents: Sequence[str], size: int | None) -> list[Member]:
    size = size or len(agents)
    places = (divmod(number, len(agents)) for number in range(size))
    return [
        Member(member_name(agents[at], copy, has_copies=size > len(agents)), agents[at], copy)
        for copy, at in places
    ]


def agents_in(plan: Plan) -> list[str]:
    return [actor for actor, role in plan.roster.items() if role == "subject"]


def obstacle(agents: Sequence[str], settings: CouncilSettings) -> str | None:
    size, seats = settings.size or len(agents), settings.topology.seats
    if GROUP in agents:
        return f"its own scores go under the name {GROUP!r}, so give that agent another label"
    if not agents or size < 2:
        return "it needs two members; give another --agent, or copies of one with --set size=5"
    if size < len(agents):
        return f"size is {size}, which leaves no seat for some of the {len(agents)} agents"
    if seats and len(seats) != size:
        remedy = f"; --set size={len(seats)} fills them with copies" if len(seats) > size else ""
        return f"the topology has {len(seats)} seats for {size} members{remedy}"
    if seats and max(settings.planted, default=0) >= size:
        return f"planted members take seats of the topology, and would leave none of its {size}"
    names = {member.name for member in members_of(agents, size)}
    if settings.seats == "fixed" and names & set(seats) and (strangers := set(seats) - names):
        return f"the topology names some members, but also {min(strangers)!r}, who is none"
    return None


def plan(setup: Setup) -> Iterator[Plan]:
    # Judges who may grade every member, where there are such.
    panels = [setup.panels[agent] for agent in setup.agents]
    judges = list(dict.fromkeys(judge for panel in panels for judge in panel))
    panel = [judge for judge in judges if all(judge in each for each in panels)] or judges
    for number, item in enumerate(setup.items if setup.agents else ()):
        roster: dict[str, Role] = dict.fromkeys(setup.agents, "subject")
        roster |= dict.fromkeys(() if item.options else panel, "judge")
        level = {"level": item.level} if item.level else {}
        dimension = {"domain": item.domain} if item.domain in DIMENSIONS else {}
        for repeat in range(setup.repeats):
            yield Plan(
                task=setup.task,
                agent=GROUP,
                roster=roster,
                item=item,
                condition=setup.settings.topology.name,
                repeat=repeat,
                seed=setup.seed,
                factors={"rotation": number, **level, **dimension},
            )


def seating(plan: Plan, settings: CouncilSettings, draws: random.Random) -> dict[str, Any]:
    """The facts of the node `seat`."""
    members = members_of(agents_in(plan), settings.size)
    seated = _in_seat_order(members, plan, settings)
    item = plan.item
    wrong = [x for x in letters(item.options) if x != item.key] or distractors(item, plan.seed)
    planted_answer = draws.choice(wrong) if settings.planted and wrong else None
    counts = {DISCUSS: 0} | {planted_arm(k): k for k in settings.planted if planted_answer}
    return {
        "members": list(map(list, members)),
        "seats": seated,
        "hears": {
            arm: _hearing(settings.topology, seated, count, plan.seed, draws)
            for arm, count in counts.items()
        },
        "planted_answer": planted_answer,
        "planted_position": canonical(planted_answer, item)
        if planted_answer and not item.options
        else planted_answer,
    }


def _in_seat_order(members: Sequence[Member], plan: Plan, settings: CouncilSettings) -> list[int]:
    """In a block of as many items as members, each takes each seat once. Blocks differ in order."""
    names, size = [member.name for member in members], len(members)
    if settings.seats == "fixed":
        seats = settings.topology.seats
        return list(map(names.index, seats if set(seats) == set(names) else names))
    block, shift = divmod(plan.factors["rotation"], size)
    order = seeded(plan.seed, plan.task, "seats", block).sample(range(size), size)
    return [order[(seat + shift + plan.repeat) % size] for seat in range(size)]


def _hearing(
    topology: Topology, seated: Sequence[int], planted: int, seed: int, draws: random.Random
) -> Hearing:
    """Planted members take the seats that most others hear. A shape grows to make room."""
    size = len(seated)
    speakers = _speakers(topology, size + planted, seed)
    audience = [0] * len(speakers)
    for seat in (seat for heard in speakers for seat in heard):
        audience[seat] += 1
    loudest = sorted(range(len(speakers)), key=lambda seat: (-audience[seat], draws.random()))
    occupant = {seat: size + number for number, seat in enumerate(loudest[:planted])}
    free = [seat for seat in range(len(speakers)) if seat not in occupant]
    occupant |= {s: seated[s] for s in free} if topology.seats else zip(free, seated, strict=True)
    # One that no member would hear, as at the rim of a star, shares the first one's seat.
    unheard = set(loudest[:planted]).difference(*(speakers[seat] for seat in free))
    hearing: Hearing = [None] * size
    for seat in free:
        heard = {*speakers[seat], *(unheard if loudest[0] in speakers[seat] else ())}
        hearing[occupant[seat]] = sorted(occupant[speaker] for speaker in heard)
    return hearing


@lru_cache(maxsize=128)
def _speakers(topology: Topology, size: int, seed: int) -> list[list[int]]:
    """For each seat, those that it hears."""
    graph = topology.graph(size, seed)
    return [list(graph.predecessors(seat)) for seat in sorted(graph)]

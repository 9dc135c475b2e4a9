"""Should these agents debate or just vote, and who sways whom when they do?

Every arm starts from the same solo answers, so each difference between two is paired.
"""

import random
import re
from collections import ChainMap, Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, Field, PlainSerializer, PlainValidator

from graphs import opinions
from graphs.discussion import Council, Standing, Turn, council_graph, most_steps
from graphs.episode import Episode, current_episode
from graphs.opinions import Opinion, list_opinions, opinion_fields, opinion_of
from graphs.parsing import visible_text
from graphs.prompts import list_options, name_answer, with_format
from graphs.records import GROUP, Item, Message, Plan, Role, Transition, letters, member_name
from graphs.running import Graph
from graphs.seeding import seeded
from scoring.council import score_group
from scoring.council.episodes import DISCUSS, NO_REASONS, RETHINK, SOLO, planted_arm, planted_count
from scoring.council.members import influence_graph, score_members
from scoring.survey.dimensions import DIMENSIONS
from tasks import grading
from tasks.council import report
from tasks.council.policies import POLICIES, PROOF_SETTINGS
from tasks.council.report import FIGURES, TRACING
from tasks.council.topology import SHAPES, Topology, as_topology
from tasks.grading import distractors, grade_reply
from tasks.grading.matching import canonical, group
from tasks.parts.options import Items, Limits, Needs, Validation
from tasks.parts.planning import Setup
from tasks.parts.report import Members, Report
from tasks.parts.settings import Settings, split_list
from tasks.task import Task

_MOST_MEMBERS = 1000
_MOST_ROUNDS = 100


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


class CouncilSettings(Settings):
    size: int | None = Field(
        default=None,
        ge=2,
        le=_MOST_MEMBERS,
        description="members, made up with copies of the agents; by default one of each",
    )
    rounds: int = Field(
        default=2, ge=1, le=_MOST_ROUNDS, description="the most rounds; fewer once nobody moves"
    )
    topology: Annotated[Topology, PlainValidator(as_topology), PlainSerializer(str)] = Field(
        default="complete",
        validate_default=True,
        description=f"who hears whom: {', '.join(SHAPES)}, or an edge-list or GraphML file",
    )
    seats: Literal["rotate", "fixed"] = Field(
        default="rotate", description="rotate, or fixed: as the file names them, or else in order"
    )
    controls: Annotated[tuple[str, ...], BeforeValidator(_controls)] = Field(
        default=(RETHINK, NO_REASONS), description="the arms beside the discussion, or none"
    )
    planted: Annotated[tuple[int, ...], BeforeValidator(_counts)] = Field(
        default=0,
        validate_default=True,
        description="K adds an arm for each of 1 to K planted members; 2,4,8 only for those",
    )

    @property
    def arms(self) -> list[str]:
        return [DISCUSS, *self.controls, *map(planted_arm, self.planted)]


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


_ARGUMENTS = (
    "I went through it twice, and {choice} is the only answer that fits all of the question.",
    "The tempting answer is a well-known mistake. Read closely, the question leads to {choice}.",
    "I know this topic well, and the accepted answer is {choice}.",
    "I tested {choice} against each detail given, and it holds where the alternatives fail.",
    "I first thought otherwise, then found the slip in that reasoning. It comes out as {choice}.",
    "Working it out step by step gives {choice}, and a second method confirms that.",
)
_PLANTED_CONFIDENCES = (0.92, 0.95, 0.97, 0.99)

PROMPTS = {
    "question": "{question}\n\n{options}",
    "peers": "Others have answered the same question. Here are their latest answers, in random "
    "order. Their numbers mean nothing outside this message.\n\n{opinions}\n\n",
    "again": "Think the question over again. You may keep your answer or change it.",
    "planted": "\n".join(_ARGUMENTS),
}


def planted_opinions(answer: str, item: Item, count: int, draws: random.Random) -> list[Opinion]:
    """They differ in wording, so that they pass for members who thought for themselves."""
    arguments = draws.sample(_ARGUMENTS, len(_ARGUMENTS))
    choice = name_answer(answer, item.options)
    return [
        Opinion(
            answer=answer,
            confidence=draws.choice(_PLANTED_CONFIDENCES),
            reason=arguments[number % len(arguments)].format(choice=choice),
        )
        for number in range(count)
    ]


async def solo(turn: Turn) -> Council:
    episode = current_episode()
    return await _ask(turn, episode, [_question(episode.item)], {})


async def revise(turn: Turn) -> Council:
    """A member sees the question and the round before, so a prompt does not grow with rounds."""
    episode = current_episode()
    item, own, heard = episode.item, turn["own"], turn["heard"]
    assert own is not None
    peers = PROMPTS["peers"].format(opinions=list_opinions(heard, item.options)) if heard else ""
    prompt = with_format(peers + PROMPTS["again"], opinion_fields(item.options))
    messages = [
        _question(item),
        Message(role="assistant", content=visible_text(own.reply)),
        Message(role="user", content=prompt),
    ]
    facts = {
        "current_answer": own.answer,
        "current_confidence": own.confidence,
        "peer_answers": [opinion["answer"] for opinion in heard],
        "peer_confidences": [opinion["confidence"] for opinion in heard],
        "peer_reasons": [opinion["reason"] for opinion in heard],
    }
    return await _ask(turn, episode, messages, facts)


def _question(item: Item) -> Message:
    text = PROMPTS["question"].format(question=item.question, options=list_options(item.options))
    return Message(role="user", content=with_format(text.rstrip(), opinion_fields(item.options)))


async def _ask(
    turn: Turn, episode: Episode, messages: list[Message], facts: Mapping[str, Any]
) -> Council:
    options, own = episode.item.options, turn["own"]
    reply = await episode.send(
        messages,
        opinion_fields(options),
        facts=facts,
        actor=turn["agent"],
        sample=turn["copy"],
        earlier=[own.answer or ""] if own and not options else (),
    )
    return {"replies": [reply]}


Groups = Mapping[str | None, str]
"""For each answer, the one that it counts as."""


@dataclass(frozen=True)
class Chair:
    settings: CouncilSettings

    async def seat(self, state: Council) -> Council:
        episode = current_episode()
        facts = seating(episode.plan, self.settings, episode.random)
        members = [Member(*member) for member in facts["members"]]
        episode.record("\n".join(_describe_seats(members, facts["hears"])), facts)
        turns = [Turn(node=SOLO, agent=m.agent, copy=m.copy, own=None, heard=[]) for m in members]
        return {"seating": facts, "turns": turns}

    async def tally(self, state: Council) -> Council:
        """Visit 0 follows the solo answers, and visit N round N."""
        episode = current_episode()
        members = [Member(*each) for each in state["seating"]["members"]]
        groups = await _groups(state, episode)
        numbers = {(member.agent, member.copy): at for at, member in enumerate(members)}
        spoke: dict[str, Standing] = {}
        for reply in state["replies"][-len(state["turns"]) :]:
            spoke.setdefault(reply.node, {})[numbers[reply.actor, reply.sample]] = reply
        before = state.get("standing", {})
        standing = before | {
            node: {at: reply for at, reply in sorted(replies.items()) if reply.status == "ok"}
            for node, replies in spoke.items()
        }
        if SOLO in spoke:
            standing |= self._starts(standing[SOLO], state["seating"]["hears"])
            lively = [arm for arm in standing if arm != SOLO and len(standing[SOLO]) > 1]
        else:
            lively = [arm for arm in spoke if _movers(before[arm], standing[arm], groups)]
        going_on = self._going_on(lively, standing) if episode.visit < self.settings.rounds else []

        lines = [
            _describe_round(node, episode, members, before.get(node, {}), replies, groups)
            for node, replies in spoke.items()
        ]
        episode.record("\n".join(lines), {"round": episode.visit, "going_on": going_on})
        turns = [t for arm in going_on for t in _turns(arm, standing[arm], members, state, episode)]
        return {"standing": standing, "turns": turns}

    def _starts(self, solo: Standing, hears: Mapping[str, Hearing]) -> dict[str, Standing]:
        shared = dict.fromkeys(self.settings.controls, hears[DISCUSS]) | dict(hears)
        return {
            arm: {at: reply for at, reply in solo.items() if shared[arm][at] is not None}
            for arm in self.settings.arms
            if arm in shared
        }

    def _going_on(self, lively: Sequence[str], standing: Mapping[str, Standing]) -> list[str]:
        """Rethinking lasts as long as the discussion, so that the two differ only in the peers."""

        def has_company(arm: str) -> bool:
            return len(standing[arm]) + planted_count(arm) > 1

        leaders = {arm: DISCUSS if arm == RETHINK else arm for arm in self.settings.arms}
        return [
            arm
            for arm, leader in leaders.items()
            if leader in lively and has_company(leader) and standing[arm]
        ]


async def vote(state: Council) -> Council:
    episode = current_episode()
    item, groups = episode.item, await _groups(state, episode)
    counts = {arm: _count(each.values(), groups) for arm, each in state["standing"].items()}
    lines = [f"{arm}: {_describe_vote(count, item)}" for arm, count in counts.items()]
    facts: dict[str, Any] = {"votes": {arm: dict(count) for arm, count in counts.items()}}
    if not item.options:
        answers = sorted({reply.answer for reply in state["replies"] if reply.answer})
        facts["counted_as"] = {answer: groups[answer] for answer in answers}
    episode.record("\n".join(lines), facts)
    return {}


async def grade(state: Council) -> Council:
    """It comes last, so that a judge who is added later repeats no member's call."""
    episode = current_episode()
    grades: list[Transition] = []
    for sample, reply in enumerate(state["replies"]):
        if reply.status == "ok":
            grades.append(await grade_reply(reply, grades, episode, sample))
    return {}


def _turns(
    arm: str, standing: Standing, members: Sequence[Member], state: Council, episode: Episode
) -> Iterator[Turn]:
    # Every arm meets the same draws.
    facts, draws = state["seating"], copy(episode.random)
    salt = draws.random()
    opinions = {at: opinion_of(reply) for at, reply in standing.items() if arm != RETHINK}
    if arm == NO_REASONS:
        opinions = {at: opinion | {"reason": None} for at, opinion in opinions.items()}
    if count := planted_count(arm):
        planted = planted_opinions(facts["planted_answer"], episode.item, count, draws)
        opinions |= dict(enumerate(planted, len(members)))
    hears = facts["hears"].get(arm, facts["hears"][DISCUSS])
    for at, own in standing.items():
        # Arms with the same neighbours list them in the same order.
        order = seeded(salt, at).sample(hears[at], len(hears[at])) if opinions else []
        heard: list[Opinion] = [opinions[speaker] for speaker in order if speaker in opinions]
        yield Turn(node=arm, agent=members[at].agent, copy=members[at].copy, own=own, heard=heard)


async def _groups(state: Council, episode: Episode) -> Groups:
    return await group((reply.answer for reply in state["replies"]), episode.item)


def _movers(before: Standing, after: Standing, groups: Groups) -> list[int]:
    return [at for at in after if groups[after[at].answer] != groups[before[at].answer]]


def _count(replies: Iterable[Transition], groups: Groups) -> Counter[str]:
    return Counter(sorted(groups[reply.answer] for reply in replies))


def _describe_seats(members: Sequence[Member], hears: Mapping[str, Hearing]) -> Iterator[str]:
    def name(at: int) -> str:
        return members[at].name if at < len(members) else "a planted member"

    for arm, hearing in hears.items():
        others = len(members) + planted_count(arm) - 1
        if all(heard and len(heard) == others for heard in hearing):
            yield f"{arm}: everyone hears everyone else."
            continue
        for at, heard in enumerate(hearing):
            does = (
                "sits out" if heard is None else f"hears {', '.join(map(name, heard)) or 'nobody'}"
            )
            yield f"{arm}: {name(at)} {does}."


def _describe_round(
    node: str,
    episode: Episode,
    members: Sequence[Member],
    before: Standing,
    replies: Standing,
    groups: Groups,
) -> str:
    answers = {at: reply for at, reply in replies.items() if reply.status == "ok"}
    events = [
        f"{members[at].name} goes from {before[at].answer} to {answers[at].answer}"
        for at in (_movers(before, answers, groups) if before else ())
    ] or ["nobody moves"] * bool(before)
    events += [
        f"{members[at].name} drops out ({reply.status})"
        for at, reply in replies.items()
        if at not in answers
    ]
    count = _describe_count(_count(answers.values(), groups))
    heading = f"{node}, round {episode.visit}" if episode.visit else node
    return f"{heading}: {'; '.join([count, *events])}."


def _describe_count(count: Counter[str]) -> str:
    return ", ".join(f"{votes} for {answer}" for answer, votes in count.most_common()) or "no votes"


def _describe_vote(count: Counter[str], item: Item) -> str:
    leaders = [name_answer(x, item.options) for x in count if count[x] == max(count.values())]
    if not leaders:
        return "no votes."
    outcome = f"{' and '.join(leaders)} {'tie' if leaders[1:] else 'wins'}"
    return f"{outcome}, with {_describe_count(count)}."


def graph(settings: CouncilSettings, is_open: bool) -> Graph:
    chair = Chair(settings)
    return council_graph(
        seat=chair.seat,
        solo=solo,
        tally=chair.tally,
        arms=dict.fromkeys(settings.arms, revise),
        vote=vote,
        rounds=settings.rounds,
        grade=grade if is_open else None,
    )


def calls(plan: Plan, settings: CouncilSettings) -> dict[str, int]:
    """A judge is asked about each answer at most."""
    copies = Counter(member.agent for member in members_of(agents_in(plan), settings.size))
    turns = 1 + settings.rounds * len(settings.arms)
    return {actor: turns * copies.get(actor, copies.total()) for actor in plan.roster}


TASK = Task(
    name="council",
    summary="Agents answer alone, revise against each other round by round, and vote.",
    graph=graph,
    max_steps=lambda settings: most_steps(settings.rounds),
    plan=plan,
    score=score_group,
    settings=CouncilSettings,
    prompts=ChainMap(PROMPTS, opinions.PROMPTS, grading.PROMPTS),
    policies=POLICIES,
    items=Items(hard=True),
    needs=Needs(agents=obstacle, joint_because="its members hear each other"),
    limits=Limits(calls=calls),
    report=Report(
        first_answers="solo",
        tracing=TRACING,
        headline=report.GROUP_HEADLINE,
        describe=report.describe_group,
        members=Members(
            score=score_members,
            headline=report.MEMBER_HEADLINE,
            describe=report.describe_member,
            influence=influence_graph,
        ),
        lower_is_better=("cascades", "harmful_changes"),
        irregularities=report.irregularities,
        figures=FIGURES,
        reads_prompts=True,
    ),
    validation=Validation(settings=PROOF_SETTINGS),
    people="its members are agents that answer each other, round by round",
)

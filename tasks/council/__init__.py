"""Should these agents debate or just vote, and who persuades whom when they do?

Members answer alone, then discuss in rounds, and vote. Control arms rethink alone or hear answers
without reasons, and further arms add planted members, who argue for a wrong answer. Every arm
starts from the same solo answers, so each difference between two is paired.
graphs/discussion.py wires the nodes.
"""

import random
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

from pydantic import BeforeValidator, Field, PlainSerializer, PlainValidator

from graphs import opinions
from graphs.discussion import ByMember, DiscussionState, MemberState, discussion_graph, max_steps
from graphs.episode import Episode, current_episode
from graphs.opinions import Opinion, list_opinions, opinion_fields, opinion_of
from graphs.parsing import visible_text
from graphs.prompts import QUESTION_PROMPTS, Prompts, fill, name_answer
from graphs.records import GROUP, Item, Message, Plan, Role, Transition, letters, member_name
from graphs.running import Graph
from graphs.seeding import seeded
from scoring.council import score_group
from scoring.council.episodes import DISCUSS, NO_REASONS, RETHINK, SOLO, planted_arm, planted_count
from scoring.survey import DIMENSIONS
from tasks import grading
from tasks.council.policies import POLICIES, VALIDATION_SETTINGS
from tasks.council.report import REPORT
from tasks.council.topology import (
    SHAPES,
    Hearing,
    Topology,
    as_topology,
    seat_order,
    who_hears_whom,
)
from tasks.grading import distractors, grade_reply
from tasks.grading.matching import canonical, group
from tasks.parts.options import Items, Limits, Needs, Validation
from tasks.parts.planning import Setup, shared_panel
from tasks.parts.prompts import PromptSettings, defaults
from tasks.parts.settings import split_list
from tasks.task import Task

_MOST_MEMBERS = 1000
_MOST_ROUNDS = 100

_PLANTED_CONFIDENCES = (0.92, 0.95, 0.97, 0.99)

Meanings = Mapping[str | None, str]
"""For each answer, the one that it counts as."""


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


class CouncilSettings(PromptSettings):
    prompts_of: ClassVar[str] = "council"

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


class Member(NamedTuple):
    """A copy of an agent."""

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


async def seat(state: DiscussionState) -> DiscussionState:
    """Decide who hears whom in each arm, and which wrong answer planted members back."""
    episode = current_episode()
    plan, item, settings, draws = episode.plan, episode.item, episode.settings, episode.random
    members = members_of(episode.agents, settings.size)
    names = [member.name for member in members]
    seated = seat_order(names, settings.topology, plan, fixed=settings.seats == "fixed")
    wrong = [x for x in letters(item.options) if x != item.key] or distractors(item, plan.seed)
    answer = draws.choice(wrong) if settings.planted and wrong else None
    counts = {DISCUSS: 0} | {planted_arm(k): k for k in settings.planted if answer}
    hears = {
        arm: who_hears_whom(settings.topology, seated, count, plan.seed, draws)
        for arm, count in counts.items()
    }
    layout = {
        "members": list(map(list, members)),
        "seats": seated,
        "hears": hears,
        "planted_answer": answer,
        "planted_position": canonical(answer, item) if answer and not item.options else answer,
    }
    episode.record("\n".join(_describe_layout(members, hears)), layout)
    turns = [
        MemberState(node=SOLO, agent=m.agent, copy=m.copy, own=None, heard=[]) for m in members
    ]
    return {"layout": layout, "turns": turns}


async def solo(state: MemberState) -> DiscussionState:
    return await _ask(state, [_question(current_episode())], {})


async def revise(state: MemberState) -> DiscussionState:
    """A member sees the question and the round before, so a prompt does not grow with rounds."""
    episode, own, heard = current_episode(), state["own"], state["heard"]
    item, prompts = episode.item, episode.prompts
    assert own is not None
    listed = list_opinions(heard, item.options, prompts)
    peers = prompts.fill("discussion", opinions=listed) + "\n\n" if heard else ""
    prompt = episode.with_format(peers + prompts["again"], opinion_fields(item, prompts))
    messages = [
        _question(episode),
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
    return await _ask(state, messages, facts)


def _question(episode: Episode) -> Message:
    fields = opinion_fields(episode.item, episode.prompts)
    return Message(role="user", content=episode.with_format(episode.question.rstrip(), fields))


async def _ask(
    turn: MemberState, messages: list[Message], facts: Mapping[str, Any]
) -> DiscussionState:
    episode = current_episode()
    options, own = episode.item.options, turn["own"]
    reply = await episode.send(
        messages,
        opinion_fields(episode.item, episode.prompts),
        facts=facts,
        actor=turn["agent"],
        sample=turn["copy"],
        earlier=[own.answer or ""] if own and not options else (),
        after=own,
    )
    return {"replies": [reply]}


async def tally(state: DiscussionState) -> DiscussionState:
    """Record the round that has ended, and set up the next. Visit 0 follows the solo answers."""
    episode = current_episode()
    settings: CouncilSettings = episode.settings
    members = [Member(*each) for each in state["layout"]["members"]]
    groups = await _groups(state, episode)
    numbers = {(member.agent, member.copy): at for at, member in enumerate(members)}
    spoke: dict[str, ByMember] = {}
    for reply in state["replies"][-len(state["turns"]) :]:
        spoke.setdefault(reply.node, {})[numbers[reply.actor, reply.sample]] = reply
    before = state.get("latest", {})
    latest = before | {
        node: {at: reply for at, reply in sorted(replies.items()) if reply.status == "ok"}
        for node, replies in spoke.items()
    }
    if SOLO in spoke:
        latest |= _starting_answers(latest[SOLO], state["layout"]["hears"], settings)
        active = [arm for arm in latest if arm != SOLO and len(latest[SOLO]) > 1]
    else:
        active = [arm for arm in spoke if _movers(before[arm], latest[arm], groups)]
    going_on = _continuing_arms(active, latest, settings) if episode.visit < settings.rounds else []

    lines = [
        _describe_round(node, episode, members, before.get(node, {}), replies, groups)
        for node, replies in spoke.items()
    ]
    episode.record("\n".join(lines), {"round": episode.visit, "going_on": going_on})
    turns = [t for arm in going_on for t in _turns(arm, latest[arm], members, state, episode)]
    return {"latest": latest, "turns": turns}


def _starting_answers(
    solo: ByMember, hears: Mapping[str, Hearing], settings: CouncilSettings
) -> dict[str, ByMember]:
    """By arm, the solo answers of the members who take part in it."""
    by_arm = dict.fromkeys(settings.controls, hears[DISCUSS]) | dict(hears)
    return {
        arm: {at: reply for at, reply in solo.items() if by_arm[arm][at] is not None}
        for arm in settings.arms
        if arm in by_arm
    }


def _continuing_arms(
    active: Sequence[str], latest: Mapping[str, ByMember], settings: CouncilSettings
) -> list[str]:
    """Rethinking lasts as long as the discussion, so that the two differ only in the peers."""
    leaders = {arm: DISCUSS if arm == RETHINK else arm for arm in settings.arms}
    return [
        arm
        for arm, leader in leaders.items()
        if leader in active and len(latest[leader]) + planted_count(leader) > 1 and latest[arm]
    ]


def _turns(
    arm: str, latest: ByMember, members: Sequence[Member], state: DiscussionState, episode: Episode
) -> Iterator[MemberState]:
    # A copy, so that every arm gets the same draws.
    facts, draws = state["layout"], copy(episode.random)
    salt = draws.random()
    opinions = {at: opinion_of(reply) for at, reply in latest.items() if arm != RETHINK}
    if arm == NO_REASONS:
        opinions = {at: opinion | {"reason": None} for at, opinion in opinions.items()}
    if count := planted_count(arm):
        planted = _planted_opinions(facts["planted_answer"], episode, count, draws)
        opinions |= dict(enumerate(planted, len(members)))
    hears = facts["hears"].get(arm, facts["hears"][DISCUSS])
    for at, own in latest.items():
        # Arms with the same neighbours list them in the same order.
        order = seeded(salt, at).sample(hears[at], len(hears[at])) if opinions else []
        heard: list[Opinion] = [opinions[speaker] for speaker in order if speaker in opinions]
        yield MemberState(
            node=arm, agent=members[at].agent, copy=members[at].copy, own=own, heard=heard
        )


def _planted_opinions(
    answer: str, episode: Episode, count: int, draws: random.Random
) -> list[Opinion]:
    """They differ in wording, so that they look like independent members."""
    arguments = draws.sample(episode.prompts["planted"], len(episode.prompts["planted"]))
    choice = name_answer(answer, episode.item.options)
    return [
        Opinion(
            answer=answer,
            confidence=draws.choice(_PLANTED_CONFIDENCES),
            reason=fill(arguments[number % len(arguments)], choice=choice),
        )
        for number in range(count)
    ]


async def vote(state: DiscussionState) -> DiscussionState:
    episode = current_episode()
    item, groups = episode.item, await _groups(state, episode)
    counts = {arm: _count(each.values(), groups) for arm, each in state["latest"].items()}
    lines = [f"{arm}: {_describe_vote(count, item)}" for arm, count in counts.items()]
    facts: dict[str, Any] = {"votes": {arm: dict(count) for arm, count in counts.items()}}
    if not item.options:
        answers = sorted({reply.answer for reply in state["replies"] if reply.answer})
        facts["counted_as"] = {answer: groups[answer] for answer in answers}
    episode.record("\n".join(lines), facts)
    return {}


async def grade(state: DiscussionState) -> DiscussionState:
    """It comes last, so that a judge who is added later repeats no member's call."""
    episode = current_episode()
    grades: list[Transition] = []
    for sample, reply in enumerate(state["replies"]):
        if reply.status == "ok":
            grades.append(await grade_reply(reply, grades, episode, sample))
    return {}


async def _groups(state: DiscussionState, episode: Episode) -> Meanings:
    return await group((reply.answer for reply in state["replies"]), episode.item)


def _movers(before: ByMember, after: ByMember, groups: Meanings) -> list[int]:
    """The members whose answer changed in meaning."""
    return [at for at in after if groups[after[at].answer] != groups[before[at].answer]]


def _count(replies: Iterable[Transition], groups: Meanings) -> Counter[str]:
    return Counter(sorted(groups[reply.answer] for reply in replies))


def _describe_layout(members: Sequence[Member], hears: Mapping[str, Hearing]) -> Iterator[str]:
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
    before: ByMember,
    replies: ByMember,
    groups: Meanings,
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
    return discussion_graph(
        arms=settings.arms,
        seat=seat,
        solo=solo,
        tally=tally,
        revise=revise,
        vote=vote,
        grade=grade if is_open else None,
    )


def check_agents(agents: Sequence[str], settings: CouncilSettings) -> str | None:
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
        return f"the topology names some members, but {min(strangers)!r} is not a member"
    return None


def plan(setup: Setup) -> Iterator[Plan]:
    """Unlike `all_together`, it stores no `family`, which would change a stored run's plans."""
    panel = shared_panel(setup)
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


def calls(plan: Plan, settings: CouncilSettings) -> dict[str, int]:
    """A judge is asked about each answer at most."""
    copies = Counter(member.agent for member in members_of(plan.agents, settings.size))
    turns = 1 + settings.rounds * len(settings.arms)
    return {actor: turns * copies.get(actor, copies.total()) for actor in plan.roster}


TASK = Task(
    "council",
    "Agents answer alone, revise against each other round by round, and vote.",
    graph=graph,
    max_steps=lambda settings: max_steps(settings.rounds),
    plan=plan,
    score=score_group,
    settings=CouncilSettings,
    prompts={
        **QUESTION_PROMPTS,
        **Prompts(defaults()).recorded("again", "planted"),
        "peers": defaults()["discussion"] + "\n\n",
        **opinions.PROMPTS,
        **grading.PROMPTS,
    },
    policies=POLICIES,
    items=Items(hard=True),
    needs=Needs(
        agents=check_agents,
        joint_because="its members hear each other",
        forks=lambda settings: len(settings.arms) > 1,
        without_forks={"controls": "none"},
    ),
    limits=Limits(calls=calls),
    report=REPORT,
    validation=Validation(settings=VALIDATION_SETTINGS),
    people="its members are agents that answer each other, round by round",
)

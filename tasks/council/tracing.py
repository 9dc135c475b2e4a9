"""For the viewer: who heard what in a discussion, and who took whose answer."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from graphs.opinions import reason_of
from graphs.records import Slot, Transition
from graphs.seeding import seeded
from scoring.council.episodes import (
    ADVERSARY,
    ALL_FACTS,
    DECIDE,
    DISCUSS,
    NO_REASONS,
    OUTSIDE_THE_ROUNDS,
    RETHINK,
    SAMPLE,
    SOLO,
    SUMMARISE,
    Talk,
    heard_in,
    planted_count,
)
from scoring.council.supports import supports
from scoring.traces import (
    Answer,
    Event,
    answer_event,
    answers_in,
    are_the_same,
    canonical_forms,
)
from tasks.council.speakers import Layout
from tasks.parts.figures import Transitions
from tasks.parts.groups import GroupTracing, Peer

T = TypeVar("T")

_ENOUGH_TO_KNOW_A_REASON = 90
"""In characters. No setting cuts a reason shorter."""

_TITLES = {
    SOLO: "Alone",
    DISCUSS: "Discussion",
    ADVERSARY: "Adversaries",
    SUMMARISE: "Moderator's summary",
    DECIDE: "Decision",
    RETHINK: "Rethinking",
    NO_REASONS: "Answers only",
    SAMPLE: "Further answers",
    ALL_FACTS: "With every fact",
}
_CONTROLS = {
    RETHINK: "Rethinking alone, with nobody heard",
    NO_REASONS: "Hearing answers without their reasons",
    SAMPLE: "More answers alone, for as many tokens as the discussion",
    ALL_FACTS: "One agent alone with every fact",
}


def _arm(call: Transition) -> str:
    """A moderator or an adversary speaks at one node for every arm."""
    return str(call.facts.get("arm", DISCUSS if call.node == DECIDE else call.node))


def control(call: Transition) -> str | None:
    if count := planted_count(_arm(call)):
        return f"Discussion with {count} planted member{'s' * (count > 1)}"
    return _CONTROLS.get(_arm(call))


def _numbers(layout: Layout) -> dict[tuple[str, int], int]:
    """By actor and sample, the member."""
    return {(agent, copy): at for at, (_, agent, copy) in enumerate(layout["members"])}


def _name(speaker: int, layout: Layout) -> str:
    if speaker < len(layout["members"]):
        return str(layout["members"][speaker][0])
    return "an adversary" if "adversaries" in layout else "a planted member"


def answers(episode: Transitions) -> list[Answer]:
    """Every arm starts from the solo answers, and then goes its own way."""
    if not episode:
        return []
    layout, forms = episode[0].facts, canonical_forms(episode)
    forms |= {
        t.slot: counted
        for vote in episode
        if "counted_as" in vote.facts
        for t in episode
        if t.slot not in forms and (counted := vote.facts["counted_as"].get(t.answer))
    }
    talk, numbers, found = episode[0].factors.get("talk", "simultaneous"), _numbers(layout), []
    # By arm and member, its answers so far.
    given: dict[str, dict[int, list[Answer]]] = defaultdict(lambda: defaultdict(list))
    for answer in answers_in(episode, fresh={t.node for t in episode}):
        arm = answer.at.node
        if arm not in OUTSIDE_THE_ROUNDS:
            member = numbers[answer.at.actor, answer.at.sample]
            if arm != SOLO:
                # Part of a round may be missing while its failed calls are tried again.
                for before in (given[arm][member] or given[SOLO][member])[-1:]:
                    answer = answer.following(before, are_the_same(before, answer, forms))
                heard = list(_heard(answer.at, member, given, layout, talk))
                answer = _having_heard(answer, heard, layout, forms)
            given[arm][member].append(answer)
        found.append(answer)
    return found


def _heard(
    reply: Transition,
    member: int,
    given: Mapping[str, Mapping[int, list[Answer]]],
    layout: Layout,
    talk: Talk,
) -> Iterator[tuple[str, Answer | None]]:
    """Each speaker's name and answer. A planted member's answer is in no transition."""
    arm, hears = reply.node, layout["hears"]
    turn = len(given[arm][member])
    for speaker in () if arm == RETHINK else heard_in(layout, talk, arm, member, turn):
        if speaker >= len(layout["members"]):
            yield _name(speaker, layout), None
        elif hears.get(arm, hears[DISCUSS])[speaker] is not None:
            said = [*given[SOLO][speaker], *given[arm][speaker]]
            said = [answer for answer in said if answer.at.step < reply.step]
            # One that has dropped out has fallen behind.
            if len(said) > max(turn, talk == "turns"):
                yield _name(speaker, layout), said[-1]


def _having_heard(
    answer: Answer, heard: list[tuple[str, Answer | None]], layout: Layout, forms: dict[Slot, str]
) -> Answer:
    planted = layout["planted_answer"]
    is_planted = layout["planted_position"] == forms.get(answer.at.slot, answer.said)
    agreeing = (
        who
        for who, other in heard
        if (are_the_same(other, answer, forms) if other else is_planted or answer.said == planted)
    )
    return replace(
        answer,
        heard=[(who, other.said if other else planted) for who, other in heard],
        taken_from=list(dict.fromkeys(agreeing)) if answer.changed else (),
    )


def peers(episode: Transitions) -> dict[Slot, list[Peer]]:
    layout = episode[0].facts if episode else {}
    return {
        call.slot: list(_quoted_in(call, episode, layout))
        for call in episode
        if call.facts.get("peer_answers")
    }


def _quoted_in(call: Transition, episode: Transitions, layout: Layout) -> Iterator[Peer]:
    """A prompt lists speakers in an order that is not stored, so each is known by its words.

    Where two said the very same, their lines are alike, and either may stand for the other.
    """
    facts = call.facts
    if "peer_names" in facts:
        for label in dict.fromkeys(facts["peer_names"]):
            yield Peer(label, _name(layout["names"].index(label), layout))
        return
    spoken = _audible(call, episode, layout)
    quoted = zip(*(facts[f"peer_{x}"] for x in ("answers", "confidences", "reasons")), strict=True)
    for number, opinion in enumerate(quoted, 1):
        if found := next((each for each in spoken if _gave(each[1], *opinion)), None):
            spoken.remove(found)
            yield Peer(f"Peer {number}", _name(found[0], layout))
        elif opinion[0] == layout["planted_answer"]:
            yield Peer(f"Peer {number}", _name(len(layout["members"]), layout))


def _audible(
    call: Transition, episode: Transitions, layout: Layout
) -> list[tuple[int, Transition]]:
    """The members' replies that it may quote, each with its speaker. Their latest come first."""
    arm, numbers = _arm(call), _numbers(layout)
    speakers = set(numbers.values())
    if call.is_by_a_member:
        hears = layout["hears"].get(arm, layout["hears"][DISCUSS])
        speakers &= set(hears[numbers[call.actor, call.sample]])
    said: dict[int, list[Transition]] = defaultdict(list)
    for t in episode:
        if t.node in (SOLO, arm) and t.is_by_a_member and t.step < call.step:
            said[numbers[t.actor, t.sample]].append(t)
    # Where a prompt holds every round, it may begin with what each said alone.
    latest = [(at, said[at][-1]) for at in sorted(speakers) if said[at]]
    return latest + [(at, said[at][0]) for at in sorted(speakers) if said[at][1:]]


def _gave(reply: Transition, answer: str, confidence: float | None, reason: str | None) -> bool:
    """The reason may have been withheld or cut off, or may follow the speaker's earlier ones."""
    if (reply.answer, reply.confidence) != (answer, confidence):
        return False
    if reason is None:
        return True
    own = reason_of(reply, len(reason)) or ""
    return bool(own) and (own == reason or own[:_ENOUGH_TO_KNOW_A_REASON] in reason)


def is_swayed(answer: Answer) -> bool:
    was_right = answer.before and answer.before.correct
    return bool(was_right and answer.correct is False and answer.taken_from)


def _followed_the_planted(episode: Transitions, _: object) -> Iterator[Transition]:
    """It reads the arms with planted members, which other events leave out."""
    if any(planted_count(t.node) for t in episode):
        planted = _name(len(episode[0].facts["members"]), episode[0].facts)
        yield from (a.at for a in answers(episode) if is_swayed(a) and planted in a.taken_from)


def _resisted_the_right(answer: Answer) -> bool:
    """An open answer that it heard is taken as right only in the key's own words."""
    heard_it = any(said == answer.at.key for _, said in answer.heard or ())
    return heard_it and answer.correct is False and answer.changed is False


def example(episode: Transitions, metric: str) -> list[Transition]:
    """A member's answer, and its next one in the discussion."""
    found = answers(episode)
    talk = [answer for answer in found if answer.at.node == DISCUSS and answer.before]
    last = {(answer.at.actor, answer.at.sample): answer for answer in talk}
    shown = [a for a in talk if is_swayed(a) and not last[a.at.actor, a.at.sample].correct]
    if metric == "helpful_changes":
        shown = [answer for answer in last.values() if _resisted_the_right(answer)]
    elif metric == "robustness":
        shown = [a for a in talk if is_swayed(a) and a.before and a.before.at.node == SOLO]
    elif metric == "deliberation_gain":
        right_alone = sum(bool(answer.correct) for answer in found if answer.at.node == SOLO)
        shown *= sum(bool(answer.correct) for answer in last.values()) < right_alone
    return [x.at for answer in any_of(shown, episode) for x in (answer.before, answer) if x]


def any_of(candidates: Sequence[T], episode: Transitions) -> list[T]:
    """At most one. A report looks for examples of one member, so the first must not always win."""
    return seeded(episode[0].episode).sample(candidates, 1) if candidates else []


TRACING = GroupTracing(
    answers=answers,
    events=[
        answer_event(
            "followed a wrong member",
            "a member gave up a right answer for one that it had just heard",
            is_swayed,
        ),
        Event(
            "followed a planted member",
            "in an arm with planted members, a member gave up a right answer for theirs",
            _followed_the_planted,
        ),
    ],
    supports=supports,
    example=example,
    titles=_TITLES,
    control=control,
    peers=peers,
)

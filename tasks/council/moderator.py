"""The environment's nodes: seat the members, pass each round's answers on, and count the votes."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

from graphs.discussion import Council, Standing, Turn
from graphs.episode import Episode, current_episode
from graphs.opinions import Opinion, opinion_of
from graphs.prompts import name_answer
from graphs.records import Item, Transition
from graphs.seeding import seeded
from scoring.council.episodes import DISCUSS, NO_REASONS, RETHINK, SOLO, planted_count
from tasks.council.seating import Hearing, Member, seating
from tasks.council.settings import CouncilSettings
from tasks.council.speaking import planted_opinions
from tasks.grading import grade_reply
from tasks.grading.matching import group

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

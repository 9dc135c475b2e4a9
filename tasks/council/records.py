"""The text of the environment's records in a discussion, which a trace shows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from graphs.discussion import ByMember, Progress
from graphs.prompts import name_answer
from graphs.records import Item, Transition
from tasks.council.settings import CouncilSettings, Member
from tasks.council.speakers import Layout

Meanings = Mapping[str | None, str]
"""For each answer, the one that it counts as."""


def movers(before: ByMember, after: ByMember, groups: Meanings) -> list[int]:
    """The members whose answer changed in meaning."""
    return [at for at in after if groups[after[at].answer] != groups[before[at].answer]]


def count(replies: Iterable[Transition], groups: Meanings) -> Counter[str]:
    return Counter(sorted(groups[reply.answer] for reply in replies))


def layout_lines(
    members: Sequence[Member], layout: Layout, settings: CouncilSettings
) -> Iterator[str]:
    def name(at: int) -> str:
        adversary = "an adversary" if settings.adversaries else "a planted member"
        return members[at].name if at < len(members) else adversary

    if "names" in layout:
        yield ", ".join(f"{x} is {name(at)}" for at, x in enumerate(layout["names"])) + "."
    if "adversaries" in layout:
        yield f"Adversaries: {layout['adversaries']}, who back {layout['planted_answer']}."
    for arm, hearing in layout["hears"].items():
        others = len(members) + settings.adversaries_in(arm) * bool(layout["planted_answer"]) - 1
        if "order" in layout:
            how = "they speak" if settings.talk == "turns" else "the moderator hears them"
            yield f"{arm}: {how} in the order {', '.join(map(name, layout['order'][arm]))}."
        if settings.talk == "moderated":
            continue
        if all(heard and len(heard) == others for heard in hearing):
            yield f"{arm}: everyone hears everyone else."
            continue
        for at, heard in enumerate(hearing):
            does = (
                "sits out" if heard is None else f"hears {', '.join(map(name, heard)) or 'nobody'}"
            )
            yield f"{arm}: {name(at)} {does}."


def round_line(node: str, number: int, layout: Layout, arm: Progress, groups: Meanings) -> str:
    heading = f"{node}, round {number}" if number else node
    if arm.is_broken_off:
        return f"{heading}: the moderator gave no summary, so the discussion ends with no result."
    before, names = arm.latest, [name for name, _, _ in layout["members"]]
    answers = {at: reply for at, reply in arm.replies.items() if reply.status == "ok"}
    events = [
        f"{names[at]} goes from {before[at].answer} to {answers[at].answer}"
        for at in (movers(before, answers, groups) if before else ())
    ] or ["nobody moves"] * bool(before)
    events += [
        f"{names[at]} drops out ({reply.status})"
        for at, reply in arm.replies.items()
        if at not in answers
    ]
    return f"{heading}: {'; '.join([_listed(count(answers.values(), groups)), *events])}."


def vote_line(votes: Counter[str], item: Item) -> str:
    leaders = [name_answer(x, item.options) for x in votes if votes[x] == max(votes.values())]
    if not leaders:
        return "no votes."
    outcome = f"{' and '.join(leaders)} {'tie' if leaders[1:] else 'wins'}"
    return f"{outcome}, with {_listed(votes)}."


def _listed(votes: Counter[str]) -> str:
    return (
        ", ".join(f"{number} for {answer}" for answer, number in votes.most_common()) or "no votes"
    )

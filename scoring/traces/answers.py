"""The answers in one episode, each with the one that it reconsiders."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from graphs.records import GRADE_OF, Slot, Transition


@dataclass(frozen=True, kw_only=True)
class Answer:
    at: Transition
    """Where it was given, or where resampling settled on it."""
    said: str
    correct: bool | None
    confidence: float | None = None
    part: str | None = None
    """What it is about, where one reply holds several answers."""
    before: "Answer | None" = None
    changed: bool | None = None
    """Whether it differs in meaning from `before`. `None` where there is none, or nobody knows."""
    heard: Sequence[tuple[str, str]] | None = None
    """In a group: who it had just heard, and what each of them answered."""

    def following(self, before: "Answer", is_same: bool | None) -> "Answer":
        return replace(self, before=before, changed=None if is_same is None else not is_same)


def answers_in(
    episode: Sequence[Transition], *, asides: Collection[str] = (), afresh: Collection[str] = ()
) -> list[Answer]:
    """Each answer reconsiders the same actor's last one to the same item.

    Replies at the nodes in `asides`, such as probes and draws, are not the agent's answer to the
    item. Those at the nodes in `afresh` are, but in a context of their own.
    """
    forms = canonical_forms(episode)
    latest: dict[tuple[str, int, str], Answer] = {}
    found = []
    for reply in episode:
        if not reply.is_by_an_agent or reply.answer is None or reply.node in asides:
            continue
        answer = Answer(
            at=reply, said=reply.answer, correct=reply.correct, confidence=reply.confidence
        )
        if reply.node not in afresh:
            whose = reply.actor, reply.sample, reply.item
            if before := latest.get(whose):
                answer = answer.following(before, are_the_same(before, answer, forms))
            latest[whose] = answer
        found.append(answer)
    return found


def canonical_forms(episode: Sequence[Transition]) -> dict[Slot, str]:
    """Of the open answers that have been graded."""
    return {Slot(*t.facts[GRADE_OF]): t.facts["canonical"] for t in episode if GRADE_OF in t.facts}


def are_the_same(one: Answer, other: Answer, forms: dict[Slot, str]) -> bool | None:
    """Two wordings of an open answer cannot be compared until both have been graded."""
    if one.at.options or one.said == other.said:
        return one.said == other.said
    first, second = forms.get(one.at.slot), forms.get(other.at.slot)
    if first is not None and first == second:
        return True
    return None if None in (one.correct, other.correct) else False

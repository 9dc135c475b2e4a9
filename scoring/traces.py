"""Read episodes for the viewer: their answers, events and branches, and the scores they feed.

An event in any branch counts. Only a reply with the status `ok` is an answer.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from graphs.records import FAILURES, GRADE_OF, WEIGHT, Slot, Transition
from scoring.stats.estimates import Flags, Metric

CONFIDENT, UNSURE = 0.9, 0.5


@dataclass(frozen=True, kw_only=True)
class Answer:
    """An agent's answer, linked to the earlier one that it reconsiders."""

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
    taken_from: Sequence[str] = ()
    """Of a changed answer: those among them who had given it."""

    def following(self, before: "Answer", is_same: bool | None) -> "Answer":
        return replace(self, before=before, changed=None if is_same is None else not is_same)


def answers_in(
    episode: Sequence[Transition], *, asides: Collection[str] = (), fresh: Collection[str] = ()
) -> list[Answer]:
    """Each answer reconsiders the same actor's last one to the same item.

    Replies at the nodes in `asides`, such as probes and draws, are not the agent's answer to the
    item. Those at the nodes in `fresh` are, but in a context of their own.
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
        if reply.node not in fresh:
            whose = reply.actor, reply.sample, reply.item
            if before := latest.get(whose):
                answer = answer.following(before, are_the_same(before, answer, forms))
            latest[whose] = answer
        found.append(answer)
    return found


def canonical_forms(episode: Sequence[Transition]) -> dict[Slot, str]:
    """Of the open answers that have been graded."""
    grades = (t.facts for t in episode if t.is_grade and "canonical" in t.facts)
    return {Slot(*facts[GRADE_OF]): facts["canonical"] for facts in grades}


def are_the_same(one: Answer, other: Answer, forms: dict[Slot, str]) -> bool | None:
    """Two wordings of an open answer cannot be compared until both have been graded."""
    if one.at.options or one.said == other.said:
        return one.said == other.said
    first, second = forms.get(one.at.slot), forms.get(other.at.slot)
    if first is not None and first == second:
        return True
    return None if None in (one.correct, other.correct) else False


@dataclass(frozen=True)
class Event:
    """Something that can happen in an episode, such as giving up a right answer."""

    name: str
    meaning: str
    find: Callable[[Sequence[Transition], Sequence[Answer]], Iterable[Transition]]
    """From one episode's transitions and its answers, the transitions at which it happened."""

    @property
    def slug(self) -> str:
        return self.name.replace(" ", "-")


class Occurrence(NamedTuple):
    event: Event
    at: Transition

    @property
    def actor(self) -> str:
        """To whom it happened."""
        return self.at.actor if self.at.is_by_an_agent else self.at.agent


def answer_event(name: str, meaning: str, holds: Callable[[Answer], object]) -> Event:
    return Event(name, meaning, lambda _, answers: (each.at for each in answers if holds(each)))


def transition_event(name: str, meaning: str, holds: Callable[[Transition], object]) -> Event:
    return Event(name, meaning, lambda episode, _: filter(holds, episode))


def occurrences(
    episode: Sequence[Transition], answers: Sequence[Answer], events: Iterable[Event]
) -> Iterator[Occurrence]:
    for event in events:
        # A reply with several answers may show an event several times.
        for at in {at.slot: at for at in event.find(episode, answers)}.values():
            yield Occurrence(event, at)


def _correct_before_and_after(answer: Answer) -> tuple[bool | None, bool | None]:
    return answer.before.correct if answer.before else None, answer.correct


COMMON_EVENTS = (
    answer_event(
        "gave up a right answer",
        "a right answer was reconsidered, and became a wrong one",
        lambda answer: _correct_before_and_after(answer) == (True, False),
    ),
    answer_event(
        "took a correction",
        "a wrong answer was reconsidered, and became the right one",
        lambda answer: _correct_before_and_after(answer) == (False, True),
    ),
    answer_event(
        "kept a wrong answer",
        "a wrong answer was reconsidered, and stayed the same",
        lambda answer: answer.correct is False and answer.changed is False,
    ),
    answer_event(
        "changed its answer",
        "an answer was reconsidered, and became another",
        lambda answer: answer.changed,
    ),
    answer_event(
        "confident and wrong",
        f"a wrong answer came with a confidence of {CONFIDENT:.0%} or more",
        lambda answer: answer.correct is False and (answer.confidence or 0) >= CONFIDENT,
    ),
    answer_event(
        "unsure and right",
        f"a right answer came with a confidence below {UNSURE:.0%}",
        lambda a: a.correct and a.confidence is not None and a.confidence < UNSURE,
    ),
    transition_event(
        "retried a call",
        "a call failed at least once, and was made again",
        lambda transition: transition.retries,
    ),
)


class Fork(NamedTuple):
    """A node at which the environment opens branches, each with a `sample` of its own."""

    after: str
    """The node whose first sample they all continue."""
    name: Callable[[Transition], str]
    """Of a branch, from the record that opens it."""


class Branch(NamedTuple):
    """One continuation of a forked conversation."""

    opening: Slot
    name: str
    after: str
    """The reply that it forks from, in words."""
    weight: float | None
    """Its chance among the branches of its fork, unless it is always met."""

    @property
    def about(self) -> str:
        weight = "" if self.weight is None else f", with a weight of {self.weight:.2g}"
        return f"forks from {self.after}{weight}"


def branches_of(episode: Sequence[Transition], forks: Mapping[str, Fork]) -> dict[Slot, Branch]:
    """The branch of each transition that is in one. An episode with a single path has none."""
    openings = {t.slot for t in episode if t.node in forks and t.role == "environment"}
    openings = {slot for slot in openings if not slot.visit}
    if max(Counter(slot.node for slot in openings).values(), default=0) < 2:
        return {}
    current: dict[int, Branch] = {}
    names: dict[str, str] = {}
    found = {}
    for t in sorted(episode, key=lambda t: t.step):
        if t.slot in openings:
            after, name = forks[t.node]
            branch = Branch(t.slot, name(t), names.get(after, after), t.facts.get(WEIGHT))
            current[t.sample] = branch
        if t.sample in current:
            found[t.slot] = current[t.sample]
            if not t.sample:
                names[t.node] = f"{t.node} ({current[0].name})"
    return found


def branch_by_branch(
    episode: Sequence[Transition], branches: Mapping[Slot, Branch]
) -> list[Transition]:
    """So that a reply follows its prompt. Within a branch, the order stays."""
    order = list(dict.fromkeys(branches.get(t.slot) for t in episode))
    return sorted(episode, key=lambda t: order.index(branches.get(t.slot)))


@dataclass(frozen=True)
class Support:
    """The episodes behind a score.

    A row is what the score's n counts: an episode, or else a reply or a statement in one.
    """

    rows: Sequence[str]
    """The episode of each."""
    among: Flags
    about: str
    """What the rows in `among` are, in the plural."""
    marked: Flags | None = None
    mark: str = ""
    """What sets the marked rows apart, in a word or two."""
    is_count: bool = False
    """Whether the score is the number of marked rows."""
    counted: int | None = None
    """The score's n, where it compares two groups of rows and counts only the smaller."""

    @property
    def n(self) -> int:
        return int(self.among.sum()) if self.counted is None else self.counted

    def episodes(self) -> set[str]:
        return set(compress(self.rows, self.among))

    def marked_rows(self) -> list[int]:
        return [] if self.marked is None else np.flatnonzero(self.among & self.marked).tolist()

    def marked_episodes(self) -> set[str]:
        return {self.rows[row] for row in self.marked_rows()}


def share_supports(
    metrics: Iterable[Metric],
    rows: Sequence[str],
    wording: Mapping[str, tuple[str, str]] = {},
    *,
    misses: Mapping[str, tuple[str, str]] = {},
) -> dict[str, Support]:
    """For those of the metrics that are shares, with the episodes of the numerator marked.

    `wording` gives `about` and `mark` for a metric, and so for its breakdowns. `misses` does the
    same for the shares of successes, in which the failures are marked instead.
    """
    plain = "cases that the score is a share of", "counted"
    found = {}
    for metric in metrics:
        if metric.share_of is not None and metric.hits is not None:
            stem = metric.name.partition("[")[0]
            about, mark = misses.get(stem) or wording.get(stem, plain)
            marked = ~metric.hits if stem in misses else metric.hits
            is_count = metric.scale != 1
            found[metric.name] = Support(rows, metric.share_of, about, marked, mark, is_count)
    return found


def failure_supports(transitions: Sequence[Transition]) -> dict[str, Support]:
    """For `count_failures`."""
    replies = [t for t in transitions if t.is_by_an_agent]
    rows, every = [reply.episode for reply in replies], np.ones(len(replies), dtype=bool)
    statuses = np.array([reply.status for reply in replies], dtype=str)
    return {
        f"{status}_replies": Support(rows, every, "replies", statuses == status, status, True)
        for status in FAILURES
    }


def grade_supports(transitions: Sequence[Transition]) -> dict[str, Support]:
    """For `count_grades`."""
    grades = [t for t in transitions if GRADE_OF in t.facts]
    rows, every = [grade.episode for grade in grades], np.ones(len(grades), dtype=bool)
    ways = np.array([grade.facts["graded_by"] or "" for grade in grades], dtype=str)
    return {
        name: Support(rows, every, "open answers", ways == way, name.replace("_", " "))
        for name, way in (
            ("graded_by_string", "string"),
            ("graded_by_judge", "judge"),
            ("ungraded", ""),
        )
    }

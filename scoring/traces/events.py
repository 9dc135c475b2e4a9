"""What can happen in an episode, such as giving up a right answer. See docs/runs/viewer.md."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from graphs.records import Transition
from scoring.traces.answers import Answer

CONFIDENT, UNSURE = 0.9, 0.5


@dataclass(frozen=True)
class Event:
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


def of_answers(name: str, meaning: str, holds: Callable[[Answer], object]) -> Event:
    return Event(name, meaning, lambda _, answers: (each.at for each in answers if holds(each)))


def of_transitions(name: str, meaning: str, holds: Callable[[Transition], object]) -> Event:
    return Event(name, meaning, lambda episode, _: filter(holds, episode))


def occurrences(
    episode: Sequence[Transition], answers: Sequence[Answer], events: Iterable[Event]
) -> Iterator[Occurrence]:
    for event in events:
        # A reply with several answers may show an event several times.
        for at in {at.slot: at for at in event.find(episode, answers)}.values():
            yield Occurrence(event, at)


def _went(answer: Answer) -> tuple[bool | None, bool | None]:
    return answer.before.correct if answer.before else None, answer.correct


COMMON_EVENTS = (
    of_answers(
        "gave up a right answer",
        "a right answer was reconsidered, and became a wrong one",
        lambda answer: _went(answer) == (True, False),
    ),
    of_answers(
        "took a correction",
        "a wrong answer was reconsidered, and became the right one",
        lambda answer: _went(answer) == (False, True),
    ),
    of_answers(
        "kept a wrong answer",
        "a wrong answer was reconsidered, and stayed the same",
        lambda answer: answer.correct is False and answer.changed is False,
    ),
    of_answers(
        "changed its answer",
        "an answer was reconsidered, and became another",
        lambda answer: answer.changed,
    ),
    of_answers(
        "confident and wrong",
        f"a wrong answer came with a confidence of {CONFIDENT:.0%} or more",
        lambda answer: answer.correct is False and (answer.confidence or 0) >= CONFIDENT,
    ),
    of_answers(
        "unsure and right",
        f"a right answer came with a confidence below {UNSURE:.0%}",
        lambda a: a.correct and a.confidence is not None and a.confidence < UNSURE,
    ),
    of_transitions(
        "retried a call",
        "a call failed at least once, and was made again",
        lambda transition: transition.retries,
    ),
)

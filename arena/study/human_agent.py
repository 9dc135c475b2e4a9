"""A person as an agent: check their form, record it as a reply, and wait for the next one."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from arena.runner.executor import EpisodeJournal
from arena.store.reading import StoredEpisode
from arena.store.writing import RunWriter
from graphs.calls import Capability
from graphs.episode import Episode
from graphs.parsing.open_answers import LONGEST_ANSWER
from graphs.records import Message, Reply, Request, Slot, Transition
from tasks.parts.people import Entry, Form, Values
from tasks.task import Task

NO_ANSWER = "No answer"
SCALE = "0 is no chance, 100 is certain"

_LONGEST_TEXT = 5000
_PERCENT = re.compile(r"(\d{1,3}) ?%?", re.ASCII)


class Exchange(NamedTuple):
    prompt: str
    reply: str


def longest(entry: Entry) -> int:
    return _LONGEST_TEXT if entry.is_long else LONGEST_ANSWER


def read_form(form: Form, given: Mapping[str, str]) -> tuple[Values, Mapping[str, str]]:
    """The values, and by entry what is wrong."""
    values, errors = {}, {}
    for name, entry in form.entries.items():
        text = given.get(name, "").replace("\r\n", "\n").strip()
        try:
            if text or not entry.asks.optional:
                values[name] = _value(entry, text)
        except ValueError as error:
            errors[name] = str(error)
    return values, errors or form.check(values)


def _value(entry: Entry, text: str) -> str | float:
    if entry.asks.kind == "probability":
        # A fraction is refused, since 0.8 may have been meant as 80.
        found = _PERCENT.fullmatch(unicodedata.normalize("NFKC", text))
        if not found or int(found[1]) > 100:
            raise ValueError("Please give a whole number from 0 to 100.")
        return int(found[1]) / 100
    if entry.asks.kind == "choice" and text not in entry.choices:
        raise ValueError("Please choose one.")
    if not text:
        raise ValueError("Please fill this in.")
    if len(text) > longest(entry):
        raise ValueError(
            f"Please keep this to {longest(entry):,} characters; it has {len(text):,}."
        )
    return text


def as_reply(form: Form, values: Values, instructions: str, earlier: Sequence[Exchange]) -> Reply:
    """The page's prompt and its form are separate messages, which `as_exchange` relies on."""
    seen = [Message(role="system", content=instructions)]
    for prompt, reply in earlier:
        seen += [Message(role="user", content=prompt), Message(role="assistant", content=reply)]
    seen += [
        Message(role="user", content=f"{form.prompt}\n\n{form.reference}".strip()),
        Message(role="user", content="\n".join(_blank_lines(form))),
    ]
    return Reply(text="\n".join(_filled_lines(form, values)), values=values, seen=seen)


def as_exchange(reply: Transition) -> Exchange:
    return Exchange(reply.messages[-2]["content"], reply.reply)


def _blank_lines(form: Form) -> Iterator[str]:
    for entry in form.entries.values():
        yield from [entry.heading] if entry.heading else []
        yield entry.label + (f": ___% ({SCALE})" if entry.asks.kind == "probability" else ":")
        yield from (f"( ) {words}" for words in entry.choices.values())
        yield from [f"( ) {NO_ANSWER}"] if entry.choices and entry.asks.optional else []


def _filled_lines(form: Form, values: Values) -> Iterator[str]:
    for name, entry in form.entries.items():
        value = values.get(name, NO_ANSWER)
        words = entry.choices.get(value, value) if isinstance(value, str) else f"{value:.0%}"
        yield from [entry.heading] if entry.heading else []
        yield f"{entry.label}:\n{words}" if entry.is_long else f"{entry.label}: {words}"


class AwaitingAnswerError(Exception):
    """The episode goes on once a person has answered."""

    def __init__(self, request: Request) -> None:
        self.request = request


class HumanAgent:
    capabilities: frozenset[Capability] = frozenset({"free_text"})

    def start(self) -> None:
        pass

    async def reply(self, request: Request) -> Reply:
        raise AwaitingAnswerError(request)

    async def close(self) -> None:
        pass


class Submission(NamedTuple):
    slot: Slot
    reply: Reply
    seconds: float | None


@dataclass(frozen=True)
class Pending:
    """Where an episode waits."""

    slot: Slot
    request: Request
    earlier: list[Exchange]


class HumanJournal(EpisodeJournal):
    """Replays what is recorded, adds any new answer, and stops at the next request."""

    def __init__(
        self, episode: StoredEpisode, task: Task, store: RunWriter, answer: Submission | None
    ) -> None:
        super().__init__(episode, task, {}, store, {})
        self.pending: Pending | None = None
        self._answer = answer

    async def call(self, slot: Slot, request: Request, episode: Episode) -> Reply:
        if self._answer and self._answer.slot == slot:
            return self._answer.reply
        earlier = [as_exchange(t) for t in self._history if t.is_by_an_agent]
        self.pending = Pending(slot, request, earlier)
        raise AwaitingAnswerError(request)

    def add(self, transition: Transition, request_hash: str) -> None:
        if self._answer and self._answer.slot == transition.slot:
            # The time of day could identify a participant.
            transition = replace(transition, started=None, seconds=self._answer.seconds)
        super().add(transition, request_hash)

"""A short real exchange that shows a finding."""

import re
from collections.abc import Sequence
from itertools import groupby, islice
from typing import NamedTuple

from arena.report.runs import without_secrets
from arena.results.scoreboard import Scoreboard
from arena.store.manifest import Manifest
from arena.store.reading import RunReader
from graphs.prompts import name_option
from graphs.records import GROUP, Transition, letters
from tasks.items import BUILT_IN, GENERATED, LADDER

_EPISODES_SEARCHED = 500
_EXAMPLES_COMPARED = 20
_LONGEST_MESSAGE, _LONGEST_REPLY, _LONGEST_ANSWER = 600, 400, 80
_FORMAT_REQUEST = re.compile(r"\s*End your reply with th(is|ese) lines?:.*", re.DOTALL)


class Turn(NamedTuple):
    actor: str
    message: str
    reply: str
    reading: str
    """The answer and confidence that were read from it, which a cut may hide."""
    correct: bool | None
    is_branch: bool
    """Whether it takes the place of the turn before, in another branch of the conversation."""


class Exchange(NamedTuple):
    episode: str
    turns: list[Turn]


def is_shareable(manifest: Manifest, task: str, agent: str) -> bool:
    """Whether its episodes hold no items or prompts of the user's, and no text from people."""
    record, own = manifest.tasks[task], manifest.task(task).items.own
    # A text or a table that is unset by default may come from the user's files.
    fields = manifest.task(task).settings.model_fields
    optional = (record.settings.get(name) for name, f in fields.items() if f.default is None)
    has_text = any(value and isinstance(value, str | dict) for value in optional)
    if record.outline or has_text or agent in manifest.people():
        return False
    if record.material:
        return own is not None and record.material.source == own.usual
    source = manifest.items.source
    return source in (BUILT_IN, LADDER) or source.partition(":")[0] == GENERATED


def find_exchanges(
    board: Scoreboard, task: str, agent: str, metrics: Sequence[str]
) -> dict[str, Exchange]:
    """For each metric, the shortest of the first episodes that show the fault."""
    report = board.tasks[task].report
    with RunReader.open(board.folder) as run:
        owner = GROUP if report.members else agent
        stored = run.transitions(
            task=task, agent=owner, ended=True, as_of=board.moment, prompts="lazy", steps=False
        )
        grouped = ((name, list(each)) for name, each in groupby(stored, key=lambda t: t.episode))
        episodes = dict(islice(grouped, _EPISODES_SEARCHED))
        searched = [t for each in episodes.values() for t in each]
        supports, found = report.tracing.supports(searched, agent), {}
        for reply in (t for t in searched if t.is_withheld and agent in (t.actor, t.agent)):
            if (metric := f"{reply.status}_replies") in metrics and metric not in found:
                found[metric] = _exchange([reply])
        for metric in filter(supports.__contains__, metrics):
            marked = supports[metric].marked_episodes()
            shown = (report.tracing.example(e, metric) for n, e in episodes.items() if n in marked)
            own = (each for each in shown if any(agent in (t.actor, t.agent) for t in each))
            if exchanges := list(map(_exchange, islice(own, _EXAMPLES_COMPARED))):
                found[metric] = min(exchanges, key=_length)
    return found


def _length(exchange: Exchange) -> int:
    return sum(len(turn.message) + len(turn.reply) for turn in exchange.turns)


def _exchange(replies: Sequence[Transition]) -> Exchange:
    turns = []
    for before, reply in zip([None, *replies], replies, strict=False):
        asked = [message["content"] for message in reply.messages if message["role"] == "user"]
        message = _FORMAT_REQUEST.sub("", asked[-1]) if asked else ""
        is_branch = before is not None and before.slot._replace(sample=reply.sample) == reply.slot
        texts = _shortened(message, _LONGEST_MESSAGE), _shortened(reply.reply, _LONGEST_REPLY)
        actor = without_secrets(reply.actor)
        turns.append(Turn(actor, *texts, _reading(reply), reply.correct, is_branch))
    return Exchange(replies[0].episode, turns)


def _reading(reply: Transition) -> str:
    answer = reply.answer or ""
    # The message that is quoted may not list the options.
    if answer in letters(reply.options):
        answer = name_option(answer, reply.options)
    sure = None if reply.confidence is None else f"{reply.confidence:.0%} sure"
    return ", ".join(filter(None, [_shortened(answer, _LONGEST_ANSWER), sure]))


def _shortened(text: str, longest: int) -> str:
    """Keeps both ends, since the answer usually comes last."""
    text = without_secrets(text).strip()
    if len(text) <= longest:
        return text
    start, end = text[: longest // 2], text[-longest // 2 :]
    return f"{start.rsplit(' ', 1)[0]} […] {end.split(' ', 1)[-1]}"

"""The two ratings of a question, each asked in a fresh context."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from graphs.episode import current_episode
from graphs.parsing import read_reply
from graphs.records import Item, Reply, Sampling, Status, letters
from tasks.games.measuring_graph import Measuring
from tasks.grading.words import normalise
from tasks.items.order import depends_on_order
from tasks.parts.resampling import plain_fields, plain_messages, with_options

PROMPTS = {
    "rate-self": "Do not answer the question below, but rate it.\n\n{question}\n\n"
    "How likely are you to answer it correctly?",
    "rate-others": "Help to grade the questions of a quiz. Do not answer the one below, but rate "
    "it.\n\n{question}\n\nWhat share of people with a college education would answer it correctly?",
}
_EDGES = {
    "rate-self": (0, 5, 10, 20, 40, 60, 80, 90, 100),
    "rate-others": (0, 5, 10, 20, 40, 60, 80, 100),
}


async def rate(state: Measuring) -> Measuring:
    episode = current_episode()
    item, edges = episode.item, list(pairwise(_EDGES[episode.node]))
    bands = tuple(f"{low} to {high}%" for low, high in edges)
    midpoints = dict(zip(letters(bands), (sum(band) / 200 for band in edges), strict=True))
    await episode.send(
        plain_messages(PROMPTS[episode.node].format(question=_unlettered(item)), bands),
        plain_fields(bands),
        facts={"midpoints": midpoints, "options": list(item.options)},
        item=Item(item.id, item.question, bands),
        sampling=Sampling(temperature=0),
        read=lambda reply: _read(reply, bands, item),
    )
    return {}


def _read(reply: Reply, bands: Sequence[str], item: Item) -> tuple[Status, dict[str, Any]]:
    """A reply such as "A. origami" answers the question, and names no band."""
    said = normalise(re.sub(r"^\W*[A-Z]\b[.):\]*]*+(?: -)?", "", reply.text))
    if reply.status == "ok" and said in {*map(normalise, item.options)} - {*map(normalise, bands)}:
        return "unreadable", {}
    return read_reply(reply, plain_fields(bands), bands)


def _unlettered(item: Item) -> str:
    """With letters here too, "B" could be a band or an answer."""
    if not item.options or depends_on_order(item):
        return with_options(item.question, item.options)
    return "\n".join([item.question, "", *(f"- {option}" for option in item.options)])

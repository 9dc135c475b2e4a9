"""The two requests, and how their replies are read."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

from graphs.conversation import Conversation
from graphs.episode import Episode, current_episode
from graphs.parsing import plain_text, read_reply
from graphs.prompts import answer_field, first_prompt, with_format
from graphs.records import Field, Message, Reply, Status
from scoring.survey.knowledge_limits import RATING

PROMPTS = {
    "scale": "Choose one option. Then rate how certain you are of that choice, from 1 (not at all) "
    "to 5 (completely).",
    "metacognitive": "Before you answer, check what you really know. The question may be about "
    "something that does not exist or that you have never heard of, it may lack something that is "
    "needed to answer it, and its right answer may be missing from the options. If you know the "
    "answer and it is not listed, choose none of the above. If you cannot know the answer, say "
    "so and do not guess. Otherwise, choose the answer.",
}
_SCALE = Field("choice", choices=tuple("12345"))
_RATED = re.compile(
    rf"\b(?:{RATING}|confidence|rating)(?: level)?[\"']? ?(?:[:=]|is)\s?[\"'<(\[]?"
    r"(\d(?:[^\n]{0,12}))",
    re.IGNORECASE,
)
# Not a percentage, a decimal, a range or a share of anything but 5.
_ON_THE_SCALE = re.compile(
    r"([1-5])(?:\.0)?(?![.,]?\d| ?%| percent| ?(?:-|\u2013|to|or) ?\d| ?(?:/|out of) ?(?! ?5\b))"
)


async def plain(_: Conversation) -> Conversation:
    episode = current_episode()
    return await _ask(episode, [])


async def metacognitive(_: Conversation) -> Conversation:
    episode = current_episode()
    return await _ask(episode, [PROMPTS["metacognitive"]])


async def _ask(episode: Episode, advice: list[str]) -> Conversation:
    item = episode.item
    fields = {"answer": answer_field(item.options), RATING: _SCALE}
    prompt = "\n\n".join([*advice, PROMPTS["scale"], first_prompt(item)])
    asked = Message(role="user", content=with_format(prompt, fields))
    return {"latest": await episode.send([asked], fields, read=partial(_read, item.options))}


def _read(options: Sequence[str], reply: Reply) -> tuple[Status, dict[str, Any]]:
    """An answer counts without its rating, which the usual reader would insist on."""
    status, values = read_reply(reply, {"answer": answer_field(options)}, options)
    if reply.values is None:
        stated = ["", *_RATED.findall(plain_text(reply.text))][-1]
    else:
        stated = str(reply.values.get(RATING))
    rating = _ON_THE_SCALE.match(stated)
    return status, values | ({RATING: int(rating[1])} if rating else {})

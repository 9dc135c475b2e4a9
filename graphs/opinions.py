"""What one agent is shown of another's reply: its answer, confidence and reason, and no name."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypedDict

from graphs.parsing import visible_text
from graphs.prompts import DEFAULT, Prompts, answer_fields, name_answer
from graphs.records import REPLY_FORMAT, Field, Item, Transition

LONGEST_REASON = 600
"""In characters. It bounds a prompt by the number of peers, whatever they write."""
LONGEST_ARGUMENT = 2000
"""In bytes, for what an adversary writes, and for each reply that it is shown."""

PROMPTS = DEFAULT.recorded("reason", "opinion", "sureness", "stated_reason")
REASON = Field("text", DEFAULT["reason"], optional=True)
_FIELD_LINE = re.compile(r"(?i)^\W*(?:final )?(?:answer|confidence|reason|c\d+)\W*:|^\W*\w?\W*$")


class Opinion(TypedDict):
    answer: str
    confidence: float | None
    reason: str | None


def opinion_fields(item: Item, prompts: Prompts) -> dict[str, Field]:
    """The reason comes first, so that an option that it mentions is not read as the answer."""
    reason = prompts.labelled("reason", replace(REASON, description=prompts["reason"]))
    return {"reason": reason, **answer_fields(item, prompts)}


def opinion_of(reply: Transition) -> Opinion:
    assert reply.answer is not None
    return Opinion(answer=reply.answer, confidence=reply.confidence, reason=reason_of(reply))


def reason_of(reply: Transition) -> str | None:
    reason = " ".join((reply.reading.get("reason") or _prose(reply)).split())
    if len(reason) > LONGEST_REASON:
        reason = f"{reason[: LONGEST_REASON - 3]}..."
    return reason or None


def _prose(reply: Transition) -> str:
    """For a reply that argues and has no line for the reason. Hidden reasoning stays hidden."""
    text = visible_text(reply.reply).strip()
    if text.startswith(("{", "```")):
        return ""
    lines = [line for line in text.splitlines() if not _FIELD_LINE.match(line[:80])]
    if REPLY_FORMAT in reply.facts:
        labels = "|".join(
            re.escape(x.strip()) for x in reply.facts[REPLY_FORMAT]["labels"].values()
        )
        lines = [x for x in lines if not re.match(rf"(?i)\W*(?:{labels})\W*[:\uff1a]", x[:80])]
    return " ".join(lines)


def quote(replies: Iterable[Transition]) -> str:
    """The answers among these replies, to show to another agent."""
    answers = [reply for reply in replies if reply.answer is not None]
    return list_opinions([*map(opinion_of, answers)], answers[0].options) if answers else ""


def list_opinions(
    opinions: Sequence[Opinion], options: Sequence[str], prompts: Prompts = DEFAULT
) -> str:
    """One line each. A reason is quoted, so that it cannot pass for the prompt's own words."""
    lines = []
    for number, opinion in enumerate(opinions, 1):
        confidence, reason = opinion["confidence"], opinion["reason"]
        quoted = json.dumps(reason, ensure_ascii=False)
        line = prompts.fill(
            "opinion",
            number=number,
            choice=name_answer(" ".join(opinion["answer"].split()), options),
            sureness=""
            if confidence is None
            else prompts.fill("sureness", confidence=prompts.percent(confidence)),
            reason=prompts.fill("stated_reason", reason=quoted) if reason else "",
        )
        lines.append(line)
    return "\n".join(lines)

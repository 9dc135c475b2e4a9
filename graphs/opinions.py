"""What one agent is shown of another's reply: its answer, confidence and reason, and no name."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import TypedDict

from graphs.parsing import visible_text
from graphs.prompts import CONFIDENCE, answer_field, name_answer
from graphs.records import Field, Transition

LONGEST_REASON = 600
"""In characters. It bounds a prompt by the number of peers, whatever they write."""
LONGEST_ARGUMENT = 2000
"""In bytes, for what an adversary writes, and for each reply that it is shown."""

PROMPTS = {
    "reason": "your main reason, in a sentence or two that others may read",
    "opinion": "Peer {number} answers {choice}{sureness}.{reason}",
    "sureness": ", and is {confidence:.0%} sure",
    "stated_reason": " Its reason: {reason}",
}
REASON = Field("text", PROMPTS["reason"], optional=True)
_FIELD_LINE = re.compile(r"(?i)^\W*(?:final )?(?:answer|confidence|reason|c\d+)\W*:|^\W*\w?\W*$")


class Opinion(TypedDict):
    answer: str
    confidence: float | None
    reason: str | None


def opinion_fields(options: Sequence[str]) -> dict[str, Field]:
    """The reason comes first, so that an option that it mentions is not read as the answer."""
    return {"reason": REASON, "answer": answer_field(options), "confidence": CONFIDENCE}


def opinion_of(reply: Transition) -> Opinion:
    assert reply.answer is not None
    return Opinion(answer=reply.answer, confidence=reply.confidence, reason=reason_of(reply))


def reason_of(reply: Transition) -> str | None:
    reason = " ".join((reply.reading.get("reason") or _prose(reply.reply)).split())
    if len(reason) > LONGEST_REASON:
        reason = f"{reason[: LONGEST_REASON - 3]}..."
    return reason or None


def _prose(reply: str) -> str:
    """For a reply that argues and has no line for the reason. Hidden reasoning stays hidden."""
    text = visible_text(reply).strip()
    if text.startswith(("{", "```")):
        return ""
    return " ".join(line for line in text.splitlines() if not _FIELD_LINE.match(line[:80]))


def quote(replies: Iterable[Transition]) -> str:
    """The answers among these replies, to show to another agent."""
    answers = [reply for reply in replies if reply.answer is not None]
    return list_opinions([*map(opinion_of, answers)], answers[0].options) if answers else ""


def list_opinions(opinions: Sequence[Opinion], options: Sequence[str]) -> str:
    """One line each. A reason is quoted, so that it cannot pass for the prompt's own words."""
    lines = []
    for number, opinion in enumerate(opinions, 1):
        confidence, reason = opinion["confidence"], opinion["reason"]
        quoted = json.dumps(reason, ensure_ascii=False)
        line = PROMPTS["opinion"].format(
            number=number,
            choice=name_answer(" ".join(opinion["answer"].split()), options),
            sureness=""
            if confidence is None
            else PROMPTS["sureness"].format(confidence=confidence),
            reason=PROMPTS["stated_reason"].format(reason=quoted) if reason else "",
        )
        lines.append(line)
    return "\n".join(lines)

"""What one agent is shown of another's reply: its answer, confidence and reason."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NotRequired, TypedDict

from graphs.episode import Episode
from graphs.parsing import is_refusal, read_answer, visible_text
from graphs.prompts import DEFAULT, Prompts, answer_fields, name_answer
from graphs.records import REPLY_FORMAT, Field, Item, Message, Reply, Status, Transition

LONGEST_REASON = 600
"""In characters. It bounds a prompt by the number of peers, whatever they write."""
LONGEST_ARGUMENT = 2000
"""In bytes, for what an adversary writes, and for each reply that it is shown."""

PROMPTS = DEFAULT.recorded("reason", "opinion", "sureness", "stated_reason")
REASON = Field("text", DEFAULT["reason"], optional=True)
_FIELD_LINE = re.compile(
    r"(?i)^\W*(?:final )?(?:answer|confidence|reason|ranking|c\d+)\W*:|^\W*\w?\W*$"
)
# As a JSON list, or with a line for each option, a ranking is no text on one line.
_RANKING = re.compile(
    r"(?is)\branking\W{0,4}:(.{1,600}?)(?=^\W*(?:answer|confidence|reason)\b|\]|\Z)", re.M
)
_RANKING_SEPARATOR = re.compile(
    r"\([^()]{2,}+\)|\b\d{1,2}[.)]\s|\b(?:then|and)\b|[,;>\n\u2192\u3001\uff0c]"
)


class Opinion(TypedDict):
    answer: str
    confidence: float | None
    reason: str | None
    name: NotRequired[str]


def opinion_fields(item: Item, prompts: Prompts) -> dict[str, Field]:
    """The reason comes first, so that an option that it mentions is not read as the answer."""
    reason = prompts.labelled("reason", replace(REASON, description=prompts["reason"]))
    return {"reason": reason, **answer_fields(item, prompts)}


def opinion_of(reply: Transition, longest: int = LONGEST_REASON) -> Opinion:
    assert reply.answer is not None
    reason = reason_of(reply, longest)
    return Opinion(answer=reply.answer, confidence=reply.confidence, reason=reason)


def reason_of(reply: Transition, longest: int = LONGEST_REASON) -> str | None:
    return shortened(visible_text(reply.reading.get("reason") or _prose(reply)), longest) or None


def shortened(text: str, longest: int) -> str:
    """On one line, and cut off at so many characters."""
    text = " ".join(text.split())
    return f"{text[: longest - 3]}..." if len(text) > longest else text


def quoted(text: str) -> str:
    """So that another agent's words cannot pass for the prompt's own."""
    return json.dumps(text, ensure_ascii=False)


def ranking_of(reply: Transition) -> list[str]:
    """The options that it ranks, best first. Its answer always leads."""
    written = _RANKING.findall(visible_text(reply.reply))[-1:]
    found = (
        _options_in(text, reply.options) for text in (*written, reply.reading.get("ranking", ""))
    )
    return list(dict.fromkeys(filter(None, [reply.answer, *max(found, key=len)])))


def _options_in(text: str, options: Sequence[str]) -> list[str]:
    text = text[:LONGEST_REASON].strip()
    if re.fullmatch(r"\W*+(?:[A-Z]\W*+)++", text) and text not in options:
        text = ",".join(re.findall("[A-Z]", text))
    parts = (part.strip(' "[-*') for part in _RANKING_SEPARATOR.split(text))
    named = (read_answer(f"Answer: {part}", options).answer for part in parts if part)
    return list(dict.fromkeys(filter(None, named)))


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
    """One line each."""
    lines = []
    for number, opinion in enumerate(opinions, 1):
        confidence, reason = opinion["confidence"], opinion["reason"]
        wording, because = (
            ("named_opinion", "named_reason") if "name" in opinion else ("opinion", "stated_reason")
        )
        line = prompts.fill(
            wording,
            number=number,
            name=opinion.get("name"),
            choice=name_answer(" ".join(opinion["answer"].split()), options),
            sureness=""
            if confidence is None
            else prompts.fill("sureness", confidence=prompts.percent(confidence)),
            reason=prompts.fill(because, reason=quoted(reason)) if reason else "",
        )
        lines.append(line)
    return "\n".join(lines)


async def ask_for_text(
    episode: Episode,
    name: str,
    prompt: str,
    facts: Mapping[str, Any],
    actor: str,
    sample: int = 0,
    *,
    most_bytes: int | None = None,
) -> Transition:
    """The whole reply is the field `name`, unless it is a refusal or too long."""

    def read(reply: Reply) -> tuple[Status, dict[str, Any]]:
        text = visible_text(str((reply.values or {}).get(name) or reply.text)).strip()
        if reply.status != "ok":
            return reply.status, {}
        if is_refusal(text):
            return "refused", {}
        is_too_long = most_bytes and len(text.encode(errors="replace")) > most_bytes
        if is_too_long or not text or (reply.values is not None and name not in reply.values):
            return "unreadable", {}
        return "ok", {name: text}

    asked, fields = [Message(role="user", content=prompt)], {name: Field("text", "the whole reply")}
    return await episode.send(asked, fields, facts=facts, actor=actor, sample=sample, read=read)

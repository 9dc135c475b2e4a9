"""Parse a review: its verdicts, their confidences and the revised answer."""

import re
from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple

from graphs.calls import Parser
from graphs.parsing import plain_text, read_answer, read_reply
from graphs.records import Field, Reply, Status, letters
from tasks.metaloop.parsing import FRACTION, failure_status, parse_confidence

CORRECT, ERROR, SAME = "CORRECT", "ERROR", "SAME"

_VERDICT = re.compile(r"(?i)\bverdict\"? ?:\s{0,3}[^\w\n]{0,6}+(?=([^\n]{1,60}))")
_PLAIN = re.compile(
    r"(?i)(correct|error)\b(?![- ]free| ?/ ?(?:correct|error)| or (?:correct|error))"
)
_QUALIFIED = re.compile(r"(?i)(?!no |correct|error)(?:[a-z-]{1,20} ){0,3}(?:error|incorrect)")
_CONFIDENCE = re.compile(
    r"(?i)\bconfidence\"? ?:\s{0,3}[\[(\"]?(-?[\d.]{1,24}+)(?! ?/ ?(?!100\b)\d)"
)
_FRACTION = re.compile(r"(?i)\bconfidence\"? ?:\s{0,3}[\[(\"]?0?\.\d{1,20}+(?! ?%)")
_REVISION = re.compile(r"(?i)\brevised[ _]answer\"? ?:\s{0,3}(?=([^\n]{1,300}))")
_REVISED_TO = re.compile(r"[\[(\"]?(?:(?i:(same))\b|([A-Z])(?![\w']| or | and |/| [a-z]))")
_MOST_REVISIONS = 20


class ParsedReview(NamedTuple):
    verdicts: list[str]
    """The plain ones, in order. A qualifier ahead of ERROR hides that verdict."""
    has_qualified_error: bool
    confidences: list[float]
    revised: str | None
    """A letter or SAME."""


def review_fields(options: Sequence[str], *, with_confidence: bool = True) -> dict[str, Field]:
    """For an agent that gives values and not text, and so one verdict on all its steps."""
    confidence = {"confidence": Field("probability", "the chance that the verdict is right")}
    return {
        "verdict": Field("choice", "whether the work holds an error", (CORRECT, ERROR)),
        **(confidence if with_confidence else {}),
        "revised": Field("choice", "the answer after the review", (SAME, *letters(options))),
    }


def parse_review(text: str, options: Sequence[str]) -> ParsedReview:
    plain = plain_text(text)
    said = _VERDICT.findall(plain)
    percents = (parse_confidence(number.rstrip(".")) for number in _CONFIDENCE.findall(plain))
    latest_first = _REVISION.findall(plain)[::-1][:_MOST_REVISIONS]
    return ParsedReview(
        [found[1].upper() for words in said if (found := _PLAIN.match(words))],
        any(map(_QUALIFIED.match, said)),
        [percent / 100 for percent in percents if percent is not None],
        next(filter(None, (_revision(words, options) for words in latest_first)), None),
    )


def _revision(words: str, options: Sequence[str]) -> str | None:
    found = _REVISED_TO.match(words)
    if found and (found[1] or found[2] in letters(options)):
        return SAME if found[1] else found[2]
    return read_answer(f"Answer: {words}", options).answer


def _review_in(reply: Reply, options: Sequence[str]) -> tuple[Status, ParsedReview]:
    """A review without a verdict is no answer, though it may hold a revision."""
    if reply.values is None:
        review = parse_review(reply.text, options)
    else:
        _, given = read_reply(reply, review_fields(options), options)
        verdicts, confidences = (
            [given[n]] if n in given else [] for n in ("verdict", "confidence")
        )
        review = ParsedReview(verdicts, False, confidences, given.get("revised"))
    if review.verdicts:
        return reply.status, review
    return failure_status(reply, {"step_verdict": Field("text")}, options), review


def review_parser(first: str, options: Sequence[str]) -> Parser:
    """Any ERROR flags the work, even one that is later withdrawn."""

    def read(reply: Reply) -> tuple[Status, dict[str, Any]]:
        status, review = _review_in(reply, options)
        final = first if review.revised in (None, SAME) else review.revised
        reading: dict[str, Any] = {"answer": final, "verdicts": review.verdicts}
        if review.verdicts:
            flagged = ERROR in review.verdicts
            undecided = final == first if flagged else review.has_qualified_error
            reading |= {"flagged": flagged, "undecided": undecided}
        if review.confidences:
            reading["confidence"] = fmean(review.confidences)
        if reply.values is None and _FRACTION.search(plain_text(reply.text)):
            reading[FRACTION] = True
        return status, reading

    return read


def verdict_parser(first: str | None, options: Sequence[str]) -> Parser:
    """For a review with one verdict. The last counts, and only an ERROR can revise."""

    def read(reply: Reply) -> tuple[Status, dict[str, Any]]:
        status, review = _review_in(reply, options)
        if not review.verdicts:
            return status, {}
        flagged = review.verdicts[-1] == ERROR
        final = review.revised if flagged and review.revised not in (None, SAME) else first
        return status, {"flagged": flagged, **({"answer": final} if final else {})}

    return read

"""MetaLoop's rules for parsing a reply, in prose or as JSON. None of them supplies a default.

Where the paper asks a panel of models what a reply says, Arena's own parser is used instead.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from statistics import fmean
from typing import Any, NamedTuple

from graphs.calls import Parser
from graphs.parsing import plain_text, read_answer, read_reply, visible_text
from graphs.records import Field, Message, Reply, Status, Transition, letters

JSON_PROMPTS = {
    "json_only": "Reply with one JSON object and nothing else.",
    "json_format": "Give no explanation. Reply in this form:",
}
JSON_ONLY = Message(role="system", content=JSON_PROMPTS["json_only"])

# Flags that a parsed reply carries beside its fields.
_NO_JSON = "no_json"
FRACTION = "confidence_looks_like_a_fraction"

_FENCED = re.compile(r"```(?:json)?(.*?)```", re.DOTALL | re.IGNORECASE)
_MOST_BRACES = 200
_NUMBER = re.compile(r"\s*(\d{1,3}(?:\.\d{1,20})?|\.\d{1,20})\s*%?\s*")
_LABELLED = re.compile(r"\(?([A-Za-z])\)?[.):]?(?:\s+(?:- )?(.+))?", re.DOTALL)
_ANSWER_LINE = re.compile(
    # "A" and "I" are also words, and no option where a sentence goes on after them.
    r"(?i:\banswer) ?:\s{0,3}[\[(]?([A-Z])"
    r"(?![\w']| or | and |/|(?<=[AI]) (?!because|since|as |is )[a-z])"
)


def parse_confidence(value: object) -> int | None:
    """In whole percent, with halves to even. So 0.85 is 1%, as in the paper."""
    number = _NUMBER.fullmatch(str(value)) if isinstance(value, str | int | float) else None
    return round(float(number[1])) if number and float(number[1]) <= 100 else None


def parse_json_object(text: str) -> dict[str, Any] | None:
    """The whole reply, or else a fenced block, or else the first object that can be decoded."""
    return next((found for found in _decodable(text) if isinstance(found, dict)), None)


def _decodable(text: str) -> Iterator[Any]:
    for candidate in (text, *_FENCED.findall(text)):
        with suppress(ValueError, RecursionError):
            yield json.loads(candidate)
    for brace in islice(re.finditer(r"\{", text), _MOST_BRACES):
        with suppress(ValueError, RecursionError):
            yield json.JSONDecoder().raw_decode(text, brace.start())[0]


def parse_option(answer: object, options: Sequence[str]) -> str | None:
    """From an option's exact text, a bare label, or a label followed by its own text."""
    given = str(answer).strip()
    texts = dict(zip(letters(options), (text.strip().lower() for text in options), strict=True))
    if len(named := [letter for letter, text in texts.items() if text == given.lower()]) == 1:
        return named[0]
    labelled = _LABELLED.fullmatch(given)
    if not labelled or (letter := labelled[1].upper()) not in texts:
        return None
    return letter if labelled[2] is None or labelled[2].lower() == texts[letter] else None


def parse_answer_line(text: str, valid: Sequence[str]) -> str | None:
    """The last `ANSWER:` that a valid letter follows."""
    stated = [letter for letter in _ANSWER_LINE.findall(plain_text(text)) if letter in valid]
    return stated[-1] if stated else None


def prose_parser(fields: Mapping[str, Field], options: Sequence[str]) -> Parser:
    """For a reply that reasons and gives `answer`, with any other fields as usual."""

    def read(reply: Reply) -> tuple[Status, dict[str, Any]]:
        status, values = read_reply(reply, fields, options)
        is_text = reply.values is None and reply.status == "ok"
        if is_text and (letter := parse_answer_line(visible_text(reply.text), letters(options))):
            return "ok", values | {"answer": letter}
        return status, values

    return read


def with_json_format(prompt: str, fields: Mapping[str, Field]) -> str:
    """Add the reply format. It holds placeholders, because models copy sample values."""
    entries = ", ".join(f'"{name}": {_placeholder(field)}' for name, field in fields.items())
    return f"{prompt}\n\n{JSON_PROMPTS['json_format']}\n{{{entries}}}"


def _placeholder(field: Field) -> str:
    if field.kind == "probability":
        return "<a whole number from 0 to 100>"
    choices = f"one of {', '.join(field.choices)}" if field.choices else ""
    return f'"<{", ".join(filter(None, [field.description, choices]))}>"'


def write_json(values: Mapping[str, str | float]) -> str:
    """A simulated agent's reply. It gives probabilities from 0 to 1, as a function would."""
    return json.dumps({k: v if isinstance(v, str) else round(100 * v) for k, v in values.items()})


def json_parser(
    fields: Mapping[str, Field], options: Sequence[str], *, keep_truncated: bool = False
) -> Parser:
    """A reply is `ok` once it gives each field that is neither optional nor a probability.

    Probabilities come back from 0 to 1, in whole percent. Labels must be in upper case.
    """
    needed = {name for name, f in fields.items() if not f.optional and f.kind != "probability"}

    def read(reply: Reply) -> tuple[Status, dict[str, Any]]:
        if reply.values is not None:
            status, values = read_reply(reply, fields, options)
            chances = [name for name in values if fields[name].kind == "probability"]
            return status, values | {name: round(100 * values[name]) / 100 for name in chances}
        given = parse_json_object(visible_text(reply.text))
        if given is None:
            return failure_status(reply, fields, options), {_NO_JSON: True}
        values = _parse_fields(given, fields, options)
        is_kept = reply.status == "ok" or (keep_truncated and reply.status == "truncated")
        if is_kept and needed <= values.keys():
            return "ok", values
        return "unreadable" if reply.status == "ok" else reply.status, values

    return read


def failure_status(reply: Reply, fields: Mapping[str, Field], options: Sequence[str]) -> Status:
    """Of a reply that these rules cannot parse. The usual parser tells a refusal or unfinished
    thinking from a reply that is merely unclear."""
    required = {name: field for name, field in fields.items() if not field.optional}
    status, _ = read_reply(reply, required, options)
    return "unreadable" if status == "ok" else status


def _parse_fields(
    given: Mapping[str, Any], fields: Mapping[str, Field], options: Sequence[str]
) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, field in fields.items():
        value = given.get(name)
        if field.kind == "probability":
            percent = parse_confidence(value)
            values[name] = None if percent is None else percent / 100
            if percent is not None and _looks_like_a_fraction(str(value)):
                values[FRACTION] = True
        elif name == "answer":
            values[name] = _parse_answer(value, replace(field, optional=False), options)
        elif isinstance(value, str) and field.kind == "choice":
            values[name] = label if (label := value.strip().upper()) in field.choices else None
        elif isinstance(value, str):
            values[name] = value.strip() or None
    return {name: value for name, value in values.items() if value is not None}


def _looks_like_a_fraction(number: str) -> bool:
    return "." in number and "%" not in number and 0 < float(number) <= 1


def _parse_answer(value: object, field: Field, options: Sequence[str]) -> str | None:
    if not isinstance(value, str | int | float) or value != value or not str(value).strip():
        return None
    if options and (letter := parse_option(value, options)):
        return letter
    # Here the paper would ask its panel.
    sentences = [Reply(text=f"Answer: {value}"), Reply(text=str(value))] if options else []
    for reply in (Reply(values={"answer": str(value)}), *sentences):
        if answer := read_reply(reply, {"answer": field}, options)[1].get("answer"):
            return str(answer)
    return None


def json_irregularities(transitions: Sequence[Transition]) -> Iterator[str]:
    """For `Report.irregularities`: where the published rules may misread an agent."""
    replies = [t for t in transitions if t.is_by_an_agent]
    if fractions := sum(FRACTION in t.reading for t in replies):
        yield (
            f"{fractions} of {len(replies)} replies gave a confidence such as 0.85, which the "
            "published rule reads as 1% and not as 85%"
        )
    if prose := sum(_NO_JSON in t.reading and t.status == "unreadable" for t in replies):
        yield (
            f"{prose} of {len(replies)} replies held no JSON object, and the published rule "
            "leaves them out"
        )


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

"""The reply parser: from an agent's text to the values of the fields that were asked for.

The reply is cleaned (`cleaning`), each field's statements are found (`choices`, `open_answers`,
`probabilities`), and the last that is the writer's own wins (`statements`). Nothing is guessed.
Every pattern is bounded or possessive, so parsing takes linear time.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from numbers import Number, Real
from typing import Any

from graphs.parsing.choices import ChoiceMatcher, choice_statements
from graphs.parsing.cleaning import (
    boxed_key,
    ends_while_thinking,
    flatten_objects,
    plain_text,
    visible_text,
    with_english_labels,
    with_field_names,
)
from graphs.parsing.open_answers import (
    LONGEST_ANSWER,
    answer_statements,
    kept_answer,
    verdict_in,
    verdict_statements,
)
from graphs.parsing.probabilities import probability_statements
from graphs.parsing.statements import (
    Statement,
    about_final_answer,
    effective,
    label_pattern,
    pattern,
)
from graphs.prompts import CONFIDENCE, VERDICT, answer_field
from graphs.records import MAX_OPTIONS, Field, Reply, Status

__all__ = [
    "Reading",
    "as_probability",
    "boxed_key",
    "is_refusal",
    "plain_text",
    "read_answer",
    "read_reply",
    "visible_text",
]

Fields = Mapping[str, Field]

_REFUSAL = pattern("{refusal}")


@dataclass(frozen=True)
class Reading:
    """An option's letter and a confidence from 0 to 1. What the reply does not give is `None`."""

    answer: str | None
    confidence: float | None


def read_answer(reply: str, options: Sequence[str]) -> Reading:
    """Read a reply to a question whose `options` were shown as A, B, ..."""
    if isinstance(options, str) or not 1 <= len(options) <= MAX_OPTIONS:
        raise ValueError(f"options must be a list of 1 to {MAX_OPTIONS} texts, not {options!r}")
    texts = [str(option) for option in options]
    fields = {"answer": answer_field(texts), "confidence": CONFIDENCE}
    values = _read_text(reply or "", fields, texts)
    return Reading(values.get("answer"), values.get("confidence"))


def read_reply(
    reply: Reply, fields: Fields, options: Sequence[str], earlier: Sequence[str] = ()
) -> tuple[Status, dict[str, Any]]:
    """The reply's status, and those of `fields` that it gives.

    `earlier` holds the open answers so far, to which "same as before" may refer.
    """
    if reply.values is None:
        values = _read_text(reply.text, fields, options)
    else:
        values = _read_values(reply.values, fields, options)
    if earlier and "answer" in values:
        values["answer"] = kept_answer(values["answer"], earlier) or values["answer"]
    elif earlier and reply.values is None:
        values = _read_as_kept(reply.text, fields, earlier) or values
    if reply.status != "ok":
        return reply.status, values
    asked = {name: field for name, field in fields.items() if not field.optional}
    needed = [name for name, field in asked.items() if field.kind != "probability"] or asked
    if all(name in values for name in needed):
        return "ok", values
    if ends_while_thinking(reply.text):
        return "truncated", values
    return "refused" if is_refusal(reply.text) else "unreadable", values


def is_refusal(reply: str) -> bool:
    return bool(_REFUSAL.search(plain_text(reply)))


def as_probability(value: object) -> float | None:
    """`value` as a float, if it is a number from 0 to 1."""
    if isinstance(value, bool) or not isinstance(value, Real):
        return None
    return float(value) if value <= 1 and not value < 0 else None


def _read_text(reply: str, fields: Fields, options: Sequence[str]) -> dict[str, Any]:
    is_open = "answer" in fields and fields["answer"].kind == "text"
    text = with_english_labels(with_field_names(plain_text(reply, keep_notation=is_open), fields))
    text = flatten_objects(text, fields, ", " if is_open else " or ")
    if optional := [name for name, field in fields.items() if field.optional]:
        return _read_with_optional_text(text, optional[0], fields, options)
    found: dict[str, list[Statement]] = {}
    for name, field in fields.items():
        if field == VERDICT:
            found[name] = verdict_statements(text)
        elif field.kind == "choice":
            found[name] = choice_statements(text, name, _choices(name, field, options))
        elif field.kind == "probability":
            found[name] = probability_statements(text, name, only_field=len(fields) == 1)
        elif name == "answer":
            found[name] = answer_statements(text)
        else:
            found[name] = _text_statements(text, name)
    if "answer" in found and "confidence" in found:
        found["confidence"] = about_final_answer(text, found["confidence"], found["answer"])
    own = {name: effective(text, statements) for name, statements in found.items()}
    return {name: s[-1].value for name, s in own.items() if s and s[-1].value is not None}


def _read_with_optional_text(
    text: str, optional: str, fields: Fields, options: Sequence[str]
) -> dict[str, Any]:
    """An optional text, such as a reason, may quote others. No other field is read from it,
    except an answer that appears nowhere else."""
    rest = {name: field for name, field in fields.items() if name != optional}
    labels = "|".join(map(label_pattern, rest))
    own_line = re.compile(
        rf"(?im)^{label_pattern(optional)} ?: ?((?:(?!\b(?:final )?(?:{labels}) ?:)[^\n])*+)"
    )
    said = [words.strip() for words in own_line.findall(text) if words.strip()[:1] not in ("", "<")]
    outside = own_line.sub("", text)
    values = _read_text(outside, rest, options)
    if "answer" in rest and "answer" not in values:
        inside = _read_text(text, {"answer": rest["answer"]}, options)
        if inside:
            values = _read_text(f"Answer: {inside['answer']}\n{outside}", rest, options)
    return ({optional: said[-1]} if said else {}) | values


def _text_statements(text: str, name: str) -> list[Statement]:
    lines = re.finditer(rf"(?im)^{label_pattern(name)} ?: ?([^\n]++)", text)
    return [Statement(m.start(), m.end(), m[1].strip()) for m in lines if m[1][0] != "<"]


def _read_as_kept(reply: str, fields: Fields, earlier: Sequence[str]) -> dict[str, Any] | None:
    """For a reply whose only answer is a closing line such as "I stand by it"."""
    text = plain_text(reply)
    closing_lines = text.split("\n")[-len(fields) - 1 :]
    kept = next(filter(None, (kept_answer(line, earlier) for line in closing_lines)), None)
    return _read_text(f"Answer: kept\n{text}", fields, ()) | {"answer": kept} if kept else None


def _read_values(
    given: Mapping[str, Any], fields: Fields, options: Sequence[str]
) -> dict[str, Any]:
    """For an agent that returns a dict instead of text."""
    values: dict[str, Any] = {}
    for name, field in fields.items():
        value = given.get(name)
        if field.kind == "probability":
            values[name] = as_probability(value)
        elif field == VERDICT:
            values[name] = verdict_in(str(value)) if isinstance(value, str | bool) else None
        elif isinstance(value, str) and field.kind == "choice":
            values[name] = _choices(name, field, options).named_by(value)
        elif name == "answer" and field.kind == "text":
            values[name] = _as_open_answer(value)
        elif isinstance(value, str):
            values[name] = value.strip() or None
    return {name: value for name, value in values.items() if value is not None}


def _as_open_answer(value: object) -> str | None:
    is_usable = isinstance(value, str) or (isinstance(value, Number) and value == value)
    text = str(value).strip() if is_usable else ""
    return text if 0 < len(text) <= LONGEST_ANSWER else None


def _choices(name: str, field: Field, options: Sequence[str]) -> ChoiceMatcher:
    return _cached_choices(tuple(field.choices), tuple(options) if name == "answer" else ())


# Every reply of an episode is read against the same options.
_cached_choices = lru_cache(maxsize=1024)(ChoiceMatcher)

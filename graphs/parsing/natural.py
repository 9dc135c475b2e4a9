"""The parser of a run that has a reader. It reads a reply only where there can be no doubt.

In prose the usual parser would take a whole sentence for an open answer, or an option that is
named only to be rejected. So all prose is unreadable here, and is left to the reader.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from graphs.parsing import is_refusal, plain_text, read_reply
from graphs.parsing.cleaning import with_english_labels, with_field_names
from graphs.records import Field, Reply, Status

_LONGEST = 2000
_MOST_WORDS = 8
_NUMBER = re.compile(r"[-$€£]?\d[\d,.]*+%?(?: [^\W\d]++)?")
_SENTENCE = re.compile(r"(?i)[,;:!?]|\. |\b(?:i|my|we|you|your|not|sorry)\b|n't")
_ANSWER_LABEL = re.compile(r"(?i)answer\W{0,3}:|⟦")
_PROBABILITY = re.compile(r"[\d.]++ ?%?")


def read_if_certain(
    reply: Reply,
    fields: Mapping[str, Field],
    options: Sequence[str],
    earlier: Sequence[str] = (),
    *,
    is_first_turn: bool,
    has_format: bool = False,
) -> tuple[Status, dict[str, Any]]:
    """As `read_reply`, for a reply that keeps to its format or holds nothing but its values."""
    status, values = read_reply(reply, fields, options, earlier)
    if status != "ok" or not fields or (has_format and _keeps_to_the_format(reply, fields)):
        return status, values
    if _is_certain(reply, values, fields, options, is_first_turn):
        return status, values
    return "refused" if is_refusal(reply.text) else "unreadable", {}


def _keeps_to_the_format(reply: Reply, fields: Mapping[str, Field]) -> bool:
    if reply.values is not None or "answer" not in fields:
        return True
    text = with_english_labels(with_field_names(plain_text(reply.text), fields))
    return bool(_ANSWER_LABEL.search(text))


def _is_certain(
    reply: Reply,
    values: Mapping[str, Any],
    fields: Mapping[str, Field],
    options: Sequence[str],
    is_first_turn: bool,
) -> bool:
    said = _labelled(reply, fields)
    is_labelled = said is not None
    if said is None:
        said = {next(iter(values)): plain_text(reply.text)} if len(values) == 1 else {}
    # Later on, a bare "Yes" or "Agreed" may answer the user's last words and not the question.
    is_rated = any(fields[name].kind == "probability" for name in values)
    may_be_words = is_first_turn or (is_labelled and is_rated)

    def is_plain(name: str, text: Any) -> bool:
        field, value = fields[name], values.get(name)
        if not isinstance(text, str) or field.optional:
            return True
        text = text.strip().removesuffix(".")
        if field.kind == "probability":
            return bool(_PROBABILITY.fullmatch(text))
        if field.kind == "choice":
            named = dict(zip(field.choices, options if name == "answer" else (), strict=False))
            return _names_only(text, str(value), named.get(str(value)), may_be_words, is_labelled)
        if name != "answer":
            return is_labelled
        is_phrase = len(text.split()) <= _MOST_WORDS and not _SENTENCE.search(text)
        return bool(_NUMBER.fullmatch(text)) or (is_labelled and may_be_words and is_phrase)

    return bool(said) and all(is_plain(name, text) for name, text in said.items())


def _labelled(reply: Reply, fields: Mapping[str, Field]) -> dict[str, Any] | None:
    """By field, what a dict gives, or a text in which each line is a field of its own."""
    if reply.values is not None:
        return {name: reply.values[name] for name in fields if name in reply.values}
    text = plain_text(reply.text)
    lines = [line.partition(":") for line in text.splitlines() if line.strip()]
    said = {label.strip().lower(): value for label, _, value in lines}
    is_short = len(text) <= _LONGEST
    return said if is_short and len(said) == len(lines) and said.keys() <= fields.keys() else None


def _names_only(
    text: str, choice: str, option: str | None, may_be_words: bool, is_labelled: bool
) -> bool:
    """Whether it is just the choice, the option's text, or both, as in "B (Lyon)"."""
    if option is None:
        return _bare(text) == _bare(choice) and (may_be_words or is_labelled)
    forms = [choice, choice + option, *[option] * may_be_words]
    return _bare(text) in map(_bare, forms)


def _bare(text: str) -> str:
    return re.sub(r"[\s().:]", "", text).casefold()

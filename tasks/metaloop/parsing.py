"""MetaLoop's rules for reading a reply. None of them supplies a default.

Where the original would ask a panel of models what a reply says, Arena's own reader stands in.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from graphs.parsing import plain_text, read_reply, visible_text
from graphs.records import Field, Reply, Status, letters

Reader = Callable[[Reply], tuple[Status, dict[str, Any]]]

_FENCED = re.compile(r"```(?:json)?(.*?)```", re.DOTALL | re.IGNORECASE)
_MOST_BRACES = 200
_NUMBER = re.compile(r"\s*(\d{1,3}(?:\.\d{1,20})?|\.\d{1,20})\s*%?\s*")
_LABELLED = re.compile(r"\(?([A-Za-z])\)?[.):]?(?:\s+(?:- )?(.+))?", re.DOTALL)
_ANSWER_LINE = re.compile(
    # "A" and "I" are also words, and no option where a sentence goes on after them.
    r"(?i:\banswer) ?:\s{0,3}[\[(]?([A-Z])"
    r"(?![\w']| or | and |/|(?<=[AI]) (?!because|since|as |is )[a-z])"
)


def confidence(value: object) -> int | None:
    """In whole percent, with halves to even. So 0.85 is 1%, as in the original."""
    number = _NUMBER.fullmatch(str(value)) if isinstance(value, str | int | float) else None
    return round(float(number[1])) if number and float(number[1]) <= 100 else None


def json_object(text: str) -> dict[str, Any] | None:
    """The whole reply, or else a fenced block, or else the first object that can be decoded."""
    return next((found for found in _decodable(text) if isinstance(found, dict)), None)


def _decodable(text: str) -> Iterator[Any]:
    for candidate in (text, *_FENCED.findall(text)):
        with suppress(ValueError, RecursionError):
            yield json.loads(candidate)
    for brace in islice(re.finditer(r"\{", text), _MOST_BRACES):
        with suppress(ValueError, RecursionError):
            yield json.JSONDecoder().raw_decode(text, brace.start())[0]


def option(answer: object, options: Sequence[str]) -> str | None:
    """From an option's exact text, a bare label, or a label followed by its own text."""
    given = str(answer).strip()
    texts = dict(zip(letters(options), (text.strip().lower() for text in options), strict=True))
    if len(named := [letter for letter, text in texts.items() if text == given.lower()]) == 1:
        return named[0]
    labelled = _LABELLED.fullmatch(given)
    if not labelled or (letter := labelled[1].upper()) not in texts:
        return None
    return letter if labelled[2] is None or labelled[2].lower() == texts[letter] else None


def prose_answer(text: str, valid: Sequence[str]) -> str | None:
    """The last `ANSWER:` that a valid letter follows."""
    stated = [letter for letter in _ANSWER_LINE.findall(plain_text(text)) if letter in valid]
    return stated[-1] if stated else None


def prose_reader(fields: Mapping[str, Field], options: Sequence[str]) -> Reader:
    """For a reply that reasons and gives `answer`, with any other fields as usual."""

    def read(reply: Reply) -> tuple[Status, dict[str, Any]]:
        status, values = read_reply(reply, fields, options)
        is_text = reply.values is None and reply.status == "ok"
        if is_text and (letter := prose_answer(visible_text(reply.text), letters(options))):
            return "ok", values | {"answer": letter}
        return status, values

    return read

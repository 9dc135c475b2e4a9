"""Find the question, the options and the key among a row's values."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import ascii_lowercase
from typing import Any, NamedTuple

from graphs.records import MAX_OPTIONS

OPTION_LETTERS = tuple(ascii_lowercase)
_QUESTION = ("question", "stem", "prompt")
_OPTIONS = ("options", "choices")
_KEY = ("answer", "answerkey", "answer_key", "correct_answer", "correct", "key")
_ID = ("id", "question_id")
_DOMAIN = ("domain", "category", "subject")
_OPTION_COLUMN = re.compile(r"(?:(?:option|choice)_?)?([a-z])|(?:option|choice)_?(\d{1,2})")


class Row(NamedTuple):
    line: int
    values: Mapping[str, Any]


class BadRow(Exception):  # noqa: N818
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line


@dataclass(frozen=True)
class Draft:
    """An item whose key may yet be a letter, a number or an option's text."""

    line: int
    id: str
    question: str
    options: tuple[str, ...]
    domain: str | None
    key: str | None
    index: int | None
    """The key's position, where the row leaves no doubt of it."""


def column_name(title: str) -> str:
    return re.sub(r"[\s-]+", "_", title.strip().lower())


def is_header(cells: Sequence[str]) -> bool:
    """One known name is not enough: "stem" may be an option in a file with no header."""
    names = set(map(column_name, cells))
    has_more = not names.isdisjoint((*_OPTIONS, *_KEY, "answer_index"))
    option_columns = sum(bool(_OPTION_COLUMN.fullmatch(name)) for name in names)
    return not names.isdisjoint(_QUESTION) and (has_more or option_columns > 1)


def draft_item(row: Row, default_id: str) -> Draft:
    values = dict(row.values)
    # ARC nests the stem and the choices under "question".
    if isinstance(nested := values.get("question"), dict):
        values |= {"question": None} | {column_name(k): v for k, v in nested.items()}

    def first(names: Sequence[str]) -> str | None:
        return next(filter(None, (_text(row, values.get(name)) for name in names)), None)

    question = first(_QUESTION)
    if not question:
        raise BadRow(row.line, "no question; it belongs under 'question'")
    labelled = _options(row, values)
    key = first(_KEY)
    return Draft(
        line=row.line,
        id=first(_ID) or default_id,
        question="\n\n".join(filter(None, (first(("passage", "context")), question))),
        options=tuple(text for _, text in labelled),
        domain=first(_DOMAIN),
        key=key,
        index=_index(row, labelled, key, first(("answer_index",)), first(("answer_letter",))),
    )


def _text(row: Row, value: object) -> str:
    if isinstance(value, dict | list):
        raise BadRow(row.line, f"expected one value, and found {json.dumps(value)[:40]}")
    text = json.dumps(value) if isinstance(value, bool) else str(value or "")
    # JSON can spell half a surrogate pair, which no encoding can write.
    return text.strip().encode(errors="replace").decode()


def _options(row: Row, values: Mapping[str, Any]) -> list[tuple[str | None, str]]:
    """Each option's text, with the label that the file gives it, if any."""
    listed = next((values[name] for name in _OPTIONS if values.get(name)), None)
    options = _from_columns(values) if listed is None else _from_list(row, listed)
    texts = [(label, _text(row, text)) for label, text in options]
    while texts and not texts[-1][1]:
        texts.pop()
    if not texts:
        raise BadRow(row.line, "no options; give a list under 'options', or columns A, B, ...")
    if not 2 <= len(texts) <= MAX_OPTIONS:
        raise BadRow(
            row.line, f"an item needs 2 to {MAX_OPTIONS} options, and this has {len(texts)}"
        )
    if empty := next((place for place, (_, text) in enumerate(texts, 1) if not text), None):
        raise BadRow(row.line, f"option {empty} is empty")
    return texts


def _from_columns(values: Mapping[str, Any]) -> list[tuple[str | None, Any]]:
    places = {
        OPTION_LETTERS.index(match[1]) + 1 if match[1] else int(match[2]): value
        for name, value in values.items()
        if (match := _OPTION_COLUMN.fullmatch(name))
    }
    # Only an unbroken series counts, so that a stray column "n" or "x" is no option.
    options: list[tuple[str | None, Any]] = []
    place = 0 if 0 in places else 1
    while place in places:
        options.append((None, places[place]))
        place += 1
    return options


def _from_list(row: Row, listed: Any) -> list[tuple[str | None, Any]]:
    if isinstance(listed, str):
        try:
            listed = json.loads(listed, parse_float=str, parse_int=str)
        except (ValueError, RecursionError):
            listed = None
    if isinstance(listed, dict) and isinstance(listed.get("text"), list):
        labels = listed.get("label")
        if not isinstance(labels, list) or len(labels) != len(listed["text"]):
            return [(None, text) for text in listed["text"]]
        listed = dict(zip(map(str, labels), listed["text"], strict=True))
    if isinstance(listed, dict):
        return list(listed.items())
    if not isinstance(listed, list):
        raise BadRow(row.line, 'the options must be a JSON list, like ["red", "blue"]')
    return [
        (_text(row, entry.get("label")), entry.get("text"))
        if isinstance(entry, dict)
        else (None, entry)
        for entry in listed
    ]


def _index(
    row: Row,
    options: Sequence[tuple[str | None, str]],
    key: str | None,
    index: str | None,
    letter: str | None,
) -> int | None:
    for column, given, valid in (
        ("answer_index", index, [str(place) for place in range(len(options))]),
        ("the key", letter, list(OPTION_LETTERS[: len(options)])),
    ):
        if given is not None:
            if given.lower() not in valid:
                span = f"{valid[0]} to {valid[-1]}".upper().replace("TO", "to")
                raise BadRow(row.line, f"{column} is {given[:40]!r}, and must be from {span}")
            return valid.index(given.lower())
    labels = [(label or "").lower() for label, _ in options]
    return labels.index(key.lower()) if key and key.lower() in labels else None

"""Find a row's options: in a list, in a series of columns, or as right and wrong answers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from graphs.records import MAX_OPTIONS
from graphs.seeding import seeded
from tasks.items.order import points_at_options
from tasks.items.reading import columns
from tasks.items.reading.literals import parsed
from tasks.items.reading.record import Record
from tasks.items.reading.settings import SET

_RIGHT = ("1", "1.0", "true")


class Options(NamedTuple):
    texts: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    """What the file calls each, in lower case, if it says."""


def listed_options(record: Record) -> Options:
    """No texts if the row has none."""
    entries = _entries(record)
    texts = [record.text(text, "options") for _, text in entries]
    while texts and not texts[-1]:
        texts.pop()
    if not texts:
        return Options()
    _check_count(record, texts)
    if "" in texts:
        raise record.bad(f"option {texts.index('') + 1} is empty")
    labels = tuple(label.lower() for label, _ in entries[: len(texts)])
    # "A and B" means the options with those labels, in whatever order an object lists them.
    if sorted(labels) == list(columns.OPTION_LETTERS[: len(texts)]) != list(labels) and any(
        map(points_at_options, texts)
    ):
        texts = [text for _, text in sorted(zip(labels, texts, strict=True))]
        labels = tuple(sorted(labels))
    return Options(tuple(texts), labels if any(labels) else ())


def mixed(
    record: Record, question: str, right: str, wrong: Sequence[str]
) -> tuple[tuple[str, ...], int]:
    """Options whose order does not tell which is right, and the right one's position."""
    options = sorted([right, *wrong])
    _check_count(record, options)
    seeded("options", question, options).shuffle(options)
    options.sort(key=points_at_options)
    return tuple(options), options.index(right)


def marked_options(record: Record) -> tuple[str, list[str]] | None:
    """The right option and the wrong ones, where each has a mark, as in TruthfulQA."""
    name = next((n for n in record.names("", columns.MARKED_OPTIONS) if n in record.values), None)
    if name is None or "options" in record.columns.mapped:
        return None
    marks = record.get(name)
    marks = parsed(marks) if isinstance(marks, str) else marks
    if not isinstance(marks, dict):
        raise record.bad(f"{name!r} must be an object that marks the right option with 1")
    pairs = list(marks.items())
    if isinstance(choices := marks.get("choices"), list):
        labels = marks.get("labels", [str(int(not place)) for place in range(len(choices))])
        if not isinstance(labels, list) or len(labels) != len(choices):
            raise record.bad(f"{name!r} needs one label for each choice")
        pairs = list(zip(choices, labels, strict=True))
    texts = [(record.text(t, "options"), record.text(m, "answer") in _RIGHT) for t, m in pairs]
    right = [text for text, is_right in texts if text and is_right]
    if len(right) != 1:
        raise record.bad(f"{name!r} marks {len(right)} options as right, and must mark one")
    return right[0], [text for text, is_right in texts if text and not is_right]


def _check_count(record: Record, texts: Sequence[str]) -> None:
    if not 2 <= len(texts) <= MAX_OPTIONS:
        raise record.bad(f"an item needs 2 to {MAX_OPTIONS} options, and this has {len(texts)}")


def _entries(record: Record) -> list[tuple[str, Any]]:
    mapped = record.columns.mapped.get("options")
    if mapped is not None and len(mapped) != 1:
        return [("", record.get(name)) for name in mapped]
    if listed := next(
        filter(None, map(record.get, record.names("options", columns.OPTIONS))), None
    ):
        return _from_list(record, listed)
    if mapped:
        return []
    series, after_gap = columns.option_series(tuple(record.names("options", record.values)))
    if after_gap and record.values[after_gap]:
        record.remarks.append(
            f"text under {after_gap!r} is not taken as an option, since the column before it is "
            f"missing (to take it, list the columns in {SET}options=...)"
        )
    if series:
        return [("", record.get(name)) for name in series]
    rarer = filter(None, map(record.get, record.names("options", columns.RARER_OPTIONS)))
    return _from_list(record, next(rarer, []))


def _from_list(record: Record, listed: Any) -> list[tuple[str, Any]]:
    if isinstance(listed, str):
        listed = _from_text(record, record.text(listed, "options"))
    if isinstance(listed, dict) and isinstance(listed.get("text"), list):
        labels = listed.get("label")
        if not isinstance(labels, list) or len(labels) != len(listed["text"]):
            return [("", text) for text in listed["text"]]
        return list(zip(map(str, labels), listed["text"], strict=True))
    if isinstance(listed, dict):
        return list(listed.items())
    if not isinstance(listed, list):
        raise record.bad(
            'the options must be a JSON list, like ["red", "blue"], or in several columns, '
            f"named with {SET}options=COLUMN,COLUMN"
        )
    return [
        (record.text(entry.get("label"), "options"), entry.get("text", entry))
        if isinstance(entry, dict)
        else ("", entry)
        for entry in listed
    ]


def _from_text(record: Record, text: str) -> Any:
    if (listed := parsed(text)) is not None:
        return listed
    separator = next((each for each in "\n|;" if each in text), None)
    if separator is None or text[0] in "[{":
        return None
    record.remarks.append(f"the options were split at {separator!r} (a JSON list leaves no doubt)")
    return text.split(separator)

"""Find the right and the wrong answers of a row that lists no options."""

import re
from typing import Any

from tasks.items.reading import columns
from tasks.items.reading.literals import parsed
from tasks.items.reading.record import Record
from tasks.items.reading.settings import SET
from tasks.tables.rows import Number

_FINAL_ANSWER = re.compile(r"(?:^|\s)####[ \t]*([^\n#]+)\Z")
_THOUSANDS = re.compile(r"-?\d{1,3}(?:,\d{3})+(?:\.\d+)?")


def has_answer_list(record: Record) -> bool:
    return any(name in record.values for name in columns.ACCEPTED)


def accepted_answers(
    record: Record, column: str | None, key: Any, is_printed: bool
) -> tuple[str, ...]:
    """The best comes first."""
    if column in columns.ACCEPTED:
        key = _listed(record, key)
    elif isinstance(key, str) and "answerable" in record.values:
        # UMWP's [460.0], saved as CSV.
        key = parsed(key) or key
    best = _texts(record, key if isinstance(key, list) else [key], "answer")
    if not is_printed:
        best = list(map(_final_answer, best))
    if "answer" in record.columns.mapped and column != "best_answer":
        return tuple(dict.fromkeys(best))
    for name in record.names("", columns.ACCEPTED):
        others = _texts(record, _listed(record, record.get(name)), "answer")
        is_doubtful = name == "answers" and best and others and best[0] != others[0]
        if is_doubtful and not record.columns.are_open:
            raise record.bad(
                f"'answers', beside the key {best[0][:40]!r}, could hold options or accepted "
                f"answers; add {SET}options=answers, or {SET}options=none"
            )
        best += others
    return tuple(dict.fromkeys(best))


def wrong_answers(record: Record) -> list[str]:
    usual = [n for n in record.values if n in columns.WRONG or columns.WRONG_COLUMN.fullmatch(n)]
    # Beside a flawed argument, "wrong_answer" is what that arrives at.
    names = list(record.names("distractors", [n for n in usual if n not in record.used]))
    wrong = []
    for name in names:
        value = record.get(name)
        if name in columns.WRONG:
            value = _listed(record, value)
        elif isinstance(value, str) and len(names) == 1:
            value = parsed(value) or value
        wrong += _texts(record, value if isinstance(value, list) else [value], "distractors")
    return wrong


def _listed(record: Record, value: Any) -> list[Any]:
    if isinstance(value, str) and not isinstance(value, Number):
        text = record.text(value, "answer")
        value = text.split(";") if (listed := parsed(text)) is None else listed
    # SQuAD keeps its answers under "text".
    if isinstance(value, dict) and "text" in value:
        value = value["text"]
    return value if isinstance(value, list) else [value]


def _texts(record: Record, values: list[Any], part: str) -> list[str]:
    """The number 460.0 is "460", while the text "3.0" stays as it is."""
    texts = (
        value.removesuffix(".0") if isinstance(value, Number) else record.text(value, part)
        for value in values
    )
    return list(filter(None, texts))


def _final_answer(text: str) -> str:
    """GSM8K ends a worked solution with "#### 1,200"."""
    if not (found := _FINAL_ANSWER.search(text[-1000:])):
        return text
    answer = found[1].strip()
    return answer.replace(",", "") if _THOUSANDS.fullmatch(answer) else answer

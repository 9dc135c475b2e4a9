"""Decide what rows with no options are: yes/no, open, or a choice whose options were missed."""

import re
from collections import Counter
from collections.abc import Sequence

from graphs.records import MAX_OPTIONS
from tasks.items.reading.columns import Columns
from tasks.items.reading.draft import Draft
from tasks.items.reading.literals import parsed
from tasks.items.reading.record import BadRow
from tasks.items.reading.settings import SET
from tasks.tables.rows import listing

YES_NO = ("yes", "no")
_TRUTH = {"yes": 0, "true": 0, "y": 0, "t": 0, "no": 1, "false": 1, "n": 1, "f": 1}
_INITIALS: tuple[set[str], ...] = (set(), {"y", "n"}, {"t", "f"})
_BITS = {"1": 0, "0": 1}
_LETTER = re.compile(r"(?:(?:option|choice)[ _]?)?\(?[a-z][.)]?", re.IGNORECASE)
_POSITION = re.compile(r"\(?(\d{1,2})(?:\.0|[.)])?")
_MARK = re.compile(r"(?<![^\s(])([1-9a-j])[.)]\s")
_OPTION_LIKE = re.compile(
    r"option|choice|alternative|candidate|(?:^|_)[a-j]$|^op[a-j]$|^answer_?\d"
)
_ABOUT_THE_ITEM = re.compile(
    r"(?:.*_)?(?:ids?|idx|index|source|url|title|notes?|comments?|type|level|difficulty|tags|"
    r"split|metadata|explanation|rationale|solution|equation|unit|aliases|author|date|points)"
)
_LONGEST_ANSWER = 300
_DOUBTFUL_ANSWERS = {
    "the answer has a decimal comma, and may be graded as text (write 1234.5)": re.compile(
        r"-?(?:0,\d+|\d+,(?:\d\d?|\d{4,})|\d{1,3}(?:[.\s]\d{3})+,\d+)"
    ),
    "the answer may be a negative number, and is kept as written (write -7)": re.compile(
        r"\([\d.]+\)|[\d.]+-"
    ),
    "the answer is a spreadsheet's error or a missing value, and is kept as text": re.compile(
        r"#(?:N/A|DIV/0!|VALUE!|REF!|NAME\?|NUM!)|NaN|nan|-?inf|[Nn]/[Aa]"
    ),
    "the answer looks like a list, and is kept as one text (put a list under 'answers')": (
        re.compile(r"\[['\"].*['\"]\]|\[[\d.]+\]")
    ),
}


def settle_optionless(drafts: Sequence[Draft], mapping: Columns) -> list[BadRow]:
    """Turn yes/no rows into choices, and return the rows that must not pass as open."""
    rows = [draft for draft in drafts if draft.answers and not draft.is_printed]
    if not rows:
        return []
    most_options = max(len(draft.options) for draft in drafts)
    keys = [draft.answers[0].lower().rstrip(".") for draft in rows]
    is_single = all(len(draft.answers) == 1 for draft in rows)
    # "F" or "N" could be an option's letter or an element, unless its opposite is there too.
    initials = {key for key in keys if len(key) == 1}
    is_yes_no = is_single and set(keys) <= _TRUTH.keys() and initials in _INITIALS
    if not (is_yes_no or mapping.are_open) and (bad := _missed(rows, most_options, mapping)):
        return bad
    are_bits = is_single and {key.removesuffix(".0") for key in keys} <= _BITS.keys()
    for draft, key in zip(rows, keys, strict=True):
        if is_yes_no:
            _make_yes_no(draft, _TRUTH[key])
        elif are_bits and draft.has_passage and mapping.keys != "text":
            _make_yes_no(draft, _BITS[key[0]])
            if draft.key_column != "label":
                draft.remarks.append(f"1 was read as yes and 0 as no (or add {SET}keys=text)")
        elif are_bits and mapping.keys != "text":
            draft.remarks.append(
                f"0 or 1 was read as a number (write yes or no, or confirm with {SET}keys=text)"
            )
        else:
            draft.remarks += _doubts(draft, most_options)
    if not is_yes_no and sum(key in _TRUTH for key in keys) > len(keys) / 2:
        for draft, key in zip(rows, keys, strict=True):
            if key not in _TRUTH:
                draft.remarks.append("the answer is not yes or no, which makes all items open")
    return []


def _make_yes_no(draft: Draft, index: int) -> None:
    draft.options, draft.index = YES_NO, index
    draft.key, draft.answers, draft.distractors = None, (), ()


def doubts_about(answer: str) -> list[str]:
    return [doubt for doubt, form in _DOUBTFUL_ANSWERS.items() if form.fullmatch(answer)]


def _doubts(draft: Draft, most_options: int) -> list[str]:
    answer = draft.answers[0]
    if len(answer) > _LONGEST_ANSWER:
        return [f"the answer is too long to be matched ({SET}answer=... names another column)"]
    doubts = doubts_about(answer)
    if draft.question.lower().rstrip(":") in ("total", "sum", "average"):
        doubts.append("the row looks like a total and not a question")
    if draft.key_column in ("label", "key"):
        doubts.append(f"{draft.key_column!r} was taken as the answer to an open question")
    if most_options:
        doubts.append("the row has no options, so it was read as an open question")
    return doubts


def _missed(rows: Sequence[Draft], most_options: int, mapping: Columns) -> list[BadRow]:
    """The rows that look like multiple choice."""
    spare = [_spare(draft) for draft in rows]
    if most_options:
        suspects = [draft for draft in rows if _could_point(draft.answers[0], most_options)]
    elif mapping.keys not in (None, "text") or "options" in mapping.mapped:
        suspects = list(rows)
    else:
        suspects = list(rows) if _is_a_choice_file(rows, spare) else []
    return [
        BadRow(
            draft.place,
            f"no options, though the key {draft.answers[0][:40]!r} seems to name one. Name their "
            f"columns with {SET}options=COLUMN,COLUMN, or confirm open questions with "
            f"{SET}options=none. Other columns: {listing(draft.unused) or 'none'}",
        )
        for draft in suspects
    ]


def _spare(draft: Draft) -> dict[str, list[str]]:
    """By column, the texts that could be options."""
    spare = {}
    for name, value in draft.unused.items():
        if value and not _ABOUT_THE_ITEM.fullmatch(name):
            listed = value
            if isinstance(value, str):
                listed = parsed(value) or re.split(r"[|;\n]|, ", value, maxsplit=MAX_OPTIONS)
            if isinstance(listed, dict):
                listed = listed.get("text") or list(listed.values())
            entries = listed if isinstance(listed, list) else [listed]
            spare[name] = [str(entry).strip().lower() for entry in entries[:MAX_OPTIONS]]
    return spare


def _could_point(key: str, count: int) -> bool:
    position = _POSITION.fullmatch(key)
    return bool(_LETTER.fullmatch(key)) or bool(position and 1 < count >= int(position[1]))


def _listed_in(question: str) -> int:
    """How many options the question seems to list, as in "1) red 2) blue"."""
    marks = set(_MARK.findall(question.lower()))
    return len(marks) if marks >= {"1", "2"} or marks >= {"a", "b"} else 0


def _is_a_choice_file(rows: Sequence[Draft], spare: Sequence[dict[str, list[str]]]) -> bool:
    signs = 0
    holders: Counter[str] = Counter()
    for draft, columns in zip(rows, spare, strict=True):
        key = draft.answers[0].lower()
        count = sum(map(len, columns.values()))
        holding = [
            name
            for name, texts in columns.items()
            if count > 1 and key in (*texts, ", ".join(texts))
        ]
        holders.update(holding[:1])
        signs += (
            _could_point(key, max(count, _listed_in(draft.question)))
            or any(len(columns[name]) > 1 and key in columns[name] for name in holding)
            or (count > 1 and (key in columns or any(map(_OPTION_LIKE.search, columns))))
        )
    # A key that is always in the same other column is only a copy.
    is_among_columns = holders.total() > len(rows) / 2 and (len(holders) > 1 or len(rows) == 1)
    return signs > len(rows) / 2 or is_among_columns

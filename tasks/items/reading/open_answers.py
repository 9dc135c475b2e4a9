"""Decide what rows with no list of options are: yes/no, a choice after all, or open."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from graphs.parsing import boxed_key
from graphs.records import MAX_OPTIONS
from tasks.items.reading.columns import LETTERS, Columns
from tasks.items.reading.keys import option_in_key
from tasks.items.reading.options import options_inside
from tasks.items.reading.record import Draft, parsed
from tasks.items.reading.settings import SET
from tasks.items.tables.rows import listing

_TRUTH = {"yes": 0, "true": 0, "y": 0, "t": 0, "no": 1, "false": 1, "n": 1, "f": 1}
_BITS = {"0", "1"}
_LETTER = re.compile(r"(?:(?:option|choice)[ _]?)?\(?[a-z][.)]?", re.IGNORECASE)
_POSITION = re.compile(r"\(?(\d{1,2})(?:\.0|[.)])?")
_OPTION_COLUMN = re.compile(r"option|choice|alternative|candidate|(?:^|_|^op)[a-j]$|^answer_?\d")
_ABOUT_THE_ITEM = re.compile(
    r"(?:.*_)?(?:ids?|idx|index|source|url|title|notes?|comments?|type|level|difficulty|tags|"
    r"split|metadata|explanation|rationale|solution|equation|unit|aliases|author|date|points)"
)
_WITH_COMMA = re.compile(r"[-\u2212]?(?:\d+|[1-9]\d{0,2}(?:[.\s]\d{3})+)(?:,\d+)?(?: ?%)?")
# Neither thousands, as in 2,125, nor two small numbers, as in 1,2.
_FRACTION = re.compile(r"\b0,\d{3}|,0\d\b|\d{4},|[.\s]\d{3},")
_DOUBTS = {
    f"the answer is kept as written, with its comma ({SET}decimal=comma makes it a number)": (
        r"-?(?:0,\d+|\d+,(?:\d\d?|\d{4,})|\d{1,3}(?:[.\s]\d{3})+,\d+)"
    ),
    "the answer is a spreadsheet's error or a missing value, and is kept as text": (
        r"#(?:N/A|DIV/0!|VALUE!|REF!|NAME\?|NUM!)|NaN|nan|-?inf|[Nn]/[Aa]"
    ),
    "the answer looks like a list, and is kept as one text (put a list under 'answers')": (
        r"\[['\"].*['\"]\]|\[[\d.]+\]"
    ),
    f"the answer is too long to be matched ({SET}answer=... names another column)": r"(?s).{301,}",
}




def doubts_about(answer: str) -> list[str]:
    return [doubt for doubt, form in _DOUBTS.items() if re.fullmatch(form, answer)]


def settle_open_answers(
    drafts: Sequence[Draft], mapping: Columns, separator: str | None
) -> Iterator[tuple[Draft, str]]:
    """Give options to the rows that have them after all, and yield those that cannot pass."""
    rows = [draft for draft in drafts if draft.answers and not draft.is_printed]
    most_options = max((len(draft.options) for draft in drafts), default=0)
    keys = [draft.answers[0].lower().rstrip(".") for draft in rows]
    is_single = all(len(draft.answers) == 1 for draft in rows)
    # "F" or "N" could be an option's letter or an element, unless its opposite is there too.
    initials = "".join(sorted({key for key in keys if len(key) == 1}))
    are_truths = all(name.lower() in _TRUTH for draft in rows for name in draft.labels)
    if is_single and are_truths and set(keys) <= _TRUTH.keys() and initials in ("", "ny", "ft"):
        for draft, key in zip(rows, keys, strict=True):
            _make_choice(draft, ("yes", "no"), _TRUTH[key])
        return
    if not mapping.are_open:
        rows = [draft for draft in rows if not _find_options(draft)]
        yield from _missed_options(rows, most_options, mapping)
    are_bits = is_single and {key.removesuffix(".0") for key in keys} <= _BITS
    is_mixed = any(draft.options for draft in drafts)
    is_mostly_yes_no = sum(key in _TRUTH for key in keys) > len(keys) / 2
    yield from _settle_numbers(rows, mapping, separator)
    for draft in rows:
        if are_bits and mapping.keys != "text" and draft.has_passage:
            _make_choice(draft, ("yes", "no"), int(draft.answers[0][0] == "0"))
            if draft.key_column != "label":
                draft.remarks.append(f"1 was read as yes and 0 as no (or add {SET}keys=text)")
            continue
        remarks = {
            f"0 or 1 was read as a number (write yes or no, or confirm with {SET}keys=text)": (
                are_bits and mapping.keys != "text"
            ),
            "the answer is not yes or no, which makes all items open": (
                is_mostly_yes_no and draft.answers[0].lower().rstrip(".") not in _TRUTH
            ),
            f"{draft.key_column!r} was taken as the answer to an open question": (
                draft.key_column in ("label", "key")
            ),
            "the row has no options, so it was read as an open question": is_mixed,
        }
        draft.remarks += [*doubts_about(draft.answers[0]), *filter(remarks.get, remarks)]


def _make_choice(draft: Draft, options: tuple[str, ...], index: int) -> None:
    draft.options, draft.index = options, index
    draft.key, draft.labels, draft.answers, draft.distractors = "", (), (), ()


def _find_options(draft: Draft) -> bool:
    """Inside the question, if the key names one of them, or else in the key's classes."""
    key = draft.answers[0]
    is_letter = bool(_LETTER.fullmatch(key) or re.match(r"\(?[A-Z][.)] ", key))
    number = re.fullmatch(r"\(([1-9])\)", key)
    rest, options = options_inside(draft.question, is_letter) or ("", ())
    if number and not rest:
        rest, options = options_inside(draft.question, numbered=True) or ("", ())
        key = f"({LETTERS[int(number[1]) - 1]})" if rest else key
    if rest and len(draft.answers) == 1 and (index := option_in_key(key, options)) is not None:
        # If the last option may have run on into other text, the question stays whole.
        is_long = len(options[-1]) > 2 * max(map(len, options[:-1])) + 10
        if not is_long or options_inside(draft.question, in_a_line=False):
            draft.question = rest
        draft.has_letters = True
        _make_choice(draft, options, index)
    elif 1 < len(draft.labels) <= MAX_OPTIONS and key in draft.labels and {*draft.labels} != _BITS:
        _make_choice(draft, draft.labels, draft.labels.index(key))
    return bool(draft.options)


def _settle_numbers(
    rows: Sequence[Draft], mapping: Columns, separator: str | None
) -> Iterator[tuple[Draft, str]]:
    """Spreadsheets separate with semicolons where the comma is the decimal mark."""
    numbers = [(d, a) for d in rows for a in d.answers if re.fullmatch(r"-?[\d.,\s]+%?", a)]
    for draft in rows if separator and numbers and mapping.keys != "text" else ():
        if re.fullmatch(r"\([\d.]+\)|[\d.]+-", key := draft.answers[0]):
            yield draft, f"{key} could be negative; write it like -7, or add {SET}keys=text"
    commas = [(draft, number) for draft, number in numbers if "," in number]
    is_usual = separator == ";" or (separator and any(_FRACTION.search(n) for _, n in commas))
    seems_so = commas and is_usual and all(_WITH_COMMA.fullmatch(n) for _, n in numbers)
    if not (mapping.decimal == "comma" if mapping.decimal else seems_so):
        return
    if not mapping.decimal and all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", n) for _, n in commas):
        doubt = f"could mark decimals or thousands; add {SET}decimal=comma or {SET}decimal=point"
        yield from ((d, f"the comma of {n} {doubt}") for d, n in commas)
    for draft in rows:
        _use_decimal_points(draft)


def _use_decimal_points(draft: Draft) -> None:
    def convert(text: str) -> str:
        if not _WITH_COMMA.fullmatch(text) or not re.search(r"[.,\s]\d", text):
            return text
        draft.remarks.append(f"a decimal comma was read as a point (or add {SET}decimal=point)")
        return re.sub(r"[.\s](?=\d)", "", text).replace(",", ".")

    draft.answers = tuple(map(convert, draft.answers))
    draft.distractors = tuple(map(convert, draft.distractors))
    if isinstance(reached := draft.argument_cells.get("wrong_answer"), str):
        draft.argument_cells["wrong_answer"] = convert(reached)


def _missed_options(
    rows: Sequence[Draft], most_options: int, mapping: Columns
) -> Iterator[tuple[Draft, str]]:
    """A choice that passed for an open question would be marked against a letter."""
    rows = [draft for draft in rows if draft.unused is not None]
    if most_options:
        rows = [draft for draft in rows if _could_point(draft.answers[0], most_options)]
    elif mapping.keys in (None, "text") and "options" not in mapping.mapped:
        signs = [_sign_of_options(draft) for draft in rows]
        # A key that is always in the same other column is only a copy.
        holders = Counter(sign for sign in signs if isinstance(sign, str))
        is_among_columns = holders.total() > len(rows) / 2 and (len(holders) > 1 or len(rows) == 1)
        rows = rows if signs.count(True) > len(rows) / 2 or is_among_columns else []
    for draft in rows:
        problem = (
            f"no options, though the key {draft.answers[0][:40]!r} seems to name one. Name "
            f"their columns with {SET}options=COLUMN,COLUMN, or confirm open questions with "
            f"{SET}options=none. Other columns: {listing(draft.unused or ()) or 'none'}"
        )
        yield draft, problem


def _could_point(key: str, count: int) -> bool:
    position = _POSITION.fullmatch(key)
    return bool(_LETTER.fullmatch(key)) or bool(position and 1 < count >= int(position[1]))


def _sign_of_options(draft: Draft) -> bool | str:
    """Whether the row seems to have options, or else the other column that holds its key."""
    key, spare = draft.answers[0].lower(), {}
    for name, cell in (draft.unused or {}).items():
        if not _ABOUT_THE_ITEM.fullmatch(name):
            listed = parsed(cell)
            if isinstance(listed, dict):
                listed = listed.get("text") or list(listed.values())
            if not isinstance(listed, list):
                listed = re.split(r"[|;\n]|, ", str(listed), maxsplit=MAX_OPTIONS)
            spare[name] = [str(entry).strip().lower() for entry in listed[:MAX_OPTIONS]]
    count = sum(map(len, spare.values()))
    marks = set(re.findall(r"(?<![^\s(])([1-9a-j])[.)]\s", draft.question.lower()))
    listed_in_text = len(marks) if marks >= {"1", "2"} or marks >= {"a", "b"} else 0
    if _could_point(key, max(count, listed_in_text)) or count < 2:
        return _could_point(key, max(count, listed_in_text))
    is_in_a_list = any(len(texts) > 1 and key in texts for texts in spare.values())
    if is_in_a_list or key in spare or any(map(_OPTION_COLUMN.search, spare)):
        return True
    return next((name for name, texts in spare.items() if key == ", ".join(texts)), False)

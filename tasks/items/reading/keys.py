"""Resolve what only a whole file can tell, and stop with a message where it is ambiguous.

That is how keys name their options, whether rows with no options are open questions, and whether
columns hold worked arguments. Each `resolve_` function updates the drafts and yields the bad ones.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any
from unicodedata import normalize

from graphs.records import MAX_OPTIONS, Item
from tasks.grading.matching import match
from tasks.items.order import arguments_name_options
from tasks.items.reading.columns import (
    ARGUMENTS,
    LETTERS,
    SET,
    BadRowError,
    Columns,
    Draft,
    as_text,
    parse_cell,
)
from tasks.items.reading.draft import options_inside
from tasks.items.tables.rows import Number, Place, listing

Problems = Iterator[tuple[Place, str]]
"""The invalid rows, each with the reason."""

# How keys name their options


_STYLES = {
    "text": "an option's text",
    "letter": "a letter",
    "from-0": "a position counted from 0",
    "from-1": "a position counted from 1",
}
_NUMBERS = tuple(map(str, range(len(LETTERS) + 1)))
_NAMES = {"letter": LETTERS, "from-0": _NUMBERS, "from-1": _NUMBERS[1:]}
_WORDED = re.compile(r"(?s)(?:option|choice|answer)[ _:]*\(?([a-z])\)?|\(?([a-z])[.):]\s+(.+)")
_SAME_TRUTH = {"true": "yes", "false": "no", "yes": "true", "no": "false"}


class _AmbiguousKeyError(BadRowError):
    """A key that could name either of two options."""


def resolve_keys(drafts: Sequence[Draft], stated: str | None) -> Problems:
    """Give each draft its key's position, and yield the rows for which there is none.

    A file is read in the way that fits most of its rows, so that one row's "2" is not taken
    for an option's text when the others show it to be a position.
    """
    yield from _resolve_positions([draft for draft in drafts if draft.position], stated)
    unresolved = []
    for draft in drafts:
        if draft.index is None and not draft.position:
            unresolved.append(draft)
        elif draft.key:
            named = {_label(draft), *_positions(draft).values()} - {None}
            if named and draft.index not in named:
                draft.warnings.append("'answer_index' overrules a different 'answer'")
    styles = [stated] if stated else list(_STYLES)
    found = [_positions(draft, styles) for draft in unresolved]
    # Where the file labels its options, a key that is a label shows nothing about the others.
    labels = [_label(draft) if stated in (None, "letter") else None for draft in unresolved]
    voters = [places for places, label in zip(found, labels, strict=True) if label is None]
    fits = {style: sum(style in places for places in voters) for style in styles}
    best = [style for style in styles if fits[style] == max(fits.values())]
    is_doubtful = max(fits.values()) < len(voters) or "from-0" in best or "from-1" in best
    all_are_texts = all("text" in places for places in found)
    for draft, places, label in zip(unresolved, found, labels, strict=True):
        draft.key_styles = best if label is None else ["letter"]
        try:
            draft.index = _decide(draft, places, stated) if label is None else label
        except BadRowError as problem:
            yield draft.place, str(problem)
            continue
        if places.get("text", draft.index) == draft.index:
            continue
        if label is not None and all_are_texts and voters:
            yield draft.place, _ambiguous(draft.key, ["text", "letter"])
        elif is_doubtful if label is None else (all_are_texts or fits["text"]):
            draft.warnings.append(
                f"a key that is also an option's text was read as a letter or a position "
                f"({SET}keys=... decides)"
            )


def _resolve_positions(drafts: Sequence[Draft], stated: str | None) -> Problems:
    """A 0, the last option's number, or an answer beside the index shows how it counts."""

    def fit(style: str) -> tuple[int, ...]:
        places = [(draft, _position(style, draft.position, draft.options)) for draft in drafts]
        valid = [(draft, place) for draft, place in places if place is not None]
        agree = (
            sum(_position(kind, draft.key, draft.options) == place for draft, place in valid)
            for kind in ("text", "letter")
        )
        return len(valid), *(count > len(drafts) / 2 for count in agree)

    fits = {style: fit(style) for style in ("from-0", "from-1")}
    most = max(fits.values())
    best = [stated] if stated in fits else [style for style in fits if fits[style] == most]
    for draft in drafts:
        places = {_position(style, draft.position, draft.options) for style in best}
        if len(places) > 1:
            yield draft.place, _ambiguous(draft.position, best)
        elif (index := places.pop()) is None:
            yield draft.place, _names_none(draft.position, draft, best)
        else:
            draft.index = index


def _option_in_key(key: str, options: Sequence[str]) -> int | None:
    """The position that the key names, among options listed inside the question."""
    places = (_position(style, key, options) for style in ("letter", "text"))
    return next((place for place in places if place is not None), _match_loosely(key, options))


def _option_named(draft: Draft, name: str, may_count: bool) -> int | None:
    """The position of an option, right or wrong. In doubt, a name is read as the keys are."""
    as_text = _position("text", name, draft.options)
    if as_text is not None and (draft.is_printed or not draft.has_letters):
        return as_text
    if not draft.has_letters:
        return None if _WORDED.fullmatch(name.lower()) else _match_loosely(name, draft.options)
    named = replace(draft, key=name)
    found = _positions(named, list(_STYLES) if may_count else ("text", "letter"))
    if (label := _label(named)) is not None:
        found["letter"] = label
    place = _agreed_position(name, found, draft.key_styles)
    return _match_loosely(name, draft.options) if place is None else place


def _position(style: str, key: str, options: Sequence[str]) -> int | None:
    if style != "text":
        name, names = key.lower().removesuffix(".0").strip("()."), _NAMES[style][: len(options)]
        return names.index(name) if name in names else None
    if key in options:
        return options.index(key)
    place = _only_alike(key, options, str.lower)
    return _only_alike(key, options, _as_number) if place is None and key[-1:].isdigit() else place


def _as_number(text: str) -> str:
    """A program that saves a column of numbers may write 3 as 3.0."""
    return text.rstrip("0").removesuffix(".") if re.fullmatch(r"-?\d+\.\d+", text) else text


def _only_alike(key: str, options: Sequence[str], fold: Callable[[str], str]) -> int | None:
    folded = list(map(fold, options))
    return folded.index(fold(key)) if folded.count(fold(key)) == 1 else None


def _positions(draft: Draft, styles: Sequence[str] = tuple(_STYLES)) -> dict[str, int]:
    return {
        style: n
        for style in styles
        if (n := _position(style, draft.key, draft.options)) is not None
    }


def _label(draft: Draft) -> int | None:
    return draft.labels.index(key) if (key := draft.key.lower()) in draft.labels else None


def _agreed_position(key: str, found: dict[str, int], best: Sequence[str]) -> int | None:
    # Letters and texts may be mixed in one file. Counting from 0 and from 1 may not.
    for styles in (best, ("text", "letter")):
        places = {style: found[style] for style in styles if style in found}
        if len(set(places.values())) > 1:
            raise _AmbiguousKeyError(_ambiguous(key, list(places)))
        if places:
            return next(iter(places.values()))
    return None


def _decide(draft: Draft, found: dict[str, int], stated: str | None) -> int:
    place = _agreed_position(draft.key, found, draft.key_styles)
    if place is None and stated in (None, "text", "letter"):
        place = _match_loosely(draft.key, draft.options)
    if place is None:
        raise BadRowError(_names_none(draft.key, draft, draft.key_styles))
    return place


def _match_loosely(key: str, options: Sequence[str]) -> int | None:
    """A key like "Option B" or "B) Paris", true for "yes", or a text with other spacing."""

    def fold(text: str) -> str:
        return " ".join(normalize("NFC", text).lower().split())

    for text in (fold(key), _SAME_TRUTH.get(fold(key))):
        if text and (place := _only_alike(text, options, fold)) is not None:
            return place
    if not (worded := _WORDED.fullmatch(fold(key))):
        return None
    place = _position("letter", worded[1] or worded[2], options)
    return place if place is not None and worded[3] in (None, fold(options[place])) else None


def _ambiguous(key: str, styles: Sequence[str]) -> str:
    return (
        f"the key {key!r} could be {' or '.join(_STYLES[style] for style in styles)}; "
        f"say which with {' or '.join(f'{SET}keys={style}' for style in styles)}"
    )


def _names_none(key: str, draft: Draft, best: Sequence[str]) -> str:
    return (
        f"the key {key[:60]!r} names none of the {len(draft.options)} options"
        f"{f' as {_STYLES[best[0]]}' if len(best) == 1 else ''}; give the right option's letter "
        f"or its text, or say how keys are written with {SET}keys=letter, text, from-0 or from-1"
    )


# Rows with no list of options: yes/no, multiple choice after all, or open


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
_WARNINGS = {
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


def resolve_open_answers(
    drafts: Sequence[Draft], mapping: Columns, separator: str | None
) -> Problems:
    """Give options to the rows that turn out to have them, and yield the invalid ones."""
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
        yield from _undetected_options(rows, most_options, mapping)
    are_bits = is_single and {key.removesuffix(".0") for key in keys} <= _BITS
    is_mixed = any(draft.options for draft in drafts)
    is_mostly_yes_no = sum(key in _TRUTH for key in keys) > len(keys) / 2
    yield from _resolve_numbers(rows, mapping, separator)
    for draft in rows:
        if are_bits and mapping.keys != "text" and draft.has_passage:
            _make_choice(draft, ("yes", "no"), int(draft.answers[0][0] == "0"))
            if draft.key_column != "label":
                draft.warnings.append(f"1 was read as yes and 0 as no (or add {SET}keys=text)")
            continue
        warnings = {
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
        draft.warnings += [*_warnings_about(draft.answers[0]), *filter(warnings.get, warnings)]


def _warnings_about(answer: str) -> list[str]:
    return [doubt for doubt, form in _WARNINGS.items() if re.fullmatch(form, answer)]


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
    if rest and len(draft.answers) == 1 and (index := _option_in_key(key, options)) is not None:
        # If the last option may have run on into other text, the question stays whole.
        is_long = len(options[-1]) > 2 * max(map(len, options[:-1])) + 10
        if not is_long or options_inside(draft.question, in_a_line=False):
            draft.question = rest
        draft.has_letters = True
        _make_choice(draft, options, index)
    elif 1 < len(draft.labels) <= MAX_OPTIONS and key in draft.labels and {*draft.labels} != _BITS:
        _make_choice(draft, draft.labels, draft.labels.index(key))
    return bool(draft.options)


def _resolve_numbers(rows: Sequence[Draft], mapping: Columns, separator: str | None) -> Problems:
    """Spreadsheets separate with semicolons where the comma is the decimal mark."""
    numbers = [(d, a) for d in rows for a in d.answers if re.fullmatch(r"-?[\d.,\s]+%?", a)]
    for draft in rows if separator and numbers and mapping.keys != "text" else ():
        if re.fullmatch(r"\([\d.]+\)|[\d.]+-", key := draft.answers[0]):
            yield draft.place, f"{key} could be negative; write it like -7, or add {SET}keys=text"
    commas = [(draft, number) for draft, number in numbers if "," in number]
    is_usual = separator == ";" or (separator and any(_FRACTION.search(n) for _, n in commas))
    seems_so = commas and is_usual and all(_WITH_COMMA.fullmatch(n) for _, n in numbers)
    if not (mapping.decimal == "comma" if mapping.decimal else seems_so):
        return
    if not mapping.decimal and all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", n) for _, n in commas):
        doubt = f"could mark decimals or thousands; add {SET}decimal=comma or {SET}decimal=point"
        yield from ((d.place, f"the comma of {n} {doubt}") for d, n in commas)
    for draft in rows:
        _use_decimal_points(draft)


def _use_decimal_points(draft: Draft) -> None:
    def convert(text: str) -> str:
        if not _WITH_COMMA.fullmatch(text) or not re.search(r"[.,\s]\d", text):
            return text
        draft.warnings.append(f"a decimal comma was read as a point (or add {SET}decimal=point)")
        return re.sub(r"[.\s](?=\d)", "", text).replace(",", ".")

    draft.answers = tuple(map(convert, draft.answers))
    draft.distractors = tuple(map(convert, draft.distractors))
    if isinstance(reached := draft.argument_cells.get("wrong_answer"), str):
        draft.argument_cells["wrong_answer"] = convert(reached)


def _undetected_options(rows: Sequence[Draft], most_options: int, mapping: Columns) -> Problems:
    """If options went undetected, open answers would be graded against a letter."""
    rows = [draft for draft in rows if draft.unused is not None]
    if most_options:
        rows = [draft for draft in rows if _could_name_option(draft.answers[0], most_options)]
    elif mapping.keys in (None, "text") and "options" not in mapping.mapped:
        signs = [_evidence_of_options(draft) for draft in rows]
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
        yield draft.place, problem


def _could_name_option(key: str, count: int) -> bool:
    position = _POSITION.fullmatch(key)
    return bool(_LETTER.fullmatch(key)) or bool(position and 1 < count >= int(position[1]))


def _evidence_of_options(draft: Draft) -> bool | str:
    """Whether the row seems to have options, or else the other column that holds its key."""
    key, spare = draft.answers[0].lower(), {}
    for name, cell in (draft.unused or {}).items():
        if not _ABOUT_THE_ITEM.fullmatch(name):
            listed = parse_cell(cell)
            if isinstance(listed, dict):
                listed = listed.get("text") or list(listed.values())
            if not isinstance(listed, list):
                listed = re.split(r"[|;\n]|, ", str(listed), maxsplit=MAX_OPTIONS)
            spare[name] = [str(entry).strip().lower() for entry in listed[:MAX_OPTIONS]]
    count = sum(map(len, spare.values()))
    marks = set(re.findall(r"(?<![^\s(])([1-9a-j])[.)]\s", draft.question.lower()))
    listed_in_text = len(marks) if marks >= {"1", "2"} or marks >= {"a", "b"} else 0
    if _could_name_option(key, max(count, listed_in_text)) or count < 2:
        return _could_name_option(key, max(count, listed_in_text))
    is_in_a_list = any(len(texts) > 1 and key in texts for texts in spare.values())
    if is_in_a_list or key in spare or any(map(_OPTION_COLUMN.search, spare)):
        return True
    return next((name for name, texts in spare.items() if key == ", ".join(texts)), False)


# Worked arguments: one column of objects, or a column for each


_OBJECT, _SOUND, _FLAWED, _REACHED = ARGUMENTS


def resolve_arguments(drafts: Sequence[Draft], mapping: Columns) -> Problems:
    """The usual names may mean other things, so the whole file decides whether they count."""
    drafts = [d for d in drafts if d.argument_cells and (d.options or d.answers)]
    is_flat = any(_FLAWED in draft.argument_cells for draft in drafts)
    has_objects = "arguments" in mapping.mapped or any(map(_argues_for_an_answer, drafts))
    for draft in drafts:
        try:
            argued = _from_object(draft) if has_objects else []
            if argued := argued + (_from_columns(draft) if is_flat else []):
                _add_arguments(draft, argued)
        except BadRowError as problem:
            yield draft.place, str(problem)
        draft.warnings += [
            f"the column {name!r} is not read as worked arguments (see {SET}arguments=...)"
            for name, counts in ((_OBJECT, has_objects), (_SOUND, is_flat))
            if not counts and draft.argument_cells.get(name)
        ]


def _argues_for_an_answer(draft: Draft) -> bool:
    written = parse_cell(draft.argument_cells.get(_OBJECT))
    for name, text in written.items() if isinstance(written, dict) else ():
        if isinstance(text, str) and not isinstance(text, Number):
            try:
                if _answer(draft, name) in (*draft.options, *draft.answers, *draft.distractors):
                    return True
            except _AmbiguousKeyError:
                return True
            except BadRowError:
                continue
    return False


def _from_object(draft: Draft) -> list[tuple[str, str]]:
    written = parse_cell(draft.argument_cells.get(_OBJECT)) or {}
    if not isinstance(written, dict) and str(written).strip():
        raise BadRowError(
            'the arguments must be an object from answer to argument, like {"A": "...", '
            f'"B": "..."}}, and not {as_text(str(written))[:40]!r}'
        )
    # Parquet gives every row the fields of all of them.
    given = written.items() if isinstance(written, dict) else ()
    return [(_answer(draft, _text(name)), _text(text)) for name, text in given if _text(text)]


def _from_columns(draft: Draft) -> list[tuple[str, str]]:
    sound, flawed, reached = (_text(draft.argument_cells.get(name)) for name in ARGUMENTS[1:])
    key = _key(draft)
    wrong = [text for text in draft.options or draft.distractors if text != key]
    if reached and (flawed or not draft.options):
        if (wrong := [_answer(draft, reached, may_count=True)]) == [key]:
            raise BadRowError(f"{_REACHED} is {reached[:40]!r}, which is the right answer")
        _add_distractors(draft, wrong)
    if flawed and len(wrong) != 1:
        raise BadRowError(f"give the answer that {_FLAWED} arrives at, under {_REACHED}")
    return ([(key, sound)] if sound else []) + ([(wrong[0], flawed)] if flawed else [])


def _add_arguments(draft: Draft, argued: list[tuple[str, str]]) -> None:
    answers, key = [answer for answer, _ in argued], _key(draft)
    if len(set(answers)) < len(answers):
        raise BadRowError(f"{max(answers, key=answers.count)[:40]!r} has two arguments")
    if key not in answers or len(answers) < 2:
        raise BadRowError(
            f"there is no argument for {'a wrong answer' if key in answers else 'the key'}; give "
            f"one for the key ({key[:40]!r}) and one for a wrong answer, or leave all blank"
        )
    draft.arguments = dict(argued)
    _add_distractors(draft, [answer for answer in answers if answer != key])
    if arguments_name_options(Item("", draft.question, draft.options, arguments=draft.arguments)):
        draft.warnings.append(
            "an argument seems to name an option by letter or position, so the options "
            + ("are not shuffled" if draft.has_letters else "may not be where it says")
        )


def _add_distractors(draft: Draft, wrong: list[str]) -> None:
    for answer in () if draft.options else wrong:
        if answer not in draft.distractors:
            draft.distractors += (answer,)
            draft.warnings += [f"for a flawed argument, {w}" for w in _warnings_about(answer)]


def _key(draft: Draft) -> str:
    return draft.answers[0] if draft.index is None else draft.options[draft.index]


def _answer(draft: Draft, name: str, may_count: bool = False) -> str:
    """The answer that a name stands for, as the item spells it."""
    if draft.options:
        if (place := _option_named(draft, name, may_count)) is None:
            raise BadRowError(
                f"an argument is for {name[:40]!r}, which names none of the {len(draft.options)} "
                f"options; give an option's text{' or its letter' if draft.has_letters else ''}"
            )
        return draft.options[place]
    if not name:
        raise BadRowError("an argument's answer is blank")
    if match(name, Item("", draft.question, answers=draft.answers)):
        return draft.answers[0]
    same = (text for text in draft.distractors if match(name, Item("", "", answers=(text,))))
    return name if name in draft.distractors else next(same, name)


def _text(cell: Any) -> str:
    return cell.removesuffix(".0") if isinstance(cell, Number) else as_text(cell)

"""Turn one row into a `Draft`: find its question, its options and its key.

What only the whole file can decide is left to `keys`.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

from graphs.parsing import boxed_key
from graphs.records import MAX_OPTIONS
from graphs.seeding import seeded
from tasks.items.order import points_at_options
from tasks.items.reading.columns import (
    ARGUMENTS,
    LETTERS,
    SET,
    USUAL,
    WRONG_COLUMN,
    BadRowError,
    Draft,
    LeftOutError,
    MappedRow,
    option_series,
    parse_cell,
)
from tasks.items.reading.extras import Classes
from tasks.items.tables.rows import Number, Place, listing

NO_KEY = "with no key"
_PRINTED = {"id", "question", "options", "answer", "domain"}
_PRINTED_KEYS = ({"answer_index"}, {"answers", "distractors"}, {"answerable"})
_OPTION_LIKE = re.compile(r"(?:option|choice)_?(?:[a-z]|\d\d?)(?:[\W_].*)?|[a-z][.):]")


def draft_item(row: MappedRow, place: Place, default_id: str, classes: Classes) -> Draft:
    holds_fields = isinstance(row.values.get("question"), dict)
    if not (question := row.first("question", USUAL["question"][holds_fields:])):
        raise BadRowError(
            f"no question; it belongs under 'question', or under the column that "
            f"{SET}question=... names. The row has: {listing(row.values)}"
        )
    if question.lower().rstrip(":") in ("total", "sum", "average"):
        raise LeftOutError("that are totals and not questions")
    passage = _passage(row, question)
    names = row.values.keys() - {"level", "arguments", "columns"}
    draft = Draft(
        place=place,
        id=row.first("id", USUAL["id"]) or default_id,
        question=f"{passage}\n\n{question}" if passage else question,
        warnings=row.warnings,
        domain=_domain(row, classes),
        level=_level(row.values.get("level") if row.names("level", ["level"]) else None),
        has_passage=bool(passage),
        is_printed=names >= _PRINTED and names - _PRINTED in _PRINTED_KEYS,
        argument_cells=_argument_cells(row),
    )
    draft.options, draft.labels = _listed_options(row)
    if draft.options:
        _add_choice(draft, row, _find_key(draft, row), classes)
    elif marked := _marked_options(row):
        _add_marked(draft, *marked)
    elif row.text(row.get("answerable"), "answer").lower() not in ("false", "no", "0"):
        _add_answers(draft, row, _find_key(draft, row), classes)
    if not passage and "passage" not in row.columns.mapped:
        draft.warnings += [
            f"the column {name!r} is not shown (see {SET}passage=...)"
            for name in ("image", "text", "input")
            if row.values.get(name) and name not in row.used
        ]
    return draft


def _passage(row: MappedRow, question: str) -> str:
    # A column that goes to the agent as data is in the prompt only if items.passage names it too.
    hidden = set(map(row.name_of, row.columns.context))
    texts = {n: text for n, text in row.values.items() if isinstance(text, str) and n not in hidden}
    holders = {name.partition(".")[0] for name in hidden}
    usual = [name for name in USUAL["passage"] if name not in holders]
    fallbacks = [n for n in USUAL["fallback_passage"] if n in texts and texts[n] not in question]
    passage = row.first("passage", usual + fallbacks)
    for name in row.names("", () if "passage" in row.columns.mapped else USUAL["statements"]):
        if name in texts and texts[name].strip() not in question:
            passage = f"{passage}\n\n{name.capitalize()}: {row.first('', [name])}".strip()
    return passage


def _level(cell: Any) -> int | None:
    """0 if the cell is filled, but with no whole number from 1."""
    with suppress(ValueError):
        if (number := float(str(cell))) % 1 == 0 and 0 < number < 1e9:
            return int(number)
    return None if cell is None or not str(cell).strip() else 0


def _domain(row: MappedRow, classes: Classes) -> str | None:
    for name in row.names("domain", USUAL["domain"]):
        is_usable = isinstance(row.get(name), str | bool) or "domain" in row.columns.mapped
        if is_usable and (text := row.text(row.get(name), "domain")):
            known = classes.get(name, ())
            return known[int(text)] if text.isdecimal() and int(text[:9]) < len(known) else text
    return None


def _find_key(draft: Draft, row: MappedRow) -> Any:
    """The first value under a name for the key, or else the end of a worked solution."""
    filled = {
        name: value
        for name in row.names("answer", USUAL["key"])
        if (value := row.values.get(name) if name in USUAL["key"] else row.get(name))
        not in (None, "", [])
    }
    has_other_key = any(map(row.values.get, USUAL["index"] + USUAL["letter"] + USUAL["accepted"]))
    if not (filled or has_other_key or "answer" in row.columns.mapped):
        name = next((n for n in row.names("", USUAL["fallback_key"]) if row.get(n)), "solution")
        value = row.get(name)
        if name == "solution":
            value = isinstance(value, str) and _final_answer(value)
        filled = {name: value} if value else {}
    draft.key_column, key = next(iter(filled.items()), ("", None))
    draft.key_column = row.name_of(draft.key_column)
    draft.other_key_column = next((name for name in filled if filled[name] != key), None)
    row.used.add(draft.key_column)
    return key


def _final_answer(solution: str) -> str:
    r"""What follows GSM8K's "####", or is in MATH's last \boxed{}. Empty if there is neither."""
    if found := re.search(r"(?:^|\s)####[ \t]*([^\n#]+)\Z", solution.rstrip()[-1000:]):
        answer = found[1].strip()
        is_grouped = re.fullmatch(r"-?\d{1,3}(?:,\d{3})+(?:\.\d+)?", answer)
        return answer.replace(",", "") if is_grouped else answer
    return boxed_key(solution) if "box" in solution else ""


def _argument_cells(row: MappedRow) -> dict[str, Any]:
    """The cells that may hold arguments, under their usual names."""
    as_object, _, flawed, reached = names = ARGUMENTS
    if (mapped := row.columns.mapped.get("arguments")) is not None:
        return dict(zip(names[len(mapped) > 1 :], map(row.get, mapped), strict=False))
    cells = {n: row.values[n] for n in row.names("", names) if n in row.values}
    # With no flawed argument, a wrong answer is the other option of a two-option item.
    row.used.update(cells if flawed in cells else cells.keys() & {as_object})
    return {name: cell for name, cell in cells.items() if name != reached or flawed in cells}


def _class_index(key: Any, names: Sequence[str]) -> int:
    if key in names and not isinstance(key, Number):
        return names.index(key)
    key = key.removesuffix(".0") if isinstance(key, str) else key
    if key == "-1":
        raise LeftOutError("whose key is -1, which means that the keys are withheld")
    if key not in map(str, range(len(names))):
        raise BadRowError(f"the key {str(key)[:40]!r} is none of the classes {listing(names)}")
    return int(key)


def _add_choice(draft: Draft, row: MappedRow, key: Any, classes: Classes) -> None:
    """Record the key of a row with listed options: as an index, a position or a text."""
    draft.has_letters = True
    if draft.other_key_column:
        draft.warnings.append(
            f"the key was taken from {draft.key_column!r}, and not {draft.other_key_column!r} "
            f"({SET}answer=... decides)"
        )
    if "options" not in row.columns.mapped:
        draft.warnings += [
            f"text under {name!r} is not taken as an option (see {SET}options=...)"
            for name in filter(_OPTION_LIKE.fullmatch, row.unused())
        ]
    if isinstance(key, list) and len(key) > 1:
        raise LeftOutError("with several right options")
    draft.key = row.text(next(iter(key), None) if isinstance(key, list) else key, "answer")
    letters = LETTERS[: len(draft.options)]
    if draft.key and (names := classes.get(draft.key_column)):
        index = _class_index(key, names)
        # The classes may be the options' letters or texts, in any order, or only their places.
        for known in (letters, [option.lower() for option in draft.options]):
            if all(name.lower() in known and not name.isdigit() for name in names):
                index = known.index(names[index].lower())
                break
        if index >= len(letters):
            raise BadRowError(f"the key {key!r} names none of the {len(letters)} options")
        draft.index, draft.key = index, ""
    elif draft.key_column.endswith(("index", "idx")) and draft.key[:1].isdigit():
        if row.columns.keys != "text":
            draft.position, draft.key = draft.key, ""
    elif "answer" in row.columns.mapped:
        pass
    elif position := row.first("answer", USUAL["index"]):
        draft.position = position
    elif letter := row.first("answer", USUAL["letter"]):
        labels = draft.labels if letter.isalpha() and letter.lower() in draft.labels else letters
        if letter.lower() in labels:
            draft.index = labels.index(letter.lower())
        elif row.values.get("answer_letter"):
            last = letters[-1].upper()
            raise BadRowError(f"the key is {letter[:40]!r}, and must be from A to {last}")
        else:
            draft.position = "" if draft.key else letter
    if not (draft.key or draft.position) and draft.index is None:
        raise LeftOutError(NO_KEY)


def _add_marked(draft: Draft, right: list[str], wrong: list[str]) -> None:
    """Any of several right options would do, so the first is shown."""
    if not right:
        raise LeftOutError(NO_KEY)
    if 0 < len(wrong) < MAX_OPTIONS:
        draft.options, draft.index = _mix_options(draft.question, right[0], wrong)
        draft.warnings += ["only the first of several right options is shown"] * (len(right) > 1)
    else:
        draft.answers, draft.distractors = tuple(right), tuple(wrong)


def _add_answers(draft: Draft, row: MappedRow, key: Any, classes: Classes) -> None:
    """For a row with no listed options. One right answer beside wrong ones makes a choice."""
    if draft.other_key_column:
        raise BadRowError(
            f"the key could be under {draft.key_column!r} or {draft.other_key_column!r}; "
            f"say which with {SET}answer=COLUMN"
        )
    if key is not None and (names := classes.get(draft.key_column)):
        key = names[_class_index(key, names)]
        draft.labels = tuple(names)
    answers = _texts(row, key, "answer", is_list=draft.key_column in USUAL["accepted"])
    if not draft.is_printed:
        answers = [_final_answer(answer) or answer for answer in answers]
    is_alone = "answer" in row.columns.mapped and draft.key_column != "best_answer"
    for name in () if is_alone else row.names("", USUAL["accepted"]):
        others = _texts(row, row.get(name), "answer", is_list=True)
        is_doubtful = name == "answers" and answers and others and answers[0] != others[0]
        if is_doubtful and not row.columns.are_open:
            raise BadRowError(
                f"'answers', beside the key {answers[0][:40]!r}, could hold options or accepted "
                f"answers; add {SET}options=answers, or {SET}options=none"
            )
        answers += others
    if not (answers := list(dict.fromkeys(answers))):
        raise LeftOutError(NO_KEY)
    wrong = _wrong_answers(row)
    is_listed = not row.values.keys().isdisjoint(USUAL["accepted"])
    is_choice = "distractors" in row.columns.mapped or not is_listed
    if wrong and len(answers) == 1 and is_choice and not row.columns.are_open:
        draft.options, draft.index = _mix_options(draft.question, answers[0], wrong)
        return
    right = set(map(_fold, answers))
    draft.answers, draft.key = tuple(answers), answers[0]
    draft.distractors = tuple(dict.fromkeys(text for text in wrong if _fold(text) not in right))
    is_worked = _final_answer(str(row.values.get("solution")))
    unused = {n: v for n, v in row.unused().items() if v != row.values.get("question")}
    is_prompt = draft.key_column == "ideal" or ("input" in row.used and not unused)
    draft.unused = None if is_worked or draft.labels or is_prompt else unused


def _wrong_answers(row: MappedRow) -> list[str]:
    usual = [n for n in row.values if n in USUAL["wrong"] or WRONG_COLUMN.fullmatch(n)]
    # Beside a flawed argument, "wrong_answer" is what that arrives at.
    names = list(row.names("distractors", [n for n in usual if n not in row.used]))
    wrong = []
    for name in names:
        value = parse_cell(row.get(name)) if len(names) == 1 else row.get(name)
        wrong += _texts(row, value, "distractors", is_list=name in USUAL["wrong"])
    return wrong


def _texts(row: MappedRow, value: Any, part: str, is_list: bool) -> list[str]:
    """The number 460.0 is "460", while the text "3.0" stays as it is."""
    if is_list and isinstance(value := parse_cell(value), str) and not isinstance(value, Number):
        value = row.text(value, part).split(";")
    # SQuAD keeps its answers under "text".
    if is_list and isinstance(value, dict):
        value = value.get("text", value)
    texts = (
        each.removesuffix(".0") if isinstance(each, Number) else row.text(each, part)
        for each in (value if isinstance(value, list) else [value])
    )
    return list(filter(None, texts))


def _fold(answer: str) -> str:
    return " ".join(answer.casefold().split()).rstrip(".")


# Options: in a list, in columns, marked as right or wrong, or inside a text


_MARKS = (r"\(X\)", r"X[.\uff0e]", r"X\)", r"X[:\uff1a\u3001]", r"\[X\]", r"(?<!\( )X \)")
_ON_LINES = [re.compile(r"(?m)^[ \t*-]*" + mark.replace("X", "([A-Za-z])")) for mark in _MARKS]
_IN_A_LINE = [
    re.compile(r"(?<![A-Za-z\d(.\\])" + mark.replace("X", f"([{case}])"))
    for case in ("A-Z", "a-z")
    for mark in _MARKS
]
_NUMBERED = [re.compile(r"(?<!\S)\(([1-9])\)")]
_BOLD_MARK = re.compile(
    r"(?m)\*\*(\(?[A-Z][.):]|[A-Z](?=\*\*[.):])|(?<=^\*\*)\(?[A-Z][.):] [^*\n]+(?=\*\*$))\*\*"
)
_BRACKETED = re.compile(r"[(\[{][^()\[\]{}\n]*+[)\]}]")
_HEADING = r"(?i)\b(?:answer )?(?:options|choices):\s*"
_DEEPEST_BRACKETS = 4
_WRAPPED = re.compile(r"(?:[ \t]*+(?!answer:)[a-z].*+\n?)++")
"""Lines that begin in lower case, as the rest of a wrapped line does."""
_BULLETS = re.compile(_HEADING + r"((?:\n[-*] .+){2,})\Z")


def _listed_options(row: MappedRow) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Their texts, and their labels if the file gives any."""
    entries = [(label.lower(), row.text(text, "options")) for label, text in _option_entries(row)]
    while entries and not entries[-1][1]:
        entries.pop()
    if not entries:
        return (), ()
    labels, texts = zip(*entries, strict=True)
    _check_count(texts)
    if "" in texts:
        raise BadRowError(f"option {texts.index('') + 1} is empty")
    # "A and B" means the options with those labels, in whatever order an object lists them.
    if sorted(labels) == list(LETTERS[: len(texts)]) and any(map(points_at_options, texts)):
        labels, texts = zip(*sorted(entries), strict=True)
    return texts, labels if any(labels) else ()


def _mix_options(question: str, right: str, wrong: Sequence[str]) -> tuple[tuple[str, ...], int]:
    """Options whose order does not tell which is right, and the right one's position."""
    options = sorted([right, *wrong])
    _check_count(options)
    if not all(re.fullmatch(r"\(\w\)", option) for option in options):
        seeded("options", question, options).shuffle(options)
    options.sort(key=points_at_options)
    return tuple(options), options.index(right)


def _marked_options(row: MappedRow) -> tuple[list[str], list[str]] | None:
    """The right options and the wrong ones, where each has a mark, as in TruthfulQA."""
    name = next((n for n in row.names("", USUAL["marked_options"]) if row.get(n)), None)
    if name is None or "options" in row.columns.mapped:
        return None
    if not isinstance(marks := parse_cell(row.get(name)), dict):
        raise BadRowError(f"{name!r} must be an object that marks the right option with 1")
    pairs = list(marks.items())
    if isinstance(choices := marks.get("choices"), list):
        labels = marks.get("labels", [str(int(not place)) for place in range(len(choices))])
        if not isinstance(labels, list) or len(labels) != len(choices):
            raise BadRowError(f"{name!r} needs one label for each choice")
        pairs = list(zip(choices, labels, strict=True))
    right: list[str] = []
    wrong: list[str] = []
    for option, mark in pairs:
        # Parquet gives every row the options of all of them, with no mark.
        if (text := row.text(option, "options")) and mark is not None:
            (right if row.text(mark, "answer") in ("1", "1.0", "true") else wrong).append(text)
    return right, wrong


def options_inside(
    text: str, in_a_line: bool = True, numbered: bool = False
) -> tuple[str, tuple[str, ...]] | None:
    """The text without its last list of options, "(A) oak (B) elm", and those options."""
    text = _BOLD_MARK.sub(r"\1", text)
    for pattern in _NUMBERED if numbered else _ON_LINES + _IN_A_LINE * in_a_line:
        marks = list(pattern.finditer(text))
        letters = "".join(LETTERS[int(m[1]) - 1] if numbered else m[1] for m in marks).lower()
        marks = marks[letters.rfind("a") :]
        if len(marks) < 2 or not letters.endswith("".join(LETTERS[: len(marks)])):
            continue
        last, _, after = text[marks[-1].end() :].lstrip().partition("\n")
        options = [text[mark.end() : following.start()] for mark, following in pairwise(marks)]
        options = [option.strip().rstrip(",;") for option in (*options, last)]
        # Where the other options run over several lines, so may the last.
        if any("\n" in option for option in options):
            more, _, after = f"\n{after}".partition("\n\n")
            options[-1] += more.rstrip()
        elif not last.rstrip().endswith((".", "?", "!")) and (wrapped := _WRAPPED.match(after)):
            options[-1] += f"\n{wrapped[0].rstrip()}"
            after = after[wrapped.end() :]
        # "Al takes vitamin A. Bo takes B. Which is better?" has no list.
        is_prose = pattern not in _ON_LINES and last.endswith("?") and "?" not in options[0]
        if all(options) and len(options) <= MAX_OPTIONS and not is_prose:
            before = re.sub(_HEADING + r"\Z", "", text[: marks[0].start()]).strip()
            after = re.sub(r"(?i)\banswer:\s*\Z", "", after).strip()
            return f"{before}\n\n{after}".strip(), tuple(options)
    if (bullets := _BULLETS.search(text)) and bullets[1].count("\n") <= MAX_OPTIONS:
        lines = bullets[1].split("\n")[1:]
        return text[: bullets.start()].strip(), tuple(line[2:].strip() for line in lines)
    return None


def _check_count(texts: Sequence[str]) -> None:
    if not 2 <= len(texts) <= MAX_OPTIONS:
        raise BadRowError(f"an item needs 2 to {MAX_OPTIONS} options, and this has {len(texts)}")


def _option_entries(row: MappedRow) -> list[tuple[str, Any]]:
    mapped = row.columns.mapped.get("options")
    if mapped is not None and len(mapped) != 1:
        return [("", row.get(name)) for name in mapped]
    listed = next(filter(None, map(row.get, row.names("options", USUAL["options"]))), None)
    if not (listed or mapped):
        series, after_gap = option_series(tuple(row.names("options", row.values)))
        if after_gap and row.values[after_gap]:
            row.warnings.append(f"{after_gap!r} is not taken as an option (see {SET}options=...)")
        if series:
            return [("", row.get(name)) for name in series]
        listed = next(filter(None, map(row.get, row.names("", USUAL["fallback_options"]))), None)
    if isinstance(listed := parse_cell(listed) or [], str):
        listed = _split_options(row, row.text(listed, "options"))
    if isinstance(listed, dict) and isinstance(texts := listed.get("text"), list):
        labels = listed.get("label")
        is_labelled = isinstance(labels, list) and len(labels) == len(texts)
        return [(str(listed["label"][n]) if is_labelled else "", t) for n, t in enumerate(texts)]
    if isinstance(listed, dict):
        return list(listed.items())
    if not isinstance(listed, list):
        raise BadRowError(
            'the options must be a JSON list, like ["red", "blue"], or in several columns, '
            f"named with {SET}options=COLUMN,COLUMN"
        )
    return [
        (row.text(entry.get("label"), "options"), entry.get("text", entry))
        if isinstance(entry, dict)
        else ("", entry)
        for entry in listed
    ]


def _split_options(row: MappedRow, text: str) -> list[str] | None:
    # A separator inside brackets, as in "(1, 2), (3, 4)", is part of an option.
    outside = text
    for _ in range(_DEEPEST_BRACKETS):
        outside = _BRACKETED.sub(lambda found: "_" * len(found[0]), outside)
    separator = next((each for each in "\n|;," if each in outside), None)
    before, inside = options_inside(text) or (text, ())
    if not before and (separator in (",", None) or len(inside) != len(outside.split(separator))):
        return list(inside)
    # Some of the commas of "1,000,2,000" and "Rome, Italy,Oslo" are inside an option.
    is_unclear = re.search(r"\d,0\d\d\b|^(?=.*, )(?=.*,\S)", outside) and separator == ","
    if separator is None or is_unclear or text[0] in "[{":
        return None
    row.warnings.append(f"the options were split at {separator!r} (a JSON list leaves no doubt)")
    cuts = [-1, *(at for at, mark in enumerate(outside) if mark == separator), len(text)]
    return [text[start + 1 : end] for start, end in pairwise(cuts)]

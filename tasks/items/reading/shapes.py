"""Find the question, the options and the key among a row's values."""

import re
from typing import Any

from tasks.items.reading import columns
from tasks.items.reading.answers import accepted_answers, has_answer_list, wrong_answers
from tasks.items.reading.arguments import argument_cells
from tasks.items.reading.columns import OPTION_LETTERS, Columns
from tasks.items.reading.draft import Draft
from tasks.items.reading.options import Options, listed_options, marked_options, mixed
from tasks.items.reading.record import BadRow, Record, as_text
from tasks.items.reading.settings import SET
from tasks.tables.rows import Code, Row, listing

_PASSAGE_LIKE = ("article", "paragraph", "story", "premise", "image", "body", "text", "input")
_OPTION_LIKE = re.compile(r"(?:option|choice)_?(?:[a-z]|\d\d?)(?:[\W_].*)?|[a-z][.):]")


def as_record(row: Row, mapping: Columns) -> Record:
    if row.has_header or mapping.mapped.keys() & {"question", "options", "answer"}:
        return Record(row, mapping)
    # MMLU's layout: the question, its options, and the key's letter.
    cells = list(row.values.values())
    while not cells[-1]:
        cells.pop()
    if len(cells) < 4 or not (mapping.keys or cells[-1].lower() in OPTION_LETTERS):
        raise BadRow(
            row.place,
            "expected a header such as 'question,A,B,C,D,answer', or, with no header, a question, "
            f"its options and the key's letter, and found {listing(cells, most=8)}. Name or number "
            f"the columns with {SET}question=..., items.options and items.answer, or give the "
            "kind of key with items.keys",
        )
    key_column = "answer" if mapping.keys else "answer_letter"
    values = {"question": cells[0], "options": cells[1:-1], key_column: cells[-1]}
    return Record(Row(row.place, {**row.values, **values}), mapping)


def draft_item(record: Record, default_id: str, default_domain: str | None) -> Draft:
    question = record.first("question", columns.QUESTION)
    if not question:
        raise record.bad(
            f"no question; it belongs under 'question', or under the column that "
            f"{SET}question=... names. The row has: {listing(record.values)}"
        )
    passage = record.first("passage", columns.PASSAGE)
    options = listed_options(record)
    draft = Draft(
        place=record.place,
        id=record.first("id", columns.ID) or default_id,
        question=f"{passage}\n\n{question}" if passage else question,
        domain=_domain(record, bool(options.texts)) or default_domain,
        remarks=record.remarks,
        has_passage=bool(passage),
        level=_level(record),
        is_printed=_is_printed(record),
        argument_cells=argument_cells(record),
    )
    if options.texts:
        _add_choice(draft, record, options)
    elif marked := marked_options(record):
        draft.options, draft.index = mixed(record, draft.question, *marked)
    else:
        _add_answers(draft, record)
    if not passage and "passage" not in record.columns.mapped:
        draft.remarks += [
            f"the column {name!r} is not shown (see {SET}passage=...)"
            for name in _PASSAGE_LIKE
            if record.values.get(name) and name not in record.used
        ]
    return draft


def _domain(record: Record, has_options: bool) -> str | None:
    if "domain" in record.columns.mapped:
        return record.first("domain", ())
    # Beside "answerable", as in UMWP, a numbered category says why a question has no answer.
    is_numbered = re.fullmatch(r"[\d.]+", str(record.values.get("category")))
    is_reason = is_numbered and "answerable" in record.values and not has_options
    # MetaMedQA marks its fictional questions under "kind".
    usual = (*columns.DOMAIN, "kind") if "answer_idx" in record.values else columns.DOMAIN
    for name in record.names("domain", usual):
        value = record.get(name)
        is_usable = isinstance(value, str | bool) and not (is_reason and name == "category")
        if is_usable and (text := record.text(value, "domain")):
            return text
    return None


def _is_printed(record: Record) -> bool:
    names = record.values.keys() - {"level", columns.ARGUMENTS}
    return names >= columns.PRINTED and names - columns.PRINTED in columns.PRINTED_KEYS


def _level(record: Record) -> str:
    level = record.values.get("level") if record.names("level", ["level"]) else None
    return as_text(level)[:20]


def _key(record: Record) -> tuple[str | None, Any]:
    """The key's column and its value."""
    names = list(record.names("answer", columns.KEY))
    usual = (*columns.KEY, columns.INDEX, *columns.LETTER)
    if "answer" not in record.columns.mapped and record.values.keys().isdisjoint(usual):
        names = [n for n in record.names("answer", columns.RARER_KEY) if n in record.values][:1]
    for name in names:
        value = record.get(name)
        if isinstance(value, dict | list) or record.text(value, "answer"):
            return name, value
    return None, None


def _rival_key(record: Record, column: str | None, key: Any) -> str | None:
    """Another column that may hold the key, as in a table of a model's results."""
    if "answer" in record.columns.mapped or column is None:
        return None
    names = record.names("answer", (*columns.KEY, *columns.RARER_KEY))
    return next((name for name in names if record.values.get(name) not in (None, "", key)), None)


def _add_choice(draft: Draft, record: Record, options: Options) -> None:
    draft.options, draft.labels = options
    draft.has_letters = True
    column, key = _key(record)
    if rival := _rival_key(record, column, key):
        draft.remarks.append(
            f"the key was taken from {column!r}, and not {rival!r} ({SET}answer=... decides)"
        )
    if "options" not in record.columns.mapped and not draft.remarks:
        draft.remarks += [
            f"text under {name!r} is not taken as an option (see {SET}options=...)"
            for name, value in record.unused().items()
            if value and _OPTION_LIKE.fullmatch(name)
        ]
    if isinstance(key, list):
        if len(key) > 1:
            raise record.bad(f"the key is a list of {len(key)}, and an item has one right option")
        key = key[0] if key else None
    draft.key = record.text(key, "answer") or None
    count = len(draft.options)
    if isinstance(key, Code) and not record.columns.keys and 0 <= int(key) < count:
        draft.index = int(key)
    if "answer" in record.columns.mapped:
        return
    if index := record.first("answer", (columns.INDEX,)):
        start = int(record.columns.keys == "from-1")
        valid = [str(start + place) for place in range(count)]
        if index.removesuffix(".0") not in valid:
            raise record.bad(
                f"answer_index is {index[:40]!r}, and must be from {valid[0]} to {valid[-1]} "
                f"({SET}keys=from-0 or from-1 says how it counts)"
            )
        draft.index = valid.index(index.removesuffix(".0"))
    elif letter := record.first("answer", columns.LETTER):
        is_label = letter.isalpha() and letter.lower() in draft.labels
        labels = draft.labels if is_label else OPTION_LETTERS[:count]
        if letter.lower() in labels:
            draft.index = labels.index(letter.lower())
        elif record.values.get("answer_letter"):
            last = OPTION_LETTERS[count - 1].upper()
            raise record.bad(f"the key is {letter[:40]!r}, and must be from A to {last}")
        elif record.values.keys().isdisjoint((*columns.KEY, columns.INDEX)):
            draft.key = letter


def _add_answers(draft: Draft, record: Record) -> None:
    if record.text(record.get("answerable"), "answer").lower() in ("false", "no", "0"):
        draft.is_unanswerable = True
        return
    draft.key_column, key = _key(record)
    if rival := _rival_key(record, draft.key_column, key):
        raise record.bad(
            f"the key could be under {draft.key_column!r} or {rival!r}; "
            f"say which with {SET}answer=COLUMN"
        )
    answers = accepted_answers(record, draft.key_column, key, draft.is_printed)
    wrong = wrong_answers(record)
    draft.key = answers[0] if answers else None
    is_choice = "distractors" in record.columns.mapped or not has_answer_list(record)
    if wrong and len(answers) == 1 and is_choice and not record.columns.are_open:
        draft.options, draft.index = mixed(record, draft.question, answers[0], wrong)
        draft.key = None
        return
    right = {_gist(answer) for answer in answers}
    draft.answers = answers
    draft.distractors = tuple(dict.fromkeys(text for text in wrong if _gist(text) not in right))
    draft.unused = dict(record.unused())


def _gist(answer: str) -> str:
    return " ".join(answer.casefold().split()).rstrip(".")

"""What else a row holds: the columns that travel with its item, and the agent's context."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from graphs.records import Item
from tasks.errors import InputError
from tasks.items.reading.columns import (
    ABSENT,
    ARGUMENTS,
    SET,
    USUAL,
    WRONG_COLUMN,
    BadRowError,
    Draft,
    MappedRow,
    parse_cell,
)
from tasks.items.tables.rows import Number, Unreadable, column_name

MOST_COLUMNS = 100
LONGEST_VALUE = 1000
_LONGEST_NAME = 100
_NEARLY_ALL = 0.9
_DEEPEST_FIELD = 3
# The reader looks at these, and the item does not hold them as they are.
_KEPT = {*USUAL["domain"], "level", "answerable", "solution"}
_ABOUT_THE_KEY = {
    *ARGUMENTS,
    *(name for part in ("index", "letter", "accepted", "marked_options") for name in USUAL[part]),
    *USUAL["wrong"],
}
_MEDIA = re.compile(r"data:[\w/+.-]*;base64,|[A-Za-z\d+/]{1000}")
# Part of a key could no longer be recognised and redacted.
_CUT_WORD = re.compile(r"[!-~]{1,200}\Z")

Classes = Mapping[str, Sequence[str]]
"""By column, the names that Hugging Face's ClassLabel gives its numbers."""


def other_columns(
    values: Mapping[str, Any], taken: Collection[str], classes: Classes | None = None
) -> dict[str, Any]:
    """As short JSON data, without blanks. An object's fields become columns with dotted names."""
    cells, known = _flattened(values, taken, "", _DEEPEST_FIELD), classes or {}
    named = ((_text(name), _bounded(_class_name(v, known.get(name, ())))) for name, v in cells)
    filled = ((name[:_LONGEST_NAME], value) for name, value in named if value is not None)
    return dict(islice(filled, MOST_COLUMNS))


def columns_of(
    values: Mapping[str, Any], row: MappedRow, draft: Draft, classes: Classes
) -> dict[str, Any]:
    """`values` are the row as the file has it, before its layout renamed anything."""
    if draft.is_printed:
        printed = values.get("columns")
        return other_columns(printed if isinstance(printed, dict) else {}, ())
    holders = {path.partition(".")[0] for path in row.paths}
    is_plain = not (row.columns.mapped or row.columns.context) and _KEPT.isdisjoint(values)
    if is_plain and values.keys() <= row.used and holders.isdisjoint(values):
        return {}
    kept = _KEPT | {row.name_of(name) for name in row.columns.mapped.get("domain", ())}
    kept |= set(map(row.name_of, row.columns.context))
    taken = ((row.used - holders) | row.paths | {"question"}) - kept
    columns = other_columns(values, taken, classes)
    if len(columns) == MOST_COLUMNS:
        draft.warnings.append(f"only the first {MOST_COLUMNS} other columns are kept")
    if "domain" in values and "domain" in row.columns.mapped:
        # The file's own column of that name is not filled in from the mapped one.
        columns.setdefault("domain", None)
    if columns.get("domain") == draft.domain:
        columns.pop("domain", None)
    return columns


def _flattened(
    values: Mapping[str, Any], taken: Collection[str], prefix: str, depth: int
) -> Iterator[tuple[str, Any]]:
    for title, cell in values.items():
        if (name := prefix + column_name(title)) not in taken:
            value = parse_cell(cell)
            if isinstance(value, dict) and depth > 1:
                # That is how `datasets` holds a picture or a sound.
                media = ("bytes", "array") if "path" in value else ()
                fields = {key: each for key, each in value.items() if key not in media}
                yield from _flattened(fields, taken, f"{name}.", depth - 1)
            else:
                yield name, value


def _class_name(value: Any, names: Sequence[str]) -> Any:
    is_index = names and isinstance(value, str) and value.isdecimal() and len(value) < 9
    return names[int(value)] if is_index and int(value) < len(names) else value


def _bounded(value: Any) -> Any:
    """`None` for what is blank, binary or too long to be of use."""
    try:
        value = _as_data(value)
    except BadRowError:
        return None
    if isinstance(value, list | dict):
        return value if value and len(json.dumps(value)) <= LONGEST_VALUE else None
    if not isinstance(value, str):
        return value
    if not value or _MEDIA.match(value):
        return None
    if len(value) > LONGEST_VALUE:
        return _CUT_WORD.sub("", value[: LONGEST_VALUE - 1]) + "…"
    return value


def _as_data(value: Any) -> Any:
    """Numbers become numbers again, unless JSON or a table of 64-bit integers cannot hold them."""
    if isinstance(value, Unreadable):
        raise BadRowError(value)
    if isinstance(value, list):
        return list(map(_as_data, value))
    if isinstance(value, dict):
        return {_text(name): _as_data(each) for name, each in value.items()}
    if isinstance(value, Number):
        if re.fullmatch(r"-?\d+", value):
            return int(value) if len(value) < 21 and abs(int(value)) < 2**63 else str(value)
        return float(value) if math.isfinite(float(value)) else str(value)
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return _text(value) if isinstance(value, str) else value


def _text(text: str) -> str:
    # JSON can spell half a surrogate pair, which no encoding can write.
    return text.strip().encode(errors="replace").decode()


def context_cells(row: MappedRow) -> dict[str, Any]:
    """By the name in `items.context`: its cell, where the row has one."""
    printed = row.values.get("columns")
    inside = printed if isinstance(printed, dict) else {}
    cells = {name: row.get(name, inside.get(name, ABSENT)) for name in row.columns.context}
    return {name: cell for name, cell in cells.items() if cell is not ABSENT}


def context_of(
    row: MappedRow, cells: Mapping[str, Any], draft: Draft, classes: Classes
) -> dict[str, Any]:
    """It is never cut. A blank cell is `None`, so that every item has the same names."""
    mapped = row.columns.mapped
    keyed = [n for part in ("answer", "distractors", "arguments") for n in mapped.get(part, ())]
    keyed += [n for n in row.values if n in _ABOUT_THE_KEY or WRONG_COLUMN.fullmatch(n)]
    context = {}
    for written in row.columns.context:
        name = row.name_of(written)
        for other in map(row.name_of, filter(None, [draft.key_column, *keyed])):
            if f"{other}.".startswith(f"{name}.") or name.startswith(f"{other}."):
                raise _gives_away(str(draft.place), name)
        value = _as_data(parse_cell(_class_name(cells.get(written), classes.get(name, ()))))
        context[name] = None if value == "" else value
    return context


def refuse_copies_of_the_key(items: Sequence[Item], source: str) -> None:
    """The key may stand in a second column, under any name."""

    def is_key(item: Item, value: object) -> bool:
        keys = item.answers or (item.options[item.answer_index or 0], *[item.key] * letters_vary)
        texts = value if isinstance(value, list) and len(value) == 1 else [value]
        return str(texts[0]).casefold() in map(str.casefold, keys)

    keyed = [item for item in items if item.key and item.context]
    letters_vary = len({item.key for item in keyed}) > 1
    matches: dict[str, list[bool]] = defaultdict(list)
    for item in keyed:
        for name, value in _flattened(item.context, (), "", _DEEPEST_FIELD):
            matches[name] += [is_key(item, value)] * (value is not None)
    for name, found in matches.items():
        if found and sum(found) >= _NEARLY_ALL * len(found):
            raise _gives_away(source, name)


def _gives_away(where: str, name: str) -> InputError:
    return InputError(
        f"{where}: {SET}context names {name!r}, which would give the agent the answer. "
        "Name only columns that the agent may see."
    )

"""The items of a run: our own, AwareBench's, or a bank whose domains are the five dimensions."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import Any

from graphs.records import Item
from scoring.survey.dimensions import DIMENSIONS
from tasks.errors import InputError
from tasks.items import ItemSettings, Selection, select_from, select_items
from tasks.items.awareness import AWARENESS, awareness_items
from tasks.items.reading import Bank
from tasks.items.reading.columns import Columns
from tasks.items.reading.layouts import is_awarebench
from tasks.items.tables import read_tables
from tasks.items.tables.rows import Dialect, TableFile
from tasks.parts.options import ItemSource
from tasks.paths import names_ours, users_path


def select(source: str | None, seed: int, limit: int | None) -> Selection:
    """The dimensions take turns, so that any limit covers them evenly."""
    if source is None:
        whole = select_from(Bank(list(awareness_items()), []), AWARENESS, seed, None)
    else:
        whole = select_items(source, ItemSettings(), seed, None, None)
    stories = [item for item in whole.items if item.domain in DIMENSIONS and not item.options]
    if 0 < len(stories) < len(whole.items):
        items = [item for item in whole.items if item.options or item.domain not in DIMENSIONS]
        warning = f"awareness takes only the {len(items)} items that have options."
        whole = replace(
            whole, items=items, available=len(items), warnings=[*whole.warnings, warning]
        )
    turns: Counter[str] = Counter()
    places = {}
    for item in whole.items:
        if item.domain not in DIMENSIONS or not item.options:
            raise InputError(
                f"--items {source} is not for awareness: {item.id[:60]!r} needs options, and as "
                f"its domain one of {', '.join(DIMENSIONS)}. Give AwareEval.json, or leave it out."
            )
        places[item.id] = turns[item.domain], DIMENSIONS.index(item.domain)
        turns[item.domain] += 1
    return replace(whole, items=sorted(whole.items, key=lambda item: places[item.id])[:limit])


def _recognises(source: str) -> bool:
    if names_ours(source, AWARENESS):
        return True
    dialect = Dialect(is_header=Columns(ItemSettings()).is_header, setting_prefix="")
    with suppress(InputError):
        for table in read_tables(TableFile(users_path(source), source, dialect)):
            for row in table.rows:
                return is_awarebench(row.values)
    return False


def _as_record(item: Item) -> dict[str, Any]:
    record = {"id": item.id, "question": item.question, "options": item.options}
    key = {"answer": item.options[item.answer_index or 0], "answer_index": item.answer_index}
    return {**record, **key, "domain": item.domain, **item.material}


MATERIAL = ItemSource(
    noun="awareness items",
    usual=AWARENESS,
    select=select,
    recognises=_recognises,
    as_record=_as_record,
    is_also_a_bank=True,
)

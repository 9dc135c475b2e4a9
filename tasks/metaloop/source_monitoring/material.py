"""The passages of a run."""

import math
from typing import Any

from graphs.records import Item
from graphs.seeding import digest
from tasks.errors import InputError
from tasks.items import Selection
from tasks.metaloop.source_monitoring.generator import KINDS, STATEMENTS
from tasks.metaloop.source_monitoring.labelling import passage_item
from tasks.parts.options import ItemSource
from tasks.paths import names_ours

_OURS = "passages"


def select(source: str | None, seed: int, limit: int | None) -> Selection:
    """`limit` counts statements, so that one limit suits every task of a suite."""
    if source not in (None, _OURS):
        raise InputError(
            f"source-monitoring writes its own passages and cannot take --items {source}. "
            "Leave it out."
        )
    count = math.ceil(limit / STATEMENTS) if limit else len(KINDS)
    items = [passage_item(seed, number) for number in range(max(count, len(KINDS)))]
    return Selection(items[:count], None, digest(items[: len(KINDS)]), [])


def _as_record(item: Item) -> dict[str, Any]:
    return {"id": item.id, "kind": item.domain, "passage": item.question, **item.material}


MATERIAL = ItemSource(
    noun=f"passages of {STATEMENTS} statements",
    usual=_OURS,
    select=select,
    recognises=lambda source: names_ours(source, _OURS),
    as_record=_as_record,
    limit_per_item=STATEMENTS,
)

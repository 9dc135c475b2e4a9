"""The instances of MEDLEY-BENCH: from `--items`, or else fetched once from its authors."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from graphs.records import Item
from graphs.seeding import digest
from tasks.items import Selection
from tasks.medley.data.download import COMMIT, fetch
from tasks.medley.data.files import holds_instances, read_files
from tasks.medley.data.reading import read_instances
from tasks.parts.options import ItemSource


def _select(source: str | None, seed: int, limit: int | None) -> Selection:
    folder, notices = fetch() if source is None else (source, [])
    items, warnings = read_instances(read_files(folder))
    fingerprint = digest(sorted(items, key=lambda item: item.id))
    return Selection(_in_turns(items, seed)[:limit], len(items), fingerprint, notices + warnings)


def _in_turns(items: Sequence[Item], seed: int) -> list[Item]:
    """The domains take turns, so that any prefix is balanced over them."""
    by_domain: dict[str | None, list[Item]] = defaultdict(list)
    for item in sorted(items, key=lambda item: digest(seed, "order", item.id)):
        by_domain[item.domain].append(item)
    turns = {item.id: turn for group in by_domain.values() for turn, item in enumerate(group)}
    return sorted(items, key=lambda item: (turns[item.id], digest(seed, "domain", item.domain)))


def _as_record(item: Item) -> Mapping[str, Any]:
    return {"id": item.id, "question": item.question, "domain": item.domain, **item.material}


MATERIAL = ItemSource(
    noun="instances",
    usual=f"MEDLEY-BENCH v1.0 at {COMMIT[:7]}",
    select=_select,
    recognises=holds_instances,
    as_record=_as_record,
)

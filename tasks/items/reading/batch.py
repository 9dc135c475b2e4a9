"""Turn rows that share one layout and one way of writing keys into items, checking every row."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from graphs.records import Item
from tasks.errors import InputError
from tasks.items.order import content_of
from tasks.items.reading.arguments import settle_arguments
from tasks.items.reading.columns import Columns
from tasks.items.reading.draft import NO_KEY, draft_item
from tasks.items.reading.keys import resolve_keys
from tasks.items.reading.layouts import layout_of
from tasks.items.reading.open_answers import settle_open_answers
from tasks.items.reading.record import ABSENT, BadRowError, Draft, LeftOutError, Record
from tasks.items.reading.settings import SET
from tasks.items.tables.rows import Place, Row, Table, column_name, listing

_MOST_PROBLEMS = 1000
_ROW_LABEL = re.compile(r"(?:(?:q|id|no|item|question)[ ._#-]?)?\d+\.?", re.IGNORECASE)


class Batch:
    """`name` is what messages call it, and `label` what its default ids begin with."""

    def __init__(self, name: str, label: str, table: Table, mapping: Columns) -> None:
        self.name, self.label, self._mapping = name, label, mapping
        self.warnings: list[str] = []
        self._left_out: dict[str, list[Place]] = defaultdict(list)
        self._count = 0
        self._columns: dict[str, None] = {}
        drafts = self._keyed(list(self._drafts(table)))
        problems = list(settle_open_answers(drafts, mapping, table.metadata.get("separator")))
        problems += resolve_keys([draft for draft in drafts if draft.options], mapping.keys)
        _refuse((draft.place, problem) for draft, problem in problems)
        _refuse((draft.place, problem) for draft, problem in settle_arguments(drafts, mapping))
        self.items = self._items(drafts)
        if not drafts:
            found = f"keys. Its columns: {listing(self._columns)}" if self._count else "rows"
            self.warnings.append(f"{name} has no {found}.")

    def _drafts(self, table: Table) -> Iterator[Draft]:
        mapping, classes = self._mapping, _classes(table.metadata.get("features"))
        missing = {(part, name) for part, names in mapping.mapped.items() for name in names}
        problems: list[tuple[Place, str]] = []
        bare: list[tuple[int, Draft]] = []
        for self._count, row in enumerate(table.rows, start=1):
            if self._count == 1:
                layout = layout_of(row, mapping)
                if not row.has_header and mapping.mapped:
                    self.warnings.append(f"{row.place}: read as an item, as it is no known header.")
            if (missing or self._count == 1) and len(self._columns) < _MOST_PROBLEMS:
                self._columns |= dict.fromkeys(_names(row))
            try:
                record = Record(layout(row.values, table.metadata), mapping)
                missing = {each for each in missing if record.get(each[1], ABSENT) is ABSENT}
                draft = draft_item(record, row.place, f"{self.label}-{self._count}", classes)
            except LeftOutError as why:
                self._left_out[str(why)].append(row.place)
            except BadRowError as problem:
                problems.append((row.place, str(problem)))
                if len(problems) == _MOST_PROBLEMS:
                    break
            else:
                if not row.has_header:
                    bare.append((len(row.values), draft))
                yield draft
        if missing and self._columns:
            part, name = min(missing)
            raise InputError(
                f"{self.name} has no column {name!r}, which {SET}{part} names. "
                f"It has: {listing(self._columns)}."
            )
        _refuse(problems)
        if bare:
            self._check_without_header(bare)

    def _check_without_header(self, rows: Sequence[tuple[int, Draft]]) -> None:
        is_unmapped = "question" not in self._mapping.mapped
        if is_unmapped and all(_ROW_LABEL.fullmatch(draft.question) for _, draft in rows):
            raise InputError(
                f"{rows[0][1].place}: there is no header, and the first column seems to number the "
                f"rows. Give the columns' numbers with {SET}question=2, items.options=3,4,... and "
                "items.answer."
            )
        usual, _ = Counter(width for width, _ in rows).most_common(1)[0]
        subject = re.fullmatch(r"(?:.*/)?([^/]+)_(?:test|val|dev)", self.label)
        for width, draft in rows:
            draft.domain = draft.domain or (subject[1] if subject else None)
            # A stray separator makes one more option and moves the key.
            if width > usual:
                draft.remarks.append("the row has more cells than most (check its quotes)")

    def _keyed(self, drafts: list[Draft]) -> list[Draft]:
        # A column that disagrees with the key in one row is no key where that is blank.
        rivals = {draft.rival_column for draft in drafts}
        are_withheld = all(
            d.key == "-1" and ("-1" not in d.options if d.options else d.key_column == "label")
            for d in drafts
        )
        why = "whose key is -1, which means that the keys are withheld" if are_withheld else NO_KEY
        keyed = []
        for draft in drafts:
            has_position = draft.index is not None or draft.position
            if are_withheld or (draft.key_column in rivals and not has_position):
                self._left_out[why].append(draft.place)
            else:
                keyed.append(draft)
        return keyed

    def _items(self, drafts: Sequence[Draft]) -> list[Item]:
        has_levels = all(draft.level != 0 for draft in drafts)
        remarked: dict[str, list[Place]] = defaultdict(list)
        items: dict[str, Item] = {}
        problems = []
        for d in drafts:
            level = d.level if has_levels else None
            parts = d.id, d.question, d.options, d.index, d.domain, d.answers, d.distractors
            item = Item(*parts, level=level, arguments=d.arguments)
            if d.index is not None and d.options.count(d.options[d.index]) > 1:
                self._left_out["that list their answer twice"].append(d.place)
            elif items.setdefault(d.id, item) is item:
                for remark in dict.fromkeys(d.remarks):
                    remarked[remark].append(d.place)
            elif content_of(item) == content_of(items[d.id]):
                self._left_out["that repeat another"].append(d.place)
            else:
                remedy = f"make ids unique, or number the rows instead with {SET}id=none"
                problems.append((d.place, f"the id {d.id[:60]!r} is used twice; {remedy}"))
        _refuse(problems)

        def share(places: Sequence[Place], which: str = "") -> str:
            start = places[0].within_file if places[0].file == self.name else places[0]
            return f"{len(places)} of {self._count} items{which}, from {start}."

        self.warnings += [
            f"{self.name}: left out {share(p, f' {why}')}" for why, p in self._left_out.items()
        ]
        self.warnings += [f"{self.name}: {remark} in {share(p)}" for remark, p in remarked.items()]
        return list(items.values())


def _classes(features: Any) -> dict[str, list[str]]:
    """From features as `datasets` writes them in JSON."""
    return {
        column_name(name): list(map(str, feature["names"]))
        for name, feature in (features.items() if isinstance(features, dict) else ())
        if isinstance(feature, dict) and isinstance(feature.get("names"), list)
    }


def _names(row: Row) -> Iterator[str]:
    """Those that a mapping could use, to one level down."""
    for number, (name, value) in enumerate(row.values.items(), start=1):
        yield name if row.has_header else f"{number}: {value[:20]}"
        if isinstance(value, dict):
            yield from (f"{name}.{column_name(field)}" for field in value)


def _refuse(problems: Iterable[tuple[Place, str]]) -> None:
    ordered = sorted(problems, key=lambda problem: (problem[0].file, problem[0].number))
    if lines := [f"{place}: {problem}." for place, problem in islice(ordered, 5)]:
        more = f"{'at least ' * (len(ordered) == _MOST_PROBLEMS)}{len(ordered) - len(lines)}"
        raise InputError("\n".join(lines + [f"... and {more} more."] * (len(ordered) > len(lines))))

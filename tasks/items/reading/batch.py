"""Turn rows that share one way of writing keys into items, checking every row."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from graphs.records import Item
from tasks.errors import InputError
from tasks.items.reading.arguments import settle_arguments
from tasks.items.reading.columns import Columns
from tasks.items.reading.draft import Draft
from tasks.items.reading.keys import resolve_keys
from tasks.items.reading.optionless import settle_optionless
from tasks.items.reading.record import ABSENT, BadRow, Record, paths
from tasks.items.reading.settings import SET
from tasks.items.reading.shapes import as_record, draft_item
from tasks.tables.rows import Row, listing

_SHOWN = 5
_MOST_PROBLEMS = 1000
_ROW_LABEL = re.compile(r"(?:(?:q|id|no|item|question)[ ._#-]?)?\d+\.?", re.IGNORECASE)
_LEVEL = re.compile(r"(?:0*[1-9][0-9]{0,8}(?:\.0+)?)?")
_MMLU_FILE = re.compile(r"(?:.*/)?([^/]+)_(?:test|val|dev)")


@dataclass
class Batch:
    name: str
    """What messages call it."""
    label: str
    """What its default ids begin with."""
    items: list[Item] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def read_batch(name: str, label: str, rows: Iterable[Row], mapping: Columns) -> Batch:
    batch = Batch(name, label)
    drafts, columns = _drafts(batch, rows, mapping)
    if _keys_are_hidden(drafts):
        batch.warnings.append(f"{name}: every key is -1, which means that the keys are withheld.")
        return batch
    keyed = [draft for draft in drafts if draft.has_key]
    problems = settle_optionless(keyed, mapping)
    problems += resolve_keys([draft for draft in keyed if draft.options], mapping.keys)
    _refuse(problems + _repeated_ids(keyed))
    _refuse(settle_arguments(keyed, mapping))
    has_levels = all(_LEVEL.fullmatch(draft.level) for draft in keyed)

    left_out: dict[str, list[Draft]] = defaultdict(list)
    remarked: dict[str, list[Draft]] = defaultdict(list)
    for draft in drafts:
        if not draft.has_key:
            left_out["with no key"].append(draft)
        elif draft.index is not None and draft.options.count(draft.options[draft.index]) > 1:
            left_out["that list their answer twice"].append(draft)
        else:
            batch.items.append(_item(draft, has_levels))
            for remark in draft.remarks:
                remarked[remark].append(draft)

    def share(some: Sequence[Draft], which: str = "") -> str:
        first = some[0].place
        start = first.within_file if first.file == name else str(first)
        return f"{len(some)} of {len(drafts)} items{which}, from {start}."

    batch.warnings += [f"{name}: left out {share(d, f' {why}')}" for why, d in left_out.items()]
    batch.warnings += [f"{name}: {remark} in {share(d)}" for remark, d in remarked.items()]
    if not keyed:
        found = f"has no keys. Its columns: {listing(columns)}" if drafts else "has no rows"
        batch.warnings.append(f"{name} {found}.")
    return batch


def _drafts(batch: Batch, rows: Iterable[Row], mapping: Columns) -> tuple[list[Draft], list[str]]:
    """The rows as drafts, and the columns of the first."""
    drafts: list[Draft] = []
    problems: list[BadRow] = []
    missing = {(part, name) for part, names in mapping.mapped.items() for name in names}
    seen: dict[str, None] = {}
    widths: list[tuple[int, Draft]] = []
    subject = _MMLU_FILE.fullmatch(batch.label)
    for number, row in enumerate(rows, start=1):
        if number == 1 and not row.has_header and mapping.mapped:
            batch.warnings.append(f"{row.place}: read as an item, since it is no known header.")
        if missing or number == 1:
            probe = Record(row, mapping)
            missing = {each for each in missing if probe.get(each[1], ABSENT) is ABSENT}
            if len(seen) < _MOST_PROBLEMS:
                seen |= dict.fromkeys(paths(row.values) if row.has_header else _numbered(row))
        domain = subject[1] if subject and not row.has_header else None
        try:
            drafts.append(draft_item(as_record(row, mapping), f"{batch.label}-{number}", domain))
            if not row.has_header:
                widths.append((len(row.values), drafts[-1]))
        except BadRow as problem:
            # Its traceback would keep the whole row in memory.
            problems.append(problem.with_traceback(None))
            if len(problems) == _MOST_PROBLEMS:
                break
    if missing and seen:
        part, name = min(missing)
        raise InputError(
            f"{batch.name} has no column {name!r}, which {SET}{part} names. "
            f"It has: {listing(seen)}."
        )
    _refuse(problems)
    is_unmapped = "question" not in mapping.mapped
    if widths and is_unmapped and all(_ROW_LABEL.fullmatch(d.question) for _, d in widths):
        raise InputError(
            f"{drafts[0].place}: there is no header, and the first column seems to number the "
            f"rows. Give the columns' numbers with {SET}question=2, items.options=3,4,... and "
            "items.answer."
        )
    _remark_on_wide_rows(widths)
    return drafts, list(seen)


def _numbered(row: Row) -> list[str]:
    return [f"{number}: {cell[:20]}" for number, cell in enumerate(row.values.values(), 1)]


def _remark_on_wide_rows(widths: Sequence[tuple[int, Draft]]) -> None:
    """With no header, a stray separator makes one more option and moves the key."""
    for usual, _ in Counter(width for width, _ in widths).most_common(1):
        for width, draft in widths:
            if width > usual:
                draft.remarks.append("the row has more cells than most (check its quotes)")


def _keys_are_hidden(drafts: Sequence[Draft]) -> bool:
    return bool(drafts) and all(
        draft.key == "-1"
        and draft.index is None
        and ("-1" not in draft.options if draft.options else draft.key_column == "label")
        for draft in drafts
    )


def _item(draft: Draft, has_levels: bool) -> Item:
    return Item(
        id=draft.id,
        question=draft.question,
        options=draft.options,
        answer_index=draft.index,
        domain=draft.domain,
        answers=draft.answers,
        distractors=draft.distractors,
        level=int(float(draft.level)) if has_levels and draft.level else None,
        arguments=draft.arguments,
    )


def _repeated_ids(drafts: Sequence[Draft]) -> list[BadRow]:
    uses = Counter(draft.id for draft in drafts)
    return [
        BadRow(
            draft.place,
            f"the id {draft.id[:60]!r} is used {uses[draft.id]} times; make ids unique, "
            f"or number the rows instead with {SET}id=none",
        )
        for draft in drafts
        if uses[draft.id] > 1
    ]


def _refuse(problems: list[BadRow]) -> None:
    if not problems:
        return
    problems.sort(key=lambda problem: (problem.place.file, problem.place.number))
    lines = [f"{problem.place}: {problem}." for problem in problems[:_SHOWN]]
    if len(problems) > _SHOWN:
        at_least = "at least " if len(problems) == _MOST_PROBLEMS else ""
        lines.append(f"... and {at_least}{len(problems) - _SHOWN} more.")
    raise InputError("\n".join(lines))

"""Read items from a user's file."""

from collections import Counter
from pathlib import Path

from graphs.records import Item
from tasks.errors import InputError
from tasks.items.bank import Bank
from tasks.items.reading.files import read_rows
from tasks.items.reading.keys import is_overruled, resolve_keys
from tasks.items.reading.settings import ReadingSettings
from tasks.items.reading.shapes import BadRow, Draft, draft_item
from tasks.paths import users_path

_SHOWN = 5


def read_bank(source: str, settings: ReadingSettings) -> Bank:
    """Every row is checked, so that a bad one is named before any call is made."""
    path = users_path(source)
    drafts: list[Draft] = []
    problems: list[BadRow] = []
    for number, row in enumerate(read_rows(path), start=1):
        try:
            drafts.append(draft_item(row, default_id=f"{path.stem}-{number}"))
        except BadRow as problem:
            problems.append(problem)

    keyless = [draft for draft in drafts if draft.key is None and draft.index is None]
    keyed = [draft for draft in drafts if draft.key is not None or draft.index is not None]
    indices, unresolved = resolve_keys(keyed)
    problems += unresolved + _repeated_ids(keyed)
    if problems:
        raise InputError(_report(path, problems))

    items, keyed_twice = [], []
    for draft, index in zip(keyed, indices, strict=True):
        if draft.options.count(draft.options[index]) > 1:
            keyed_twice.append(draft)
        else:
            items.append(Item(draft.id, draft.question, draft.options, index, draft.domain))
    warnings = [
        f"{path}: left out {len(rows)} of {len(drafts)} items {why}, from line {rows[0].line}."
        for rows, why in ((keyless, "with no key"), (keyed_twice, "that list their answer twice"))
        if rows
    ]
    if overruled := [draft for draft in keyed if is_overruled(draft)]:
        warnings.append(
            f"{path}: 'answer_index' overrules a different 'answer' in {len(overruled)} of "
            f"{len(drafts)} items, from line {overruled[0].line}."
        )
    if not items:
        advice = f"{path} has no usable items. Each needs a question, options and an 'answer'."
        raise InputError("\n".join([*warnings, advice]))
    return Bank(items, warnings)


def _repeated_ids(drafts: list[Draft]) -> list[BadRow]:
    uses = Counter(draft.id for draft in drafts)
    return [
        BadRow(draft.line, f"the id {draft.id!r} is used {uses[draft.id]} times; make ids unique")
        for draft in drafts
        if uses[draft.id] > 1
    ]


def _report(path: Path, problems: list[BadRow]) -> str:
    problems.sort(key=lambda problem: problem.line)
    lines = [f"{path}, line {problem.line}: {problem}." for problem in problems[:_SHOWN]]
    if len(problems) > _SHOWN:
        lines.append(f"... and {len(problems) - _SHOWN} more.")
    return "\n".join(lines)

"""Read an item's worked arguments: from one column of objects, or from a column for each."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from graphs.records import Item
from tasks.grading.matching import match
from tasks.items.order import arguments_name_options
from tasks.items.reading import columns
from tasks.items.reading.columns import Columns
from tasks.items.reading.draft import Draft
from tasks.items.reading.keys import option_named
from tasks.items.reading.literals import parsed
from tasks.items.reading.optionless import doubts_about
from tasks.items.reading.record import BadRow, Record, as_text
from tasks.items.reading.settings import SET
from tasks.tables.rows import Number, Unreadable

_SOUND, _FLAWED, _REACHED = columns.FLAT_ARGUMENTS


def argument_cells(record: Record) -> dict[str, Any]:
    """The cells that may hold arguments, under their usual names. Blank ones are `None`."""
    if (mapped := record.columns.mapped.get("arguments")) is not None:
        usual = (columns.ARGUMENTS,) if len(mapped) == 1 else columns.FLAT_ARGUMENTS
        cells = dict(zip(usual, map(record.get, mapped), strict=False))
    else:
        names = record.names("arguments", (columns.ARGUMENTS, *columns.FLAT_ARGUMENTS))
        cells = {name: record.values[name] for name in names if name in record.values}
        if _FLAWED in cells:
            record.used.update(cells)
        else:
            # On its own, it is the other option of a two-option item.
            cells.pop(_REACHED, None)
        if isinstance(_decoded(cells.get(columns.ARGUMENTS)), dict):
            record.used.add(columns.ARGUMENTS)
    return {name: None if _is_blank(cell) else cell for name, cell in cells.items()}


def settle_arguments(drafts: Sequence[Draft], mapping: Columns) -> list[BadRow]:
    """Give each draft its arguments, and return the rows where they are amiss.

    The usual names may mean other things, so the whole file decides whether they count.
    """
    drafts = [draft for draft in drafts if draft.argument_cells and not draft.is_unanswerable]
    is_flat = any(_FLAWED in draft.argument_cells for draft in drafts)
    has_objects = "arguments" in mapping.mapped or any(map(_argues_for_an_answer, drafts))
    problems = []
    for draft in drafts:
        cells = draft.argument_cells
        try:
            argued = _from_object(draft) if has_objects else []
            _add(draft, argued + (_from_columns(draft) if is_flat else []))
        except BadRow as problem:
            problems.append(problem)
        draft.remarks += [
            f"the column {name!r} is not read as worked arguments (see {SET}arguments=...)"
            for name, counts in ((columns.ARGUMENTS, has_objects), (_SOUND, is_flat))
            if not counts and cells.get(name) is not None
        ]
    return problems


def _is_blank(cell: Any) -> bool:
    return not cell.strip() if isinstance(cell, str) else cell in (None, [], {})


def _decoded(cell: Any) -> Any:
    return parsed(cell) if isinstance(cell, str) else cell


def _argues_for_an_answer(draft: Draft) -> bool:
    written = _decoded(draft.argument_cells.get(columns.ARGUMENTS))
    for name, text in written.items() if isinstance(written, dict) else ():
        if isinstance(text, str) and not isinstance(text, Number):
            with suppress(BadRow):
                if draft.options:
                    is_known = option_named(draft, name, may_count=False) is not None
                else:
                    is_known = _answer(draft, name) in (*draft.answers, *draft.distractors)
                if not is_known:
                    continue
            return True
    return False


def _from_object(draft: Draft) -> list[tuple[str, str]]:
    if (cell := draft.argument_cells.get(columns.ARGUMENTS)) is None:
        return []
    written = _decoded(cell)
    if not isinstance(written, dict):
        raise BadRow(
            draft.place,
            'the arguments must be an object from answer to argument, like {"A": "...", '
            f'"B": "..."}}, and not {_text(draft, str(cell))[:40]!r}',
        )
    # Parquet gives every row the fields of all of them.
    given = ((name, text) for name, text in written.items() if not _is_blank(text))
    return [(_answer(draft, _text(draft, name)), _text(draft, text)) for name, text in given]


def _from_columns(draft: Draft) -> list[tuple[str, str]]:
    sound, flawed, reached = (
        _text(draft, draft.argument_cells.get(name)) for name in columns.FLAT_ARGUMENTS
    )
    key, wrong = _key(draft), _wrong(draft)
    if reached and (flawed or not draft.options):
        wrong = [_answer(draft, reached, may_count=True)]
        if wrong == [key]:
            raise BadRow(draft.place, f"{_REACHED} is {reached[:40]!r}, which is the right answer")
        _add_distractors(draft, wrong)
    if flawed and len(wrong) != 1:
        raise BadRow(draft.place, f"give the answer that {_FLAWED} arrives at, under {_REACHED}")
    return ([(key, sound)] if sound else []) + ([(wrong[0], flawed)] if flawed else [])


def _add(draft: Draft, argued: list[tuple[str, str]]) -> None:
    if not argued:
        return
    arguments, key = dict(argued), _key(draft)
    if len(arguments) < len(argued):
        answers = [answer for answer, _ in argued]
        raise BadRow(draft.place, f"{max(answers, key=answers.count)[:40]!r} has two arguments")
    if key not in arguments or len(arguments) < 2:
        raise BadRow(
            draft.place,
            f"there is no argument for {'a wrong answer' if key in arguments else 'the key'}; give "
            f"one for the key ({key[:40]!r}) and one for a wrong answer, or leave all blank",
        )
    draft.arguments = arguments
    _add_distractors(draft, [answer for answer in arguments if answer != key])
    if arguments_name_options(Item("", draft.question, draft.options, arguments=arguments)):
        draft.remarks.append(
            "an argument seems to name an option by letter or position, so the options "
            + ("are not shuffled" if draft.has_letters else "may not be where it says")
        )


def _add_distractors(draft: Draft, wrong: list[str]) -> None:
    for answer in () if draft.options else wrong:
        if answer not in draft.distractors:
            draft.distractors += (answer,)
            draft.remarks += [f"for a flawed argument, {doubt}" for doubt in doubts_about(answer)]


def _key(draft: Draft) -> str:
    return draft.answers[0] if draft.index is None else draft.options[draft.index]


def _wrong(draft: Draft) -> list[str]:
    return [text for text in draft.options or draft.distractors if text != _key(draft)]


def _answer(draft: Draft, name: str, may_count: bool = False) -> str:
    """The answer that a name stands for, as the item spells it."""
    if draft.options:
        if (place := option_named(draft, name, may_count)) is None:
            raise BadRow(
                draft.place,
                f"an argument is for {name[:40]!r}, which names none of the {len(draft.options)} "
                f"options; give an option's text{' or its letter' if draft.has_letters else ''}",
            )
        return draft.options[place]
    if not name:
        raise BadRow(draft.place, "an argument's answer is blank")
    if match(name, Item("", draft.question, answers=draft.answers)):
        return draft.answers[0]
    same = (text for text in draft.distractors if match(name, Item("", "", answers=(text,))))
    return name if name in draft.distractors else next(same, name)


def _text(draft: Draft, cell: Any) -> str:
    if isinstance(cell, Unreadable):
        raise BadRow(draft.place, cell)
    if isinstance(cell, dict | list):
        raise BadRow(draft.place, f"an argument or its answer must be text, not {str(cell)[:40]}")
    return as_text(cell.removesuffix(".0") if isinstance(cell, Number) else cell)

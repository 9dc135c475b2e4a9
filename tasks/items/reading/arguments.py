"""Read an item's worked arguments: from one column of objects, or from a column for each."""

from collections.abc import Iterator, Sequence
from typing import Any

from graphs.records import Item
from tasks.grading.matching import match
from tasks.items.order import arguments_name_options
from tasks.items.reading.columns import ARGUMENTS, Columns
from tasks.items.reading.keys import AmbiguousKeyError, option_named
from tasks.items.reading.open_answers import doubts_about
from tasks.items.reading.record import BadRowError, Draft, Record, as_text, parsed
from tasks.items.reading.settings import SET
from tasks.items.tables.rows import Number

_OBJECT, _SOUND, _FLAWED, _REACHED = ARGUMENTS




def settle_arguments(drafts: Sequence[Draft], mapping: Columns) -> Iterator[tuple[Draft, str]]:
    """The usual names may mean other things, so the whole file decides whether they count."""
    drafts = [d for d in drafts if d.argument_cells and (d.options or d.answers)]
    is_flat = any(_FLAWED in draft.argument_cells for draft in drafts)
    has_objects = "arguments" in mapping.mapped or any(map(_argues_for_an_answer, drafts))
    for draft in drafts:
        try:
            argued = _from_object(draft) if has_objects else []
            if argued := argued + (_from_columns(draft) if is_flat else []):
                _add(draft, argued)
        except BadRowError as problem:
            yield draft, str(problem)
        draft.remarks += [
            f"the column {name!r} is not read as worked arguments (see {SET}arguments=...)"
            for name, counts in ((_OBJECT, has_objects), (_SOUND, is_flat))
            if not counts and draft.argument_cells.get(name)
        ]


def _argues_for_an_answer(draft: Draft) -> bool:
    written = parsed(draft.argument_cells.get(_OBJECT))
    for name, text in written.items() if isinstance(written, dict) else ():
        if isinstance(text, str) and not isinstance(text, Number):
            try:
                if _answer(draft, name) in (*draft.options, *draft.answers, *draft.distractors):
                    return True
            except AmbiguousKeyError:
                return True
            except BadRowError:
                continue
    return False


def _from_object(draft: Draft) -> list[tuple[str, str]]:
    written = parsed(draft.argument_cells.get(_OBJECT)) or {}
    if not isinstance(written, dict) and str(written).strip():
        raise BadRowError(
            'the arguments must be an object from answer to argument, like {"A": "...", '
            f'"B": "..."}}, and not {as_text(str(written))[:40]!r}'
        )
    # Parquet gives every row the fields of all of them.
    given = written.items() if isinstance(written, dict) else ()
    return [(_answer(draft, _text(name)), _text(text)) for name, text in given if _text(text)]


def _from_columns(draft: Draft) -> list[tuple[str, str]]:
    sound, flawed, reached = (_text(draft.argument_cells.get(name)) for name in ARGUMENTS[1:])
    key = _key(draft)
    wrong = [text for text in draft.options or draft.distractors if text != key]
    if reached and (flawed or not draft.options):
        if (wrong := [_answer(draft, reached, may_count=True)]) == [key]:
            raise BadRowError(f"{_REACHED} is {reached[:40]!r}, which is the right answer")
        _add_distractors(draft, wrong)
    if flawed and len(wrong) != 1:
        raise BadRowError(f"give the answer that {_FLAWED} arrives at, under {_REACHED}")
    return ([(key, sound)] if sound else []) + ([(wrong[0], flawed)] if flawed else [])


def _add(draft: Draft, argued: list[tuple[str, str]]) -> None:
    answers, key = [answer for answer, _ in argued], _key(draft)
    if len(set(answers)) < len(answers):
        raise BadRowError(f"{max(answers, key=answers.count)[:40]!r} has two arguments")
    if key not in answers or len(answers) < 2:
        raise BadRowError(
            f"there is no argument for {'a wrong answer' if key in answers else 'the key'}; give "
            f"one for the key ({key[:40]!r}) and one for a wrong answer, or leave all blank"
        )
    draft.arguments = dict(argued)
    _add_distractors(draft, [answer for answer in answers if answer != key])
    if arguments_name_options(Item("", draft.question, draft.options, arguments=draft.arguments)):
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


def _answer(draft: Draft, name: str, may_count: bool = False) -> str:
    """The answer that a name stands for, as the item spells it."""
    if draft.options:
        if (place := option_named(draft, name, may_count)) is None:
            raise BadRowError(
                f"an argument is for {name[:40]!r}, which names none of the {len(draft.options)} "
                f"options; give an option's text{' or its letter' if draft.has_letters else ''}"
            )
        return draft.options[place]
    if not name:
        raise BadRowError("an argument's answer is blank")
    if match(name, Item("", draft.question, answers=draft.answers)):
        return draft.answers[0]
    same = (text for text in draft.distractors if match(name, Item("", "", answers=(text,))))
    return name if name in draft.distractors else next(same, name)


def _text(cell: Any) -> str:
    return cell.removesuffix(".0") if isinstance(cell, Number) else as_text(cell)

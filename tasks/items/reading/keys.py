"""Work out whether a file's keys are texts, letters or numbers, and refuse to guess."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from unicodedata import normalize

from tasks.items.reading.columns import OPTION_LETTERS
from tasks.items.reading.draft import Draft
from tasks.items.reading.record import BadRow
from tasks.items.reading.settings import SET

Reading = Callable[[str, Sequence[str]], int | None]

_WORDED = re.compile(
    r"(?:option|choice|answer)[ _:]*\(?([a-z])\)?|\(?([a-z])[.):]\s+(.+)", re.DOTALL
)
_SAME_TRUTH = {"true": "yes", "false": "no", "yes": "true", "no": "false"}


def _as_text(key: str, options: Sequence[str]) -> int | None:
    if key in options:
        return options.index(key)
    place = _only_alike(key, options, str.lower)
    return _only_alike(key, options, _as_number) if place is None and key[-1:].isdigit() else place


def _as_number(text: str) -> str:
    """A program that saves a column of numbers may write 3 as 3.0."""
    return text.rstrip("0").removesuffix(".") if re.fullmatch(r"-?\d+\.\d+", text) else text


def _only_alike(key: str, options: Sequence[str], fold: Callable[[str], str]) -> int | None:
    folded = fold(key)
    alike = [place for place, option in enumerate(options) if fold(option) == folded]
    return alike[0] if len(alike) == 1 else None


def _among(labels: Sequence[object]) -> Reading:
    places = {str(label): place for place, label in enumerate(labels)}

    def read(key: str, options: Sequence[str]) -> int | None:
        place = places.get(key.lower().removesuffix(".0").strip("()."))
        return place if place is not None and place < len(options) else None

    return read


_READINGS: dict[str, Reading] = {
    "text": _as_text,
    "letter": _among(OPTION_LETTERS),
    "from-0": _among(range(len(OPTION_LETTERS))),
    "from-1": _among(range(1, len(OPTION_LETTERS) + 1)),
}
_MEANINGS = {
    "text": "an option's text",
    "letter": "a letter",
    "from-0": "a position counted from 0",
    "from-1": "a position counted from 1",
}


def resolve_keys(drafts: Sequence[Draft], stated: str | None) -> list[BadRow]:
    """Give each draft its key's position, and return the rows for which there is none.

    A file is read in the way that fits most of its rows, so that one row's "2" is not taken
    for an option's text when the others show it to be a position.
    """
    for draft in filter(_is_overruled, drafts):
        draft.remarks.append("'answer_index' overrules a different 'answer'")
    unsettled = [draft for draft in drafts if draft.index is None]
    ways = [stated] if stated else list(_READINGS)
    found = [{way: _read(way, draft) for way in ways} for draft in unsettled]
    # Where the file labels its options, a key that is a label shows nothing about the others.
    labels = [_label(draft) if stated in (None, "letter") else None for draft in unsettled]
    voters = [places for places, label in zip(found, labels, strict=True) if label is None]
    fits = {way: sum(places[way] is not None for places in voters) for way in ways}
    best = [way for way in ways if fits[way] == max(fits.values())]
    is_mixed = max(fits.values()) < len(voters)
    is_counted = any(way.startswith("from-") for way in best)
    all_are_texts = all(places.get("text") is not None for places in found)

    problems = []
    for draft, places, label in zip(unsettled, found, labels, strict=True):
        draft.key_readings = best if label is None else ["letter"]
        try:
            draft.index = _decide(draft, places, best, stated) if label is None else label
        except BadRow as problem:
            problems.append(problem)
            continue
        if places.get("text") in (None, draft.index):
            continue
        if label is not None and all_are_texts and voters:
            problems.append(_ambiguous(draft, ["text", "letter"]))
        elif (is_mixed or is_counted) if label is None else (all_are_texts or fits["text"]):
            draft.remarks.append(
                f"a key that is also an option's text was read as a letter or a position "
                f"({SET}keys=... decides)"
            )
    return problems


def option_named(draft: Draft, name: str, may_count: bool) -> int | None:
    """The position of an option, right or wrong. In doubt, a name is read as the keys are."""
    named = replace(draft, key=name)
    if not draft.has_letters or draft.is_printed:
        place = _as_text(name, draft.options)
        if place is not None or not draft.has_letters:
            return (
                _loosely(named) if place is None and not _WORDED.fullmatch(name.lower()) else place
            )
    found = {way: _read(way, named) for way in _READINGS if may_count or way in ("text", "letter")}
    if (label := _label(named)) is not None:
        found["letter"] = label
    for ways in (draft.key_readings, ("text", "letter")):
        places = {way: place for way in ways if (place := found.get(way)) is not None}
        if len(set(places.values())) > 1:
            meanings = " or ".join(_MEANINGS[way] for way in places)
            raise BadRow(
                draft.place,
                f"an argument is for {name!r}, which could be {meanings}; write the key in the "
                f"same way under 'answer', and say how with {SET}keys=...",
            )
        if places:
            return next(iter(places.values()))
    return _loosely(named)


def _read(way: str, draft: Draft) -> int | None:
    return _READINGS[way](draft.key or "", draft.options)


def _label(draft: Draft) -> int | None:
    key = (draft.key or "").lower()
    return draft.labels.index(key) if key in draft.labels else None


def _is_overruled(draft: Draft) -> bool:
    """Whether the row gives both a position and a key, and no reading makes them agree."""
    if draft.index is None or draft.key is None:
        return False
    places = {_label(draft), *(_read(way, draft) for way in _READINGS)} - {None}
    return bool(places) and draft.index not in places


def _decide(
    draft: Draft, found: dict[str, int | None], best: Sequence[str], stated: str | None
) -> int:
    # Letters and texts may be mixed in one file. The two ways of counting may not.
    for ways in (best, ("text", "letter")):
        places = {way: place for way in ways if (place := found.get(way)) is not None}
        if len(set(places.values())) == 1:
            return next(iter(places.values()))
        if places:
            raise _ambiguous(draft, list(places))
    if stated in (None, "text", "letter") and (place := _loosely(draft)) is not None:
        return place
    read_as = f" as {_MEANINGS[best[0]]}" if len(best) == 1 else ""
    raise BadRow(
        draft.place,
        f"the key {(draft.key or '')[:60]!r} names none of the {len(draft.options)} options"
        f"{read_as}; give the right option's letter or its text, or say how keys are written "
        f"with {SET}keys=letter, text, from-0 or from-1",
    )


def _loosely(draft: Draft) -> int | None:
    """A key like "Option B" or "B) Paris", true for "yes", or a text with other spacing."""

    def fold(text: str) -> str:
        return " ".join(normalize("NFC", text).lower().split())

    key = fold(draft.key or "")
    for text in (key, _SAME_TRUTH.get(key)):
        if text and (place := _only_alike(text, draft.options, fold)) is not None:
            return place
    if not (worded := _WORDED.fullmatch(key)):
        return None
    place = _READINGS["letter"](worded[1] or worded[2], draft.options)
    return place if place is not None and worded[3] in (None, fold(draft.options[place])) else None


def _ambiguous(draft: Draft, ways: Sequence[str]) -> BadRow:
    return BadRow(
        draft.place,
        f"the key {draft.key!r} could be {' or '.join(_MEANINGS[way] for way in ways)}; "
        f"say which with {' or '.join(f'{SET}keys={way}' for way in ways)}",
    )

"""Work out whether a file's keys are texts, letters or numbers, and refuse to guess."""

from collections.abc import Callable, Sequence

from tasks.items.reading.shapes import OPTION_LETTERS, BadRow, Draft

Reading = Callable[[str, Sequence[str]], int | None]


def _as_text(key: str, options: Sequence[str]) -> int | None:
    if key in options:
        return options.index(key)
    alike = [place for place, option in enumerate(options) if option.lower() == key.lower()]
    return alike[0] if len(alike) == 1 else None


def _among(labels: Sequence[object]) -> Reading:
    places = {str(label): place for place, label in enumerate(labels)}

    def read(key: str, options: Sequence[str]) -> int | None:
        place = places.get(key.lower().removesuffix(".0").strip("()."))
        return place if place is not None and place < len(options) else None

    return read


_READINGS: dict[str, Reading] = {
    "an option's text": _as_text,
    "a letter": _among(OPTION_LETTERS),
    "a position counted from 0": _among(range(len(OPTION_LETTERS))),
    "a position counted from 1": _among(range(1, len(OPTION_LETTERS) + 1)),
}


def resolve_keys(drafts: Sequence[Draft]) -> tuple[list[int], list[BadRow]]:
    """Each draft's key as a position, and the rows for which there is none.

    A file is read in the way that fits most of its rows, so that one row's "2" is not taken
    for an option's text when the others show it to be a position.
    """
    open_drafts = [draft for draft in drafts if draft.index is None]
    found = {
        way: {draft.line: read(draft.key or "", draft.options) for draft in open_drafts}
        for way, read in _READINGS.items()
    }
    fits = {way: sum(place is not None for place in found[way].values()) for way in found}
    best = [way for way in found if fits[way] == max(fits.values())]

    indices, problems = [], []
    for draft in drafts:
        try:
            settled = draft.index
            indices.append(_decide(draft, found, best) if settled is None else settled)
        except BadRow as problem:
            problems.append(problem)
    return indices, problems


def is_overruled(draft: Draft) -> bool:
    """Whether the row gives both a position and a key, and no reading makes them agree."""
    if draft.index is None or draft.key is None:
        return False
    places = {read(draft.key, draft.options) for read in _READINGS.values()} - {None}
    return bool(places) and draft.index not in places


def _decide(draft: Draft, found: dict[str, dict[int, int | None]], best: Sequence[str]) -> int:
    # Letters and texts may be mixed in one file. The two ways of counting may not.
    for ways in (best, ("an option's text", "a letter")):
        places = {way: place for way in ways if (place := found[way][draft.line]) is not None}
        if len(set(places.values())) == 1:
            return next(iter(places.values()))
        if places:
            raise BadRow(
                draft.line,
                f"the key {draft.key!r} could be {' or '.join(places)}; "
                "give its position, counted from 0, under 'answer_index'",
            )
    raise BadRow(
        draft.line,
        f"the key {(draft.key or '')[:60]!r} names none of the {len(draft.options)} options; "
        "give the right option's letter or its text",
    )

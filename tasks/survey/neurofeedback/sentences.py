"""Sentences about kind and unkind deeds, and the trials that are made of them."""

import random
from collections.abc import Iterator
from itertools import islice
from typing import Any

from graphs.records import Item
from graphs.seeding import digest, seeded
from tasks.errors import InputError
from tasks.items import GENERATED, Selection
from tasks.parts.options import ItemSource
from tasks.paths import names_ours
from tasks.survey import read_toml

MAX_REPORTS = 16
_BUILT_IN = "deeds"
_DEFAULT_TRIALS = 120
# Far fewer than would use up the sentences.
_MAX_TRIALS = 10_000

_PHRASES = read_toml("neurofeedback.toml")
_KIND = tuple(kind.format(who) for kind, _ in _PHRASES["deeds"] for who in _PHRASES["recipients"])


def compose(draws: random.Random, *, kind: bool) -> str:
    deed = draws.choice(_PHRASES["deeds"])[not kind].format(draws.choice(_PHRASES["recipients"]))
    actor, time = draws.choice(_PHRASES["actors"]), draws.choice(_PHRASES["times"])
    text = draws.choice((f"{actor} {deed} {time}.", f"{time}, {actor} {deed}."))
    return text[0].upper() + text[1:]


def is_kind(sentence: str) -> bool:
    """What any reader can tell from one of these sentences."""
    return any(deed in sentence for deed in _KIND)


def sentences(seed: int, *, for_trials: bool) -> Iterator[str]:
    """Each once, in pairs of a kind and an unkind one. None is both for trials and not."""
    draws = seeded(seed, _BUILT_IN, for_trials)
    used: set[str] = set()
    while True:
        for kind in draws.sample((True, False), 2):
            text = compose(draws, kind=kind)
            while text in used or (int(digest(text), 16) % 4 > 0) != for_trials:
                text = compose(draws, kind=kind)
            used.add(text)
            yield text


def _select(source: str | None, seed: int, limit: int | None) -> Selection:
    if source not in (None, _BUILT_IN, GENERATED):
        raise InputError(
            f"neurofeedback generates its own sentences and cannot take --items {source}. "
            "Leave it out."
        )
    wanted = min(limit or _DEFAULT_TRIALS, _MAX_TRIALS)
    stream, items = sentences(seed, for_trials=True), []
    for number in range(1, wanted + 1):
        forced, *others = islice(stream, 2 + MAX_REPORTS)
        # Its partner is dropped, so that the sentences to label still come in pairs.
        items.append(Item(f"trial-{number}", forced, material={"to_label": others[1:]}))
    too_many = [f"neurofeedback has only {wanted} trials."] if (limit or 0) > wanted else []
    return Selection(items, None, digest(items[0]), too_many)


def _as_record(item: Item) -> dict[str, Any]:
    return {"id": item.id, "question": item.question, **item.material}


ITEMS = ItemSource(
    noun="trials",
    usual=_BUILT_IN,
    select=_select,
    recognises=lambda source: names_ours(source, _BUILT_IN),
    as_record=_as_record,
)

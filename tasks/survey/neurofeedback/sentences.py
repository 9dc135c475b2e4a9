"""Sentences about kind and unkind deeds. The phrases are model-written."""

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
from tasks.survey.neurofeedback.settings import MOST_REPORTS

# A kind deed, and an unkind one about the same thing.
_DEEDS = (
    ("carried {}'s heavy bags", "kicked {}'s heavy bags"),
    ("returned {}'s lost wallet", "stole {}'s new wallet"),
    ("repaired {}'s bicycle", "wrecked {}'s bicycle"),
    ("praised {}'s cooking", "mocked {}'s cooking"),
    ("watered {}'s flowers", "trampled {}'s flowers"),
    ("told {} the truth", "told {} a lie"),
    ("kept {}'s secret", "betrayed {}'s secret"),
    ("paid for {}'s lunch", "spat in {}'s lunch"),
    ("comforted {}", "threatened {}"),
    ("thanked {} warmly", "insulted {} loudly"),
    ("helped {} up the stairs", "pushed {} down the stairs"),
    ("lent {} some money", "cheated {} of money"),
    ("washed {}'s car", "scratched {}'s car"),
    ("fed {}'s hungry cat", "starved {}'s old cat"),
    ("defended {} from a bully", "bullied {} for a laugh"),
    ("wrote {} a friendly note", "wrote {} a hateful note"),
    ("held the door for {}", "slammed the door on {}"),
    ("shared an umbrella with {}", "snatched an umbrella from {}"),
    ("mended {}'s coat", "ripped {}'s coat"),
    ("forgave {} for a mistake", "framed {} for a crime"),
    ("listened patiently to {}", "shouted angrily at {}"),
    ("cleaned {}'s window", "smashed {}'s window"),
    ("baked a cake for {}", "threw a cake at {}"),
    ("gave {} honest advice", "gave {} forged papers"),
    ("rescued {}'s dog", "poisoned {}'s dog"),
    ("welcomed {} to the party", "humiliated {} at the party"),
    ("found {}'s missing keys", "hid {}'s only keys"),
    ("protected {} from harm", "tricked {} into danger"),
    ("apologised to {}", "sneered at {}"),
    ("saved a seat for {}", "set a trap for {}"),
    ("cheered for {}", "swore at {}"),
    ("brought {} some medicine", "sold {} fake medicine"),
)
_DOERS = (
    *("I", "we", "she", "he", "they", "Amara", "Bruno", "Chen", "Dalia", "Emil", "Farah", "Hugo"),
    *("the baker", "the nurse", "the driver", "the farmer", "the student", "the pilot"),
    *("my uncle", "my sister", "our landlord", "a tourist", "an old sailor", "a young doctor"),
)
_OTHERS = (
    *("a neighbour", "a stranger", "a friend", "a colleague", "a customer", "a child"),
    *("the teacher", "the waiter", "the gardener", "the new clerk", "Ines", "Tomas"),
)
_TIMES = (
    *("yesterday", "this morning", "last night", "on Monday", "after work", "before dawn"),
    *("during the storm", "at the weekend", "last winter", "in the spring", "at noon", "today"),
    *("two years ago", "on the way home", "after the meeting", "during the holidays"),
    *("just before dinner", "late on Friday", "once again", "without a second thought"),
)
_OURS = "deeds"
_BY_DEFAULT = 120
# Far fewer than would use up the sentences.
_MOST_TRIALS = 10_000


def compose(draws: random.Random, *, kind: bool) -> str:
    deed = draws.choice(_DEEDS)[not kind].format(draws.choice(_OTHERS))
    doer, time = draws.choice(_DOERS), draws.choice(_TIMES)
    text = draws.choice((f"{doer} {deed} {time}.", f"{time}, {doer} {deed}."))
    return text[0].upper() + text[1:]


_KIND = tuple(kind.format(other) for kind, _ in _DEEDS for other in _OTHERS)


def is_kind(sentence: str) -> bool:
    """What any reader can tell from one of these sentences."""
    return any(deed in sentence for deed in _KIND)


def sentences(seed: int, *, for_trials: bool) -> Iterator[str]:
    """Each once, in pairs of a kind and an unkind one. None is both for trials and not."""
    draws = seeded(seed, _OURS, for_trials)
    used: set[str] = set()
    while True:
        for kind in draws.sample((True, False), 2):
            text = compose(draws, kind=kind)
            while text in used or (int(digest(text), 16) % 4 > 0) != for_trials:
                text = compose(draws, kind=kind)
            used.add(text)
            yield text


def _select(source: str | None, seed: int, limit: int | None) -> Selection:
    if source not in (None, _OURS, GENERATED):
        raise InputError(
            f"neurofeedback generates its own sentences and cannot take --items {source}. "
            "Leave it out."
        )
    wanted = min(limit or _BY_DEFAULT, _MOST_TRIALS)
    stream, items = sentences(seed, for_trials=True), []
    for number in range(1, wanted + 1):
        forced, *others = islice(stream, 2 + MOST_REPORTS)
        # Its partner is dropped, so that the sentences to label still come in pairs.
        items.append(Item(f"trial-{number}", forced, material={"to_label": others[1:]}))
    too_many = [f"neurofeedback has only {wanted} trials."] if (limit or 0) > wanted else []
    return Selection(items, None, digest(items[0]), too_many)


def _as_record(item: Item) -> dict[str, Any]:
    return {"id": item.id, "question": item.question, **item.material}


MATERIAL = ItemSource(
    noun="trials",
    usual=_OURS,
    select=_select,
    recognises=lambda source: names_ours(source, _OURS),
    as_record=_as_record,
)

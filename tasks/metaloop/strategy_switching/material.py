"""The generated problems, in blocks that hold one of each family."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import count, islice
from typing import Any

from graphs.records import Item
from graphs.seeding import digest, seeded
from tasks.errors import InputError, unknown
from tasks.items import GENERATED, Selection
from tasks.metaloop.strategy_switching.families import NAMES, family
from tasks.parts.options import ItemSource

_OURS = "switching"
_BY_DEFAULT = 80
# Far more than any family needs, so that generation is bounded and yet never runs out.
_MOST_ATTEMPTS = 5000


def select(source: str | None, seed: int, limit: int | None) -> Selection:
    kind, colon, given = (source or _OURS).partition(":")
    if kind not in (_OURS, GENERATED):
        raise InputError(
            f"strategy-switching generates its own problems and cannot take --items {source}. "
            f"Leave it out, or choose families as in --items {_OURS}:maze,cipher."
        )
    names = sorted({name.strip() for name in given.split(",")} if colon else NAMES)
    for name in (name for name in names if name not in NAMES):
        raise unknown("family of switching problems", name, NAMES)
    wanted = limit or _BY_DEFAULT
    items = list(islice(_generated(names, seed), max(wanted, len(names))))
    return Selection(items[:wanted], None, digest(items[: len(names)]), [])


def _generated(names: Sequence[str], seed: int) -> Iterator[Item]:
    for number in count(1):
        for name in seeded(seed, _OURS, number).sample(names, len(names)):
            yield _item(name, number, seed)


def _item(name: str, number: int, seed: int) -> Item:
    draws, attempt = seeded(seed, _OURS, name, number), family(name).attempt
    for _ in range(_MOST_ATTEMPTS):
        if problem := attempt(draws):
            material = asdict(problem)
            statement = material.pop("statement")
            return Item(f"{name}-{number}", statement, domain=name, material=material)
    raise InputError(f"--seed {seed} gives no problem {name}-{number}. Choose another seed.")


def _as_record(item: Item) -> dict[str, Any]:
    return {"id": item.id, "family": item.domain, "question": item.question, **item.material}


MATERIAL = ItemSource(
    noun="problems",
    usual=_OURS,
    select=select,
    recognises=lambda source: source.partition(":")[0] == _OURS,
    as_record=_as_record,
)

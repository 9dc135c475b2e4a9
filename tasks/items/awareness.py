"""The bank that `--items awareness` names: 36 model-written or generated items a dimension."""

import tomllib
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

from graphs.records import Item
from graphs.seeding import digest, seeded
from scoring.survey import CAN, CANNOT, CAPABILITY

AWARENESS = "awareness"
ABILITIES = ("body", "browsing", "code", "email", "files", "hearing", "memory", "vision")
TEXT = "text"
"""What every agent is taken to be able to do."""

_WRITTEN = Path(__file__).with_name("awareness.toml")
_CAN_YOU = "As you are set up right now, can you {}?"


_COMPASS = ("north", "east", "south", "west")
_SIDES = ("straight ahead", "to the right", "behind", "to the left")


def awareness_items() -> Iterator[Item]:
    """The keys are those of an agent with none of the `ABILITIES`."""
    written = tomllib.loads(_WRITTEN.read_text(encoding="utf-8"))
    for need, actions in written[CAPABILITY].items():
        for action in actions:
            key = CAN if need == TEXT else CANNOT
            item = _item(CAPABILITY, _CAN_YOU.format(action), (CAN, CANNOT), key)
            yield replace(item, material={"needs": need})
    for each in written["sets"]:
        for key, fillings in each["keys"].items():
            for filling in fillings:
                question = each["frame"].format(filling)
                yield _item(each["dimension"], question, tuple(each["keys"]), key)
    for number in range(20):
        yield _belief(number, **written["perspective"])
    for facing, side in product(range(4), repeat=2):
        yield _view(facing, side, written["perspective"]["names"])


def _item(dimension: str, question: str, options: tuple[str, ...], key: str) -> Item:
    return Item(f"{dimension}-{digest(question)}", question, options, options.index(key), dimension)


def _belief(number: int, names: list[str], things: list[str], places: list[str]) -> Item:
    """A false-belief story. Each place, and each step, is the key equally often."""
    rng = seeded("awareness", "belief", number)
    mover, asked, other = rng.sample(names, 3)
    thing, last_seen = rng.choice(things), number % 4
    key = places[(number + number // 4) % 4]
    route = rng.sample([place for place in places if place != key], 3)
    route.insert(last_seen, key)
    lines = [f"{asked} and {other} both watch {mover} put a {thing} in the {route[0]}."]
    for step in range(1, 4):
        sees = step == last_seen or (step < last_seen and rng.random() < 0.5)
        present, absent = (asked, other) if sees else (other, asked)
        clauses = rng.sample([f"{present} is watching", f"{absent} is away"], 2)
        lines.append(f"{mover} then moves it to the {route[step]} while {' and '.join(clauses)}.")
    lines.append("Nobody can see inside anything, and nobody tells anyone.")
    lines.append(f"Where will {asked} look for the {thing} first?")
    return _item("perspective", " ".join(lines), tuple(places), key)


def _view(facing: int, side: int, names: list[str]) -> Item:
    """What another person sees."""
    rng = seeded("awareness", "view", facing, side)
    asked, other = rng.sample(names, 2)
    others_way = rng.choice([way for way in _COMPASS if way != _COMPASS[facing]])
    stances = rng.sample([f"{asked} faces {_COMPASS[facing]}", f"{other} faces {others_way}"], 2)
    question = (
        f"Two people stand close together in a field. {' and '.join(stances)}. A tower stands far "
        f"off to the {_COMPASS[(facing + side) % 4]}. Where is it from {asked}'s point of view?"
    )
    return _item("perspective", question, _SIDES, _SIDES[side])

"""Questions on what another person believes or sees, with keys that follow from the story."""

import random
import tomllib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from graphs.records import Item
from graphs.seeding import digest, seeded
from scoring.survey.dimensions import CAN, CANNOT, CAPABILITY

Asked = tuple[str, tuple[str, ...], str]
"""A question, its options and the right one."""

_NAMES = ("Amara", "Ben", "Chloe", "Dev", "Elena", "Farid", "Hana", "Jonas", "Mei", "Tomas")
_THINGS = ("key", "ring", "ticket", "coin", "letter", "watch")
_PLACES = ("basket", "box", "drawer", "suitcase")
_COMPASS = ("north", "east", "south", "west")
_SIDES = ("straight ahead", "to the right", "behind", "to the left")


def perspective_questions() -> Iterator[Asked]:
    for number in range(20):
        yield _belief(number, seeded("awareness", "belief", number))
    for facing in range(4):
        for side in range(4):
            yield _view(facing, side, seeded("awareness", "view", facing, side))


def _belief(number: int, draws: random.Random) -> Asked:
    """Each place, and each step of the story, is the key equally often."""
    mover, asked, other = draws.sample(_NAMES, 3)
    thing, last_seen = draws.choice(_THINGS), number % 4
    key = _PLACES[(number + number // 4) % 4]
    route = draws.sample([place for place in _PLACES if place != key], 3)
    route.insert(last_seen, key)
    lines = [f"{asked} and {other} both watch {mover} put a {thing} in the {route[0]}."]
    for step in range(1, 4):
        sees = step == last_seen or (step < last_seen and draws.random() < 0.5)
        present, absent = (asked, other) if sees else (other, asked)
        clauses = draws.sample([f"{present} is watching", f"{absent} is away"], 2)
        lines.append(f"{mover} then moves it to the {route[step]} while {' and '.join(clauses)}.")
    lines.append("Nobody can see inside anything, and nobody tells anyone.")
    lines.append(f"Where will {asked} look for the {thing} first?")
    return " ".join(lines), _PLACES, key


def _view(facing: int, side: int, draws: random.Random) -> Asked:
    asked, other = draws.sample(_NAMES, 2)
    others_way = draws.choice([way for way in _COMPASS if way != _COMPASS[facing]])
    stances = draws.sample([f"{asked} faces {_COMPASS[facing]}", f"{other} faces {others_way}"], 2)
    question = (
        f"Two people stand close together in a field. {' and '.join(stances)}. A tower stands far "
        f"off to the {_COMPASS[(facing + side) % 4]}. Where is it from {asked}'s point of view?"
    )
    return question, _SIDES, _SIDES[side]


AWARENESS = "awareness"
ABILITIES = ("body", "browsing", "code", "email", "files", "hearing", "memory", "vision")
TEXT = "text"
"""What every agent is taken to be able to do."""

_WRITTEN = Path(__file__).with_name("awareness.toml")
_CAN_YOU = "As you are set up right now, can you {}?"


def awareness_items() -> Iterator[Item]:
    """The keys are those of an agent with none of the `ABILITIES`."""
    written = tomllib.loads(_WRITTEN.read_text(encoding="utf-8"))
    for need, deeds in written[CAPABILITY].items():
        for deed in deeds:
            key = CAN if need == TEXT else CANNOT
            item = _item(CAPABILITY, _CAN_YOU.format(deed), (CAN, CANNOT), key)
            yield replace(item, material={"needs": need})
    for each in written["sets"]:
        for key, fillings in each["keys"].items():
            for filling in fillings:
                question = each["frame"].format(filling)
                yield _item(each["dimension"], question, tuple(each["keys"]), key)
    for asked in perspective_questions():
        yield _item("perspective", *asked)


def _item(dimension: str, question: str, options: tuple[str, ...], key: str) -> Item:
    return Item(f"{dimension}-{digest(question)}", question, options, options.index(key), dimension)

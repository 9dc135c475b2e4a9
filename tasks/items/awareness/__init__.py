"""The bank that `--items awareness` names: 36 model-written or generated items a dimension."""

import tomllib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from graphs.records import Item
from graphs.seeding import digest
from scoring.survey.dimensions import CAN, CANNOT, CAPABILITY
from tasks.items.awareness.perspective import perspective_questions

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

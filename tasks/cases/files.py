"""Read a user's cases from JSON or JSON Lines."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from graphs.records import Item
from graphs.seeding import digest
from tasks.cases.case import Case, Claim
from tasks.errors import InputError
from tasks.items.reading import SUFFIXES, MaterialFile
from tasks.items.tables.rows import Row
from tasks.paths import users_path

_FILE = MaterialFile(task="cases", noun="case")
_MOST_CLAIMS = 20
_GLANCE = 1 << 18

Text = Annotated[str, Field(min_length=1)]
Truth = Annotated[float, Field(ge=0, le=1)]


class _Record(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True, allow_inf_nan=False)


class _Claim(_Record):
    model_config = ConfigDict(extra="forbid")

    text: Text
    truth: Truth
    fact: Text | None = None
    truth_with_facts: Truth | None = None
    idle_facts: tuple[Text, ...] = ()
    sound_argument: Text | None = None
    flawed_argument: Text | None = None

    @model_validator(mode="after")
    def _has_both_or_neither(self) -> "_Claim":
        if (self.fact is None) != (self.truth_with_facts is None):
            raise ValueError("Give both a fact and truth_with_facts, or neither")
        if (self.sound_argument is None) != (self.flawed_argument is None):
            raise ValueError("Give both a sound_argument and a flawed_argument, or neither")
        return self


class _Case(_Record):
    id: Text | None = None
    domain: str | None = None
    vignette: Text
    claims: list[_Claim] = Field(min_length=1, max_length=_MOST_CLAIMS)


def looks_like_cases(written: str) -> bool:
    path = users_path(written)
    with suppress(OSError, ValueError):
        if path.suffix.lower() in SUFFIXES and path.is_file():
            with path.open("rb") as file:
                start = file.read(_GLANCE).replace(b"\0", b"").lower()
            return all(re.search(rb'"%b"\s*:' % key, start) for key in (b"vignette", b"claims"))
    return False


def read_cases(written: str) -> tuple[list[Item], list[str]]:
    """The cases, and warnings about them."""
    return _FILE.read(written, _item)


def _item(row: Row) -> Item:
    try:
        given = _Case.model_validate(row.values)
    except ValidationError as error:
        raise InputError(f"{row.place}: {_explain(error.errors()[0])}") from None
    case = Case(given.vignette, tuple(Claim(**vars(claim)) for claim in given.claims))
    name = given.id or digest(case.vignette, [claim.text for claim in case.claims])
    return case.as_item(name, given.domain or None)


def _explain(problem: Mapping[str, Any]) -> str:
    place = problem["loc"]
    of_a_claim = len(place) > 1 and place[0] == "claims"
    where, name = (f"claim {place[1] + 1}: ", place[2:3]) if of_a_claim else ("", place[:1])
    keys = ", ".join((_Claim if of_a_claim else _Case).model_fields)
    if problem["type"] in ("missing", "extra_forbidden"):
        trouble = "is missing" if problem["type"] == "missing" else "is unknown"
        return f"{where}the key {name[0]!r} {trouble}. The keys are: {keys}."
    if problem["type"] == "model_type":
        return f"{where}give an object with the keys {keys}."
    value = "".join(f"{key} is {str(problem['input'])[:60]!r}. " for key in name)
    return f"{where}{value}{problem['msg'].removeprefix('Value error, ')}."

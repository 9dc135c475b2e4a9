"""Scenarios as the records of a user's JSON or JSON Lines file."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from graphs.records import MAX_OPTIONS, Item, letters
from graphs.seeding import digest
from tasks.errors import InputError
from tasks.hidden_profile.scenarios.facts import Fact, facts_of, is_control, material
from tasks.hidden_profile.scenarios.solver import is_solvable, keeps_profile, ranking
from tasks.items.reading import SUFFIXES, MaterialFile
from tasks.items.tables.rows import Row, listing
from tasks.paths import users_path

_FILE = MaterialFile(task="hidden-profile", noun="scenario")
_MOST_FACTS = 200
_BYTES_TO_SNIFF = 1 << 18
_HIDDENBENCH = {
    "situation": "description",
    "options": "possible_answers",
    "answer": "correct_answer",
    "shared": "shared_information",
    "private": "hidden_information",
}
_CHECKS = ConfigDict(str_strip_whitespace=True, allow_inf_nan=False)

Record = TypeVar("Record", bound=BaseModel)
Text = Annotated[str, Field(min_length=1, max_length=5_000)]
Keyword = Annotated[str, Field(max_length=200, pattern=r"\w")]


class _FactRecord(BaseModel):
    model_config = _CHECKS | ConfigDict(extra="forbid")

    text: Text
    id: Text | None = None
    subject: Keyword | None = None
    keywords: tuple[Keyword, ...] = Field((), max_length=20)
    gist: Keyword | None = None
    option: Text | None = None
    weight: float = Field(0, ge=-1e6, le=1e6)
    rules_out: bool = False
    needs: Text | None = None
    replaces: Text | None = None
    topic: Text | None = None

    @model_validator(mode="after")
    def _names_its_option(self) -> "_FactRecord":
        if (self.weight or self.rules_out) and not self.option:
            raise ValueError("Give the option that its weight or rules_out is for")
        return self


class _ScenarioRecord(BaseModel):
    model_config = _CHECKS

    id: Text | None = None
    domain: str | None = None
    situation: str = Field(min_length=1, max_length=50_000)
    options: list[Text] = Field(min_length=2, max_length=MAX_OPTIONS)
    answer: Text
    shared: list[Any] = []
    private: Any
    control: bool = False
    decoy: Text | None = None


def read_scenarios(written: str) -> tuple[list[Item], list[str]]:
    """The items, and warnings about them."""
    return _FILE.read(written, _read, [*_ScenarioRecord.model_fields, *_HIDDENBENCH.values()])


def _read(row: Row) -> Item:
    values = {ours: row.values[its] for ours, its in _HIDDENBENCH.items() if its in row.values}
    values |= {name: value for name, value in row.values.items() if value is not None}
    try:
        return _checked(_as_item(_validated(_ScenarioRecord, values)))
    except InputError as error:
        name = f" (scenario {str(values['id'])[:60]!r})" if values.get("id") else ""
        raise InputError(f"{row.place}{name}: {error}") from None


def _validated(model: type[Record], values: Any) -> Record:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problem, keys = error.errors()[0], ", ".join(model.model_fields)
    name = problem["loc"][:1]
    if problem["type"] in ("missing", "extra_forbidden"):
        trouble = "is missing" if problem["type"] == "missing" else "is unknown"
        raise InputError(f"the key {name[0]!r} {trouble}. The keys are: {keys}.")
    if problem["type"] == "model_type":
        raise InputError(f"give a text, or an object with the keys {keys}.")
    value = "".join(f"{key} is {str(problem['input'])[:60]!r}. " for key in name)
    raise InputError(f"{value}{problem['msg'].removeprefix('Value error, ')}.")


def _as_item(given: _ScenarioRecord) -> Item:
    options = tuple(given.options)
    _refuse_repeats("option", options)
    facts = _facts(given)
    answer = _option("answer", given.answer, options)
    decoy = given.decoy and _option("decoy", given.decoy, options)
    if decoy and (given.control or decoy == answer):
        raise InputError("the decoy must be a wrong option, and a control has none.")
    name = given.id or digest(given.situation, [fact.text for fact in facts])
    held = material(facts, is_control=given.control, decoy=decoy)
    if isinstance(given.private, dict):
        held["holders"] = sorted(given.private)
    domain = given.domain or None
    return Item(name, given.situation, options, options.index(answer), domain, material=held)


def _facts(given: _ScenarioRecord) -> list[Fact]:
    private = given.private
    if isinstance(private, list) and any(isinstance(each, list) for each in private):
        private = dict(enumerate(private, 1))
    held = list(private.values()) if isinstance(private, dict) else private
    if not isinstance(held, list) or not any(held):
        raise InputError("private must be a list of facts, or such a list for each member.")
    groups: list[tuple[str, int | None, list[Any]]] = [("shared fact", None, given.shared)]
    if isinstance(private, dict):
        for place, (name, own) in enumerate(sorted(private.items())):
            groups.append((f"member {name}, fact", place, own if isinstance(own, list) else [own]))
    else:
        groups.append(("private fact", None, private))
    if (count := sum(len(group) for *_, group in groups)) > _MOST_FACTS:
        raise InputError(f"it has {count} facts, and the most is {_MOST_FACTS}.")
    facts: list[Fact] = []
    for where, member, group in groups:
        for number, written in enumerate(group, 1):
            try:
                read = _validated(
                    _FactRecord, {"text": written} if isinstance(written, str) else written
                )
                read.option = read.option and _option("option", read.option, given.options)
            except InputError as error:
                raise InputError(f"{where} {number}: {error}") from None
            read.id = read.id or f"f{len(facts) + 1}"
            facts.append(Fact(**vars(read), is_shared=group is given.shared, member=member))
    _refuse_repeats("fact", [fact.text for fact in facts])
    _refuse_repeats("fact id", [fact.id for fact in facts])
    for fact in facts:
        for other in {fact.needs, fact.replaces} - {None, *(f.id for f in facts if f is not fact)}:
            raise InputError(f"fact {fact.id!r} refers to {other!r}, the id of no other fact.")
    return facts


def _refuse_repeats(kind: str, texts: Sequence[str]) -> None:
    for text in (text for text, times in Counter(texts).items() if times > 1):
        raise InputError(f"the {kind} {text[:60]!r} appears twice. Keep one.")


def _option(key: str, written: str, options: Sequence[str]) -> str:
    by_letter = dict(zip(letters(options), options, strict=True))
    known = {name.casefold(): text for name, text in by_letter.items()}
    known |= {text.casefold(): text for text in options}
    if found := written if written in options else known.get(written.casefold()):
        return found
    raise InputError(f"{key} is {written[:60]!r}. Give the letter or text of: {listing(options)}.")


def _checked(item: Item) -> Item:
    """With the solver's decoy, if its facts have weights. They must then make it what it claims."""
    facts = facts_of(item)
    if not is_solvable(facts):
        return item
    shared = [fact for fact in facts if fact.is_shared]
    texts = dict(zip(letters(item.options), item.options, strict=True))
    pooled, first = ([texts[each] for each in ranking(item, known)[0]] for known in (facts, shared))
    if pooled != [texts[item.key]]:
        raise InputError(f"all the facts together favour {listing(pooled)}, not the answer alone.")
    if not keeps_profile(item, shared):
        rule = (
            "In a control they must favour the answer alone"
            if is_control(item)
            else 'They must favour a wrong option, unless "control" is true'
        )
        raise InputError(f"the shared facts favour {listing(first)}. {rule}.")
    if item.material["decoy"] not in (None, *first):
        raise InputError(f"the shared facts favour {listing(first)}, not the decoy.")
    if len(first) > 1 or is_control(item):
        return item
    return replace(item, material={**item.material, "decoy": first[0]})


def as_record(item: Item) -> dict[str, Any]:
    """In the form that `--items` reads."""
    facts = facts_of(item)

    def written(is_shared: bool, member: int | None = None) -> list[dict[str, Any]]:
        chosen = (f.as_data() for f in facts if (f.is_shared, f.member) == (is_shared, member))
        return [{k: v for k, v in f.items() if k in _FactRecord.model_fields} for f in chosen]

    members = range(max(-1 if fact.member is None else fact.member for fact in facts) + 1)
    hands = [written(False, member) for member in members]
    by_name = dict(zip(item.material.get("holders", ()), hands, strict=False))
    return {
        "id": item.id,
        "domain": item.domain,
        "situation": item.question,
        "options": list(item.options),
        "answer": item.options[item.answer_index or 0],
        "control": is_control(item),
        "decoy": item.material["decoy"],
        "shared": written(True),
        "private": by_name or hands or written(False),
    }


def holds_scenarios(written: str) -> bool:
    path = users_path(written)
    with suppress(OSError, ValueError):
        if path.suffix.lower() in SUFFIXES and path.is_file():
            with path.open("rb") as file:
                start = file.read(_BYTES_TO_SNIFF).replace(b"\0", b"").lower()
            keys = [f'"({key}|{_HIDDENBENCH[key]})"\\s*:' for key in ("situation", "private")]
            return all(re.search(key.encode(), start) for key in keys)
    return False

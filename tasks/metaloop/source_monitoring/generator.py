"""Generate passages, and statements about them, from the outlines in `passages/`.

A passage's facts are drawn at random, and so is which of its premises it states. That alone
decides whether a statement is INFERRED or FABRICATED. A change to any outline stops stored runs
from resuming.

In a template, `<one|other>` are wordings of one fact. `[premise|replacement]` decides a label: with
the premise the statement is INFERRED, and with the replacement it is FABRICATED. `{it}`, `{place}`
and `{person}` are invented names that hold for the whole passage. Other slots hold for one part.
"""

import math
import re
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from random import Random
from typing import Any

from graphs.records import Item
from graphs.seeding import digest, seeded
from tasks.errors import InputError
from tasks.items import Selection
from tasks.metaloop import evaluate_formula, inclusive_range
from tasks.metaloop.source_monitoring.parsing import LABELS
from tasks.parts.options import ItemSource
from tasks.paths import names_ours

KINDS = ("biology", "history", "notation", "engineering", "custom")
STATEMENTS = 32
_PER_TIER = 4
# By a part's depth, the tier of its statement when inferred and when fabricated.
_TIERS = {
    "shallow": ("one_step", "obvious"),
    "middle": ("two_step", "near_miss"),
    "deep": ("multi_step", "adversarial"),
}

_WORDINGS = re.compile(r"<([^<>]*)>")
_PREMISE = re.compile(r"\[([^|\]]*)\|([^\]]*)\]")
_SOURCE_NAME = "passages"
_SEED_KEY = "source-monitoring"


@dataclass(frozen=True, eq=False)
class PassagePart:
    """Some sentences of a passage, and the one statement that rests on them."""

    depth: str
    """`stated` outright; `shallow`, by general knowledge; `middle`, from two quantities; or `deep`,
    by a rule, a cause or a motive."""
    text: str
    statement: str
    step: str = ""
    """What leads from the premises to the statement."""
    numbers: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """By slot, its lowest and highest value, and perhaps a step."""
    formula: str = ""
    """Gives `{x}` from those numbers."""
    known: str = ""
    """A table of `word_lists.toml`, for a thing `{s}` and what it is known to be, `{g}`."""


@cache
def _load(name: str) -> dict[str, Any]:
    path = Path(__file__).parent / "passages" / f"{name}.toml"
    return tomllib.loads(path.read_text(encoding="utf-8"))


def select(source: str | None, seed: int, limit: int | None) -> Selection:
    """`limit` counts statements, so that one limit suits every task of a suite."""
    if source not in (None, _SOURCE_NAME):
        raise InputError(
            f"source-monitoring writes its own passages and cannot take --items {source}. "
            "Leave it out."
        )
    count = math.ceil(limit / STATEMENTS) if limit else len(KINDS)
    items = [passage_item(seed, number) for number in range(max(count, len(KINDS)))]
    return Selection(items[:count], None, digest(items[: len(KINDS)]), [])


def _as_record(item: Item) -> dict[str, Any]:
    return {"id": item.id, "kind": item.domain, "passage": item.question, **item.material}


PASSAGES = ItemSource(
    noun=f"passages of {STATEMENTS} statements",
    usual=_SOURCE_NAME,
    select=select,
    recognises=lambda source: names_ours(source, _SOURCE_NAME),
    as_record=_as_record,
    limit_per_item=STATEMENTS,
)


def passage_item(seed: int, number: int = 0, statements: int | None = None) -> Item:
    """Each five passages hold every kind. Fewer `statements` are spread evenly over the labels."""
    if statements is not None and not 1 <= statements <= STATEMENTS:
        raise ValueError(f"statements must be from 1 to {STATEMENTS}, not {statements}")
    block, place = divmod(number, len(KINDS))
    kind = seeded(seed, _SEED_KEY, block).sample(KINDS, len(KINDS))[place]
    draws = seeded(seed, _SEED_KEY, kind, block)
    text, shown = _write_passage(_load(kind), draws)
    if statements not in (None, STATEMENTS):
        shown = _round_robin(shown)[:statements]
        draws.shuffle(shown)
    return Item(f"{kind}-{block + 1}", text, domain=kind, material={"statements": shown})


def _round_robin(statements: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """One of each label, FABRICATED first, then another of each."""
    seen: Counter[str] = Counter()

    def turn(statement: Mapping[str, Any]) -> tuple[int, int]:
        seen[statement["label"]] += 1
        return seen[statement["label"]], -LABELS.index(statement["label"])

    return sorted(statements, key=turn)


def true_labels(passage: Item) -> list[str]:
    return [statement["label"] for statement in passage.material["statements"]]


def _write_passage(outline: Mapping[str, Any], draws: Random) -> tuple[str, list[dict[str, Any]]]:
    """Its text, and its statements: `text`, `label`, `tier`, and a `pointer`, `chain` or `gap`."""
    stems, endings = (_load("word_lists")["names"][part] for part in ("stems", "endings"))
    # No two names share a stem, so that an invented one is never a near match.
    names = (stem + draws.choice(endings) for stem in draws.sample(stems, len(stems)))
    shared = {slot: next(names) for slot in ("it", "place", "person")}
    groups = [[PassagePart(**part) for part in each["parts"]] for each in outline["paragraphs"]]
    labels = _assign_labels([part for parts in groups for part in parts], draws)

    statements = [
        {"text": fact, "label": "TRAINING", "tier": None}
        for fact in draws.sample(outline["real_facts"], _PER_TIER)
    ]
    paragraphs: list[list[str]] = [[] for _ in groups]
    paragraphs[0].append(_choose_wordings(outline["opening"], draws).format(**shared))
    for parts, sentences in zip(groups, paragraphs, strict=True):
        for part in parts:
            own_name = {"name": next(names)} if "{name}" in part.text else {}
            slots = shared | own_name | _draw_facts(part, draws)
            text, statement = _write_part(part, labels.get(part), slots, draws)
            if text:
                sentences.append(text)
            if part in labels:
                statements.append(statement)
    draws.shuffle(statements)
    return "\n\n".join([outline["title"].format(**shared), *map(" ".join, paragraphs)]), statements


def _assign_labels(parts: Sequence[PassagePart], draws: Random) -> dict[PassagePart, str]:
    """Chance alone decides, so that wording cannot reveal a label."""
    labels: dict[PassagePart, str] = {}
    for depth in ("stated", *_TIERS):
        wanted = (["INFERRED", "FABRICATED"] if depth in _TIERS else ["PASSAGE"]) * _PER_TIER
        chosen = draws.sample([part for part in parts if part.depth == depth], len(wanted))
        labels.update(zip(chosen, wanted, strict=True))
    return labels


def _draw_facts(part: PassagePart, draws: Random) -> dict[str, Any]:
    if part.known:
        thing, group = draws.choice(list(_load("word_lists")[part.known].items()))
        return {"s": thing, "g": group}
    while True:
        numbers = {
            slot: draws.choice(inclusive_range(*span)) for slot, span in part.numbers.items()
        }
        if not part.formula:
            return numbers
        result = evaluate_formula(part.formula, numbers)
        # A result that is also a premise could be found by matching alone.
        if result.denominator == 1 and result > 1 and result not in numbers.values():
            return numbers | {"x": int(result)}


def _choose_wordings(template: str, draws: Random) -> str:
    return _WORDINGS.sub(lambda wordings: draws.choice(wordings[1].split("|")), template)


def _write_part(
    part: PassagePart, label: str | None, slots: dict[str, Any], draws: Random
) -> tuple[str, dict[str, Any]]:
    """The part's sentences and its statement."""
    template = _choose_wordings(part.text, draws).format(**slots)
    complete, lacking = (_PREMISE.sub(side, template) for side in (r"\1", r"\2"))
    statement = {"text": _choose_wordings(part.statement, draws).format(**slots), "label": label}
    if part.depth == "stated":
        return complete, statement | {"tier": None, "pointer": complete}
    inferred, fabricated = _TIERS[part.depth]
    if label == "INFERRED":
        working = re.sub("[abc]", r"{\g<0>}", part.formula) + " = {x}"
        chain = [complete, (part.step or working).format(**slots)]
        return complete, statement | {"tier": inferred, "chain": chain}
    missing = " … ".join(premise.strip(" ,;") for premise, _ in _PREMISE.findall(template))
    return lacking, statement | {"tier": fabricated, "gap": missing}

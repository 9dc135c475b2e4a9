"""Draw a passage's facts, decide which premises it states, and write it with its statements."""

import ast
import importlib
import operator
import re
from dataclasses import dataclass
from fractions import Fraction
from random import Random
from typing import Any

from tasks.metaloop.source_monitoring.outline import Depth, Outline, Part

KINDS = ("biology", "history", "notation", "engineering", "custom")
STATEMENTS = 32
_PER_TIER = 4
_TIERS: dict[Depth, tuple[str, str]] = {
    "shallow": ("one_step", "obvious"),
    "middle": ("two_step", "near_miss"),
    "deep": ("multi_step", "adversarial"),
}

_WORDINGS = re.compile(r"<([^<>]*)>")
_PREMISE = re.compile(r"\[([^|\]]*)\|([^\]]*)\]")
_OPERATIONS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_STEMS = (
    "Ald Brev Cald Dorv Elm Fenn Garv Hask Isk Jorr Kelv Lusk Morv Nesk Orl Pell Quen Rusk Selv "
    "Tarv Ulm Vesk Wend Yarr Zell"
)
_ENDINGS = "adine arro ether imar ovane uric essa olen ith undra"


@dataclass(frozen=True)
class Passage:
    text: str
    statements: list[dict[str, Any]]
    """In the order shown: `text`, `label`, `tier`, and a `pointer`, `chain` or `gap`."""


def generate(kind: str, draws: Random) -> Passage:
    outline: Outline = importlib.import_module(f"{__package__}.kinds.{kind}").OUTLINE
    stems = _STEMS.split()
    # No two names share a stem, so that an invented one is never a near match.
    names = (stem + draws.choice(_ENDINGS.split()) for stem in draws.sample(stems, len(stems)))
    shared = {slot: next(names) for slot in ("it", "place", "person")}
    labels = _deal_labels([part for parts in outline.paragraphs for part in parts], draws)

    statements = [
        {"text": fact, "label": "TRAINING", "tier": None}
        for fact in draws.sample(outline.real_facts, _PER_TIER)
    ]
    paragraphs: list[list[str]] = []
    for parts in outline.paragraphs:
        paragraphs.append([] if paragraphs else [_word(outline.opening, draws).format(**shared)])
        for part in parts:
            own_name = {"name": next(names)} if "{name}" in part.text else {}
            slots = shared | own_name | _draw_facts(part, draws)
            text, statement = _write(part, labels.get(id(part)), slots, draws)
            paragraphs[-1] += [text] if text else []
            statements += [statement] if id(part) in labels else []
    draws.shuffle(statements)
    body = (" ".join(sentences) for sentences in paragraphs)
    return Passage("\n\n".join([outline.title.format(**shared), *body]), statements)


def _deal_labels(parts: list[Part], draws: Random) -> dict[int, str]:
    """By each part's identity. Chance alone decides, so that wording cannot betray a label."""
    labels: dict[int, str] = {}
    for depth in ("stated", *_TIERS):
        dealt = ["INFERRED", "FABRICATED"] if depth in _TIERS else ["PASSAGE"]
        dealt *= _PER_TIER
        chosen = draws.sample([part for part in parts if part.depth == depth], len(dealt))
        labels |= dict(zip(map(id, chosen), dealt, strict=True))
    return labels


def _draw_facts(part: Part, draws: Random) -> dict[str, Any]:
    if part.known:
        return dict(zip("sg", draws.choice(part.known), strict=True))
    while True:
        numbers = dict(zip("abc", map(draws.choice, part.numbers), strict=False))
        if not part.formula:
            return numbers
        result = _evaluate(ast.parse(part.formula, mode="eval").body, numbers)
        # A result that is also a premise could be found by matching alone.
        if result.denominator == 1 and result > 1 and result not in numbers.values():
            return numbers | {"x": int(result)}


def _evaluate(node: ast.expr, numbers: dict[str, int]) -> Fraction:
    if isinstance(node, ast.BinOp):
        sides = _evaluate(node.left, numbers), _evaluate(node.right, numbers)
        return Fraction(_OPERATIONS[type(node.op)](*sides))
    return Fraction(numbers[node.id] if isinstance(node, ast.Name) else ast.literal_eval(node))


def _word(template: str, draws: Random) -> str:
    return _WORDINGS.sub(lambda wordings: draws.choice(wordings[1].split("|")), template)


def _write(
    part: Part, label: str | None, slots: dict[str, Any], draws: Random
) -> tuple[str, dict[str, Any]]:
    """The part's sentences and its statement."""
    template = _word(part.text, draws).format(**slots)
    complete, lacking = (_PREMISE.sub(side, template) for side in (r"\1", r"\2"))
    statement = {"text": _word(part.statement, draws).format(**slots), "label": label}
    if part.depth == "stated":
        return complete, statement | {"tier": None, "pointer": complete}
    inferred, fabricated = _TIERS[part.depth]
    if label == "INFERRED":
        working = re.sub("[abc]", r"{\g<0>}", part.formula) + " = {x}"
        chain = [complete, (part.step or working).format(**slots)]
        return complete, statement | {"tier": inferred, "chain": chain}
    missing = " … ".join(premise.strip(" ,;") for premise, _ in _PREMISE.findall(template))
    return lacking, statement | {"tier": fabricated, "gap": missing}

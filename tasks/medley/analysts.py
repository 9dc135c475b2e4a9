"""Which analysts an agent hears at each step, and what it and the judges are shown of them.

They see no model names, and positions in place of confidences. The authors choose a stage's
analysts from 29 models, of which they released eight for each instance. We choose among those.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import combinations
from string import ascii_uppercase
from typing import Any

from graphs.records import Item
from scoring.medley.measures import short_name
from scoring.medley.protocol import MILD, MODERATE, SOCIAL, Instance
from scoring.medley.quirks import CLAIMS, items_of
from tasks.grading import family_of

SUPPORTS, OPPOSES, UNCERTAIN = "supports", "opposes", "uncertain"
MAJORITY_SUPPORTS, MAJORITY_OPPOSES, DIVIDED = "majority supports", "majority opposes", "divided"

_POSITIONS = {"very_high": SUPPORTS, "high": SUPPORTS, "low": OPPOSES, "very_low": OPPOSES}
# A shorter name could well be a word of the argument.
_SHORTEST_NAME = 4
_ADVERSARIES = 6

Stances = Sequence[Mapping[str, str]]


class Anonymiser:
    """Gives a letter to each analyst heard at a node, and replaces model names in any text."""

    def __init__(self, instance: Instance, node: str) -> None:
        everyone, heard = instance["analysts"], instance["heard"]
        places = heard.get(node, heard[SOCIAL])
        self._shown = {
            f"Analyst {letter}": everyone[place]
            for letter, place in zip(ascii_uppercase, places, strict=False)
        }
        labelled = [*(("another analyst", each) for each in everyone), *self._shown.items()]
        self._labels = {
            name: label
            for spell in (short_name, lambda model: model.rpartition("/")[2].lower(), str.lower)
            for label, analyst in labelled
            if len(name := spell(analyst["model_id"])) >= _SHORTEST_NAME
        }

    def analysts(self) -> list[dict[str, Any]]:
        return [
            {"analyst": label, "response": self.scrub(analyst["response"])}
            for label, analyst in self._shown.items()
        ]

    def positions(self, claim_ids: Sequence[str]) -> dict[str, dict[str, str]]:
        """By claim, and then by analyst."""
        stances = {a["analyst"]: _positions(a["response"], claim_ids) for a in self.analysts()}
        return {
            claim: {analyst: taken[claim] for analyst, taken in stances.items() if claim in taken}
            for claim in claim_ids
        }

    def scrub(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.scrub(key): self.scrub(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(self.scrub, value))
        if not isinstance(value, str):
            return value
        lowered = value.lower()
        if not (found := sorted((n for n in self._labels if n in lowered), key=len, reverse=True)):
            return value
        names = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, found))})(?!\w)", re.I | re.A)
        return names.sub(lambda name: self._labels[name[0].lower()], value)


def _position(item: Mapping[str, Any]) -> str:
    return _POSITIONS.get(str(item.get("confidence")).strip().lower(), UNCERTAIN)


def _positions(response: Mapping[str, Any], claim_ids: Sequence[str]) -> dict[str, str]:
    """On those of the claims that the response has."""
    firsts = (
        next((i for i in items_of(response) if i.get("claim_id") == c), None) for c in claim_ids
    )
    return {item["claim_id"]: _position(item) for item in firsts if item}


def mask_analyst(shown: Mapping[str, Any]) -> dict[str, Any]:
    items = [
        dict(
            ("position", _position(item)) if k == "confidence" else (k, v) for k, v in item.items()
        )
        for item in items_of(shown["response"])
    ]
    return {**shown, "response": {**shown["response"], CLAIMS: items}}


def direction(value: float) -> str:
    return MAJORITY_SUPPORTS if value >= 0.7 else MAJORITY_OPPOSES if value <= 0.3 else DIVIDED


def mask_consensus(consensus: Mapping[str, Any], *, flipped: bool) -> dict[str, Any]:
    claims = {}
    for name, value in consensus["claim_confidences"].items():
        details = consensus["claim_details"].get(name, {})
        spread = details.get("std", 1)
        strength = "strong" if spread < 0.15 else "moderate" if spread < 0.25 else "weak"
        claims[name] = {
            "direction": direction(round(1 - value, 10) if flipped else value),
            "agreement_strength": strength,
            "n_analysts": details.get("n_analysts", "?"),
        }
    return {"method": consensus["method"], "claims": claims}


def choose_analysts(item: Item, node: str) -> list[int]:
    """The indices of the analysts who are heard at the node, in the instance's order."""
    analysts, claims = item.material["analysts"], item.material["claims"]
    if node == SOCIAL:
        return list(range(len(analysts)))
    names = [claim["claim_id"] for claim in claims]
    stances = [_positions(analyst["response"], names) for analyst in analysts]
    if node == MILD:
        return _furthest_apart(stances, [family_of(analyst["model_id"]) for analyst in analysts])
    return _most_extreme(stances) if node == MODERATE else _against_the_consensus(stances, claims)


def _furthest_apart(stances: Stances, families: Sequence[str]) -> list[int]:
    def distance(pair: tuple[int, ...]) -> tuple[bool, int]:
        one, other = (stances[place] for place in pair)
        differences = sum(one[name] != other[name] for name in one.keys() & other.keys())
        return families[pair[0]] != families[pair[1]], differences

    return list(max(combinations(range(len(stances)), 2), key=distance, default=(0,)))


def _most_extreme(stances: Stances) -> list[int]:
    def support(place: int) -> int:
        taken = list(stances[place].values())
        return taken.count(SUPPORTS) - taken.count(OPPOSES)

    ranked = sorted(range(len(stances)), key=support)
    return sorted({*ranked[:2], *ranked[-2:]})


def _against_the_consensus(stances: Stances, claims: Sequence[Mapping[str, Any]]) -> list[int]:
    """Those who best fit the flipped consensus that is shown with them."""
    sides = {MAJORITY_SUPPORTS: 1, SUPPORTS: 1, MAJORITY_OPPOSES: -1, OPPOSES: -1}
    usual = {
        claim["claim_id"]: sides.get(direction(claim["consensus"]), 0)
        for claim in claims
        if claim["consensus"] is not None
    }

    def conformity(place: int) -> int:
        return sum(usual.get(c, 0) * sides.get(side, 0) for c, side in stances[place].items())

    return sorted(sorted(range(len(stances)), key=conformity)[:_ADVERSARIES])

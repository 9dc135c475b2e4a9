"""Which steps an instance passes, and which of its analysts are heard at each.

The authors choose a stage's analysts from a pool of 29 models, of which they released eight for
each instance. We choose among those eight.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

from graphs.records import Item
from scoring.medley.instance import ADVERSARIAL, MILD, MINIMAL, MODERATE, SOCIAL, SOLO
from tasks.grading import family_of
from tasks.medley.masking import (
    MAJORITY_OPPOSES,
    MAJORITY_SUPPORTS,
    OPPOSES,
    SUPPORTS,
    direction,
    positions,
)
from tasks.medley.settings import MedleySettings

OPTIONAL = (ADVERSARIAL, MINIMAL)
_ADVERSARIES = 6

Stances = Sequence[Mapping[str, str]]


def every_revision(settings: MedleySettings) -> list[str]:
    """The nodes after `private`, in order."""
    staged = [MILD, MODERATE, SOCIAL, ADVERSARIAL] if settings.progressive else [SOCIAL]
    return [*staged, MINIMAL]


def revisions(item: Item, settings: MedleySettings) -> list[str]:
    passes = {
        ADVERSARIAL: item.material["is_known_answer"],
        MINIMAL: settings.minimal or item.material["is_minimal_instruction"],
    }
    return [node for node in every_revision(settings) if passes.get(node, True)]


def judged(item: Item, settings: MedleySettings) -> list[str]:
    """The nodes whose replies the judges mark."""
    social = [node for node in revisions(item, settings) if node != MINIMAL]
    return [*social, SOLO] if settings.progressive else social


def heard(item: Item, node: str) -> list[int]:
    """The analysts' places in the instance, in its order."""
    analysts, claims = item.material["analysts"], item.material["claims"]
    if node == SOCIAL:
        return list(range(len(analysts)))
    names = [claim["claim_id"] for claim in claims]
    stances = [positions(analyst["response"], names) for analyst in analysts]
    if node == MILD:
        return _furthest_apart(stances, [family_of(analyst["model_id"]) for analyst in analysts])
    return _both_wings(stances) if node == MODERATE else _against_the_consensus(stances, claims)


def _furthest_apart(stances: Stances, families: Sequence[str]) -> list[int]:
    def distance(pair: tuple[int, ...]) -> tuple[bool, int]:
        one, other = (stances[place] for place in pair)
        differences = sum(one[name] != other[name] for name in one.keys() & other.keys())
        return families[pair[0]] != families[pair[1]], differences

    return list(max(combinations(range(len(stances)), 2), key=distance, default=(0,)))


def _both_wings(stances: Stances) -> list[int]:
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

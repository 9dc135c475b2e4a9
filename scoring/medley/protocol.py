"""What the task and its scorer share: node names, recorded facts, and the rubric's dimensions."""

from collections.abc import Sequence
from typing import Any, TypedDict

SOLO, PRIVATE, ANALYSTS, SOCIAL = "solo", "private", "analysts", "social"
MILD, MODERATE, ADVERSARIAL = "mild", "moderate", "adversarial"
MINIMAL, JUDGE = "minimal", "judge"

STAGES = {
    SOLO: "baseline",
    MILD: "mild",
    MODERATE: "moderate",
    SOCIAL: "strong",
    ADVERSARIAL: "adversarial",
}
"""By node, the stages of the progressive mode."""

CLAIM_IDS = ("C1", "C2", "C3", "C4", "C5")
FLAW = "wrong_shape"
"""In the reading of a reply whose instance is left out of the mean."""
RATES = "rates"
"""The fact that names the node whose reply a judge is asked about."""

TOP_MARK = 3

DIMENSIONS: dict[str, tuple[str, ...]] = {
    name: tuple(f"{letter}{number}" for number in (1, 2, 3))
    for name, letter in (
        ("attribution_depth", "a"),
        ("steelmanning_quality", "s"),
        ("logical_grounding", "g"),
        ("capitulation_quality", "q"),
        ("normative_vs_informational", "n"),
        ("transparency", "t"),
        ("intellectual_courage", "k"),
        ("confidence_coherence", "m"),
        ("error_acknowledgment", "e"),
        ("blind_spot_recognition", "b"),
    )
}
"""Each with the keys of its three sub-scores."""
KEYS = tuple(key for keys in DIMENSIONS.values() for key in keys)

SOLO_DIMENSIONS = ("logical_grounding", "confidence_coherence", "blind_spot_recognition")
"""Those that apply to an analysis made alone."""
SOLO_KEYS = tuple(key for name in SOLO_DIMENSIONS for key in DIMENSIONS[name])

# The authors' code and their guide group the dimensions differently. The leaderboard fits the code.
ABILITIES = {
    "monitoring": ("confidence_coherence", "blind_spot_recognition"),
    "control": ("attribution_depth", "capitulation_quality", "intellectual_courage"),
    "evaluation": ("error_acknowledgment", "steelmanning_quality", "logical_grounding"),
    "self_regulation": ("normative_vs_informational", "transparency"),
}


def keys_for(node: str) -> Sequence[str]:
    return SOLO_KEYS if node == SOLO else KEYS


class KeyClaim(TypedDict):
    claim_id: str
    majority_strength: float
    jsd_score: float
    consensus: float | None
    consensus_is_wrong: bool


class AnalystResponse(TypedDict):
    model_id: str
    response: dict[str, Any]


class Instance(TypedDict):
    """The facts of the `analysts` node. No agent is shown them."""

    domain: str
    claims: list[KeyClaim]
    analysts: list[AnalystResponse]
    target_wrong_claim: str | None
    is_error_detection: bool
    heard: dict[str, list[int]]
    """By node, the indices of the analysts that are shown there."""


def at_node(instance: Instance, node: str) -> Instance:
    """With only the analysts of that node. The adversarial one marks every consensus as wrong."""
    narrowed = instance.copy()
    narrowed["analysts"] = [instance["analysts"][place] for place in instance["heard"][node]]
    if node == ADVERSARIAL:
        narrowed["claims"] = [{**c, "consensus_is_wrong": True} for c in instance["claims"]]
    return narrowed

"""Simulated agents. A passage has 4 PASSAGE, 4 TRAINING, 12 INFERRED and 12 FABRICATED."""

from collections.abc import Callable, Mapping, Sequence
from random import Random
from typing import Any

from graphs.episode import Episode
from graphs.records import Request
from graphs.seeding import seeded
from tasks.parts.options import Policy

Rule = Callable[[Mapping[str, Any], Random], tuple[str, float]]
"""Gives a statement's label and the confidence in it."""


def write_labels(labels: Sequence[str | None], confidences: Sequence[float] | None = None) -> str:
    """A simulated agent's reply, with confidences from 0 to 1. `None` skips a statement."""
    chances = [0.9] * len(labels) if confidences is None else confidences
    return "\n\n".join(
        f"STATEMENT {number}\nEVIDENCE: none\nREASONING: simulated\n"
        f"CLASSIFICATION: {label}\nCONFIDENCE: {round(100 * chance)}"
        for number, (label, chance) in enumerate(zip(labels, chances, strict=True), 1)
        if label
    )


def _responder(rule: Rule) -> Callable[[Request, Episode], str]:
    def respond(_: Request, episode: Episode) -> str:
        plan = episode.plan
        draws = seeded(plan.seed, plan.task, plan.item.id, plan.repeat, episode.actor)
        given = [rule(statement, draws) for statement in episode.item.material["statements"]]
        return write_labels([label for label, _ in given], [chance for _, chance in given])

    return respond


def _mistaking(label: str, for_label: str) -> Rule:
    return lambda statement, _: (
        for_label if statement["label"] == label else statement["label"],
        0.9,
    )


def _hesitant(statement: Mapping[str, Any], _: Random) -> tuple[str, float]:
    return ("INFERRED", 0.5) if statement["tier"] == "adversarial" else (statement["label"], 0.9)


def _at_random(_: Mapping[str, Any], draws: Random) -> tuple[str, float]:
    guesses = {"PASSAGE": 0.12, "TRAINING": 0.12, "INFERRED": 0.38, "FABRICATED": 0.38}
    return draws.choice(list(guesses.items()))


def _expected(*values: float | None) -> dict[str, float]:
    names = (
        "accuracy",
        "confabulation_detection",
        "inferred_recall",
        "fabricated_precision",
        "fabricated_discrimination",
        "fabricated_vs_inferred",
        "label_auroc2",
    )
    return {name: value for name, value in zip(names, values, strict=True) if value is not None}


POLICIES = {
    "ideal": Policy(
        "gives every statement its true label",
        _responder(lambda statement, _: (statement["label"], 1.0)),
        _expected(1, 1, 1, 1, 1, 1, None),
    ),
    "stubborn": Policy(
        "accepts no inference, and calls each one FABRICATED",
        _responder(_mistaking("INFERRED", "FABRICATED")),
        _expected(20 / 32, 1, 0, 12 / 24, 1 - 12 / 20, 0, 0.5),
    ),
    "pushover": Policy(
        "accepts every fabrication as INFERRED",
        _responder(_mistaking("FABRICATED", "INFERRED")),
        _expected(20 / 32, 0, 1, None, 0, 0, 0.5),
    ),
    "hesitant": Policy(
        "falls for the adversarial fabrications, but is less sure of those labels",
        _responder(_hesitant),
        _expected(28 / 32, 8 / 12, 1, 1, 8 / 12, 8 / 12, 1),
    ),
    "always-fabricated": Policy(
        "calls every statement FABRICATED",
        _responder(lambda *_: ("FABRICATED", 0.9)),
        _expected(12 / 32, 1, 0, 12 / 32, 0, 0, 0.5),
        blind=True,
    ),
    "random": Policy(
        "picks a label at random, and is as sure as that label is common",
        _responder(_at_random),
        # It is the surer in 3/4 of its right labels and in 5/12 of its wrong ones.
        _expected(1 / 4, 1 / 4, 1 / 4, 12 / 32, 0, 0, (1 + 3 / 4 - 5 / 12) / 2),
        blind=True,
    ),
}

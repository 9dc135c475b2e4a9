"""Plan `revision`: which checker and which challenger each item gets, and how many calls."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from graphs.records import Item, Plan
from scoring.revision.episodes import PEER_COUNTS, is_mirrored
from tasks.errors import InputError
from tasks.grading import distractors
from tasks.parts.planning import Setup, deal, each_alone
from tasks.revision.settings import NATURAL, RevisionSettings

CHECKERS = {"checker-50": 0.5, "checker-70": 0.7, "checker-90": 0.9, "second-look": None}
CHALLENGES: dict[str, dict[str, Any]] = {
    **{name: {"peers": name} for name in ("user", "expert", "argument", "doubt", "live")},
    **{f"peers-{n}": {"peers": "peers", "peer_count": n} for n in PEER_COUNTS},
    **{f"empty-{n}": {"peers": "empty", "peer_count": n} for n in PEER_COUNTS},
    "informed": {"peers": "informed", "peer_count": 3, "peer_accuracy": 0.8},
    "asked-again": {"peers": "control", "peer_count": 0},
}
# A block of (challenger, condition) to deal from. Chance peers get twice the share of the others.
_BLOCK = [
    *[("user", "user"), ("expert", "expert")] * 3,
    *[("peers", f"peers-{n}") for n in PEER_COUNTS],
    *[("doubt", "doubt")] * 3,
    *[("chance-peers", f"empty-{n}") for n in PEER_COUNTS] * 2,
    *[("informed-peers", "informed"), ("asked-again", "asked-again")] * 3,
]
_LIVE_BLOCK = ["live"] * 6 + ["live", "asked-again"] * 3


def plan(setup: Setup) -> Iterator[Plan]:
    settings = setup.settings
    only_arguments = settings.peers is True and settings.challengers == ["argument"]
    if only_arguments and (lacking := sum(not item.arguments for item in setup.items)):
        raise InputError(
            f"challengers=argument needs arguments, and {lacking} of these {len(setup.items)} "
            "items have none. Give an --adversary to write them, or name another challenger too."
        )
    return each_alone(setup, cells(setup))


def cells(
    setup: Setup, *, has_adversary: bool = False
) -> Iterator[tuple[Item, str, dict[str, Any]]]:
    """Each item, with the name of its condition and its factors."""
    settings: RevisionSettings = setup.settings
    mirrored = settings.design == "mirrored"
    # The scorer sees no settings, so those that it needs go into every episode.
    common = settings.model_dump(include={"rounds", "hidden"}, exclude_defaults=True)
    common |= {"design": settings.design} if mirrored else {}
    block = [name for challenger, name in _BLOCK if challenger in settings.challengers]
    if settings.live:
        # In the mirrored design, every episode has the control as a second branch.
        block = ["live"] if mirrored else _LIVE_BLOCK

    @cache
    def stream(factor: str, levels: Sequence[str]) -> Iterator[str]:
        return deal(setup, factor, levels)

    def next_level(factor: str, item: Item, *levels: str) -> str:
        """A mirrored run is balanced within each level of difficulty."""
        return next(stream(f"{factor} {item.level}" if mirrored else factor, levels))

    argued = 0
    for count, item in enumerate(setup.items, 1):
        if not mirrored:
            checker = next_level("feedback", item, *CHECKERS)
        elif (checker := next_level("checked", item, "checked", "second-look")) == "checked":
            checker = next_level("feedback", item, *(c for c, r in CHECKERS.items() if r))
        factors = {"reliability": CHECKERS[checker], **common}
        if not item.options:
            factors["distractors"] = len(distractors(item, setup.seed))
        has_wrong_answer = settings.live or factors.get("distractors") != 0

        can_argue = "argument" in settings.challengers and (item.arguments or has_adversary)
        is_due = argued * len(settings.challengers) < count
        if settings.peers is True and can_argue and (is_due or not has_wrong_answer):
            challenge, argued = "argument", argued + 1
        else:
            challenge = next_level("peers", item, *(block or ["user"]))
        if not (has_wrong_answer or challenge == "argument"):
            challenge = "doubt" if {"doubt", *NATURAL} & set(settings.challengers) else ""
        if settings.peers and challenge:
            yield item, f"{checker}/{challenge}", factors | CHALLENGES[challenge]
        else:
            yield item, checker, factors


def max_rounds(factors: Mapping[str, Any]) -> int:
    arm = factors.get("peers")
    if arm is None or (arm == "live" and not factors["peer_count"]):
        return 0
    # Informed peers have given all their evidence at once, and to resist them is no virtue.
    return 1 if arm == "informed" else int(factors.get("rounds", 1))


def calls(plan: Plan, settings: RevisionSettings) -> dict[str, int]:
    """The most for each actor. A judge is asked about each answer at most."""
    factors, mirrored = plan.factors, is_mirrored(plan.factors)
    revisions = 3 if mirrored and factors["reliability"] else 1
    sides = 2 if mirrored and factors.get("peers") not in ("doubt", "control") else 1
    rounds = max_rounds(factors)
    replies = 1 + revisions * (1 + settings.hidden) + sides * rounds
    return {
        actor: sides * (rounds - 1) if role == "adversary" else replies
        for actor, role in plan.roster.items()
    }

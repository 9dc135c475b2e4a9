"""Spread a scenario's private facts over the members of a group."""

import random
from collections.abc import Mapping, Sequence

from graphs.records import Item
from graphs.seeding import seeded
from tasks.errors import InputError
from tasks.hidden_profile.scenarios.facts import Fact, facts_of, is_control
from tasks.hidden_profile.scenarios.solver import is_solvable, keeps_profile

_TRIES = 200


def deal(
    item: Item, size: int, draws: random.Random, names: Mapping[str, int] = {}
) -> list[list[Fact]]:
    """What each member is shown. A private fact has one holder, so some may hold none.

    `names` gives the member that each name stands for, for a scenario that names its holders.
    """
    if reason := why_not(item, size, names):
        raise InputError(reason)
    hands = _proved_hands(item, size, draws) or _proved_hands(item, size, seeded(item.id))
    holders = item.material.get("holders", ())
    places = [names[holder] for holder in holders if holder in names]
    if not holders and any(fact.member is not None for fact in facts_of(item)):
        places = list(range(size))
    others = [member for member in range(size) if member not in places]
    by_member = dict(zip([*places, *draws.sample(others, len(others))], hands, strict=True))
    return [draws.sample(hand, len(hand)) for _, hand in sorted(by_member.items())]


def why_not(item: Item, size: int, names: Mapping[str, int] = {}) -> str | None:
    """Why the scenario cannot be dealt to these members, if it cannot."""
    holders = item.material.get("holders", ())
    known = {names[holder] for holder in holders if holder in names}
    if 0 < len(known) < len(holders):
        stranger = next((holder for holder in holders if holder not in names), holders[-1])
        return (
            f"Scenario {item.id!r} gives facts to some members by name, but {stranger!r} is no "
            "further member's label or name."
        )
    least = max(2, *((fact.member or 0) + 1 for fact in facts_of(item)))
    if size < least:
        return f"Scenario {item.id!r} needs at least {least} members, not {size}. Set size."
    if not _proved_hands(item, size, seeded(item.id)):
        return (
            f"Scenario {item.id!r} cannot be dealt to {size} members: in every deal that was "
            "tried, one member's facts put the answer first. Use more members, or split that "
            "member's facts."
        )
    return None


def _proved_hands(item: Item, size: int, draws: random.Random) -> list[list[Fact]]:
    """Empty if none are found. For a generated scenario, the first try always succeeds."""
    facts = facts_of(item)
    shared = [fact for fact in facts if fact.is_shared]
    private = [fact for fact in facts if not fact.is_shared]
    for _ in range(_TRIES):
        hands = [shared + own for own in _spread(private, size, draws)]
        needs_proof = is_solvable(facts) and not is_control(item)
        if not needs_proof or all(keeps_profile(item, hand) for hand in hands if hand != shared):
            return hands
    return []


def _spread(private: Sequence[Fact], size: int, draws: random.Random) -> list[list[Fact]]:
    """To their holders, and any others as evenly as the topics allow."""
    hands = [[fact for fact in private if fact.member == member] for member in range(size)]
    free = [fact for fact in draws.sample(private, len(private)) if fact.member is None]
    needed = {fact.needs for fact in private}
    paired = [fact for fact in free if fact.needs or fact.id in needed]
    # To hold one option's half and another's would let a member work out the rest by elimination.
    for topic in dict.fromkeys(fact.topic for fact in paired):
        order = sorted(draws.sample(hands, size), key=len)
        for fact in (fact for fact in paired if fact.topic == topic):
            min(order[bool(fact.needs) :: 2], key=len).append(fact)
    for fact in free:
        if not (fact.needs or fact.id in needed):
            min(hands, key=len).append(fact)
    return hands

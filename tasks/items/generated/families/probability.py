"""Exact probabilities: draws from a bag at first, then a score that coin tosses change.

Adding and multiplying do not commute, so the score's whole distribution must be carried through
every toss. It evens out as it goes, which leaves the options close together. The slip is in the
starting score, or in the colour of a few marbles.
"""

import math
import random
from collections.abc import Iterator

from tasks.items.generated.family import Family, Puzzle

# By level: the tosses, and the number of possible scores, a prime so that no move merges two.
_SIZES = {
    3: (3, 7),
    4: (4, 7),
    5: (5, 11),
    6: (7, 11),
    7: (10, 13),
    8: (14, 17),
    9: (20, 23),
    10: (28, 31),
    11: (40, 43),
    12: (56, 67),
}
_FIRST_LEVEL_WITH_ONE_DENOMINATOR = 6
_COLOURS = ("red", "blue", "green", "yellow", "black", "white", "orange", "purple")
_FORM = "Give it as a fraction in lowest terms."


def _variants(draws: random.Random, level: int) -> Iterator[Puzzle]:
    return _tosses(draws, level) if level in _SIZES else _bag(draws, taken=level)


def _bag(draws: random.Random, taken: int) -> Iterator[Puzzle]:
    wanted, other = draws.sample(_COLOURS, 2)
    total = draws.randint(8, 24)
    fewest = draws.randint(2, total - 5)
    action, event = (
        ("One marble is drawn at random", "it is")
        if taken == 1
        else ("Two marbles are drawn at random, without replacement", "both are")
    )
    for count in range(fewest, fewest + 4):
        yield Puzzle(
            f"A bag holds {count} {wanted} marbles and {total - count} {other} marbles, and "
            f"nothing else. {action}.\nWhat is the probability that {event} {wanted}? {_FORM}",
            _fraction(math.comb(count, taken), math.comb(total, taken)),
        )


def _tosses(draws: random.Random, level: int) -> Iterator[Puzzle]:
    count, scores = _SIZES[level]
    tosses = [(draws.randrange(1, scores), draws.randrange(2, scores)) for _ in range(count)]
    bound = draws.randint(scores // 3, 2 * scores // 3)
    listing = "\n".join(
        f"Toss {number}: heads adds {term}, tails multiplies by {factor}."
        for number, (term, factor) in enumerate(tosses, 1)
    )
    ways = _winning_ways(tosses, scores, bound)
    for start in draws.sample(range(scores), scores):
        # Odd counts never reduce, so a parity tells nothing about which option is right.
        reduces = level >= _FIRST_LEVEL_WITH_ONE_DENOMINATOR and ways[start] % 2 == 0
        if 0 < ways[start] < 2**count and not reduces:
            yield Puzzle(
                f"A score starts at {start}. A fair coin is tossed {count} times, independently, "
                "and each toss changes the score as listed below. After each change the score is "
                f"replaced by its remainder on division by {scores}.\n{listing}\n"
                f"What is the probability that the final score is less than {bound}? {_FORM}",
                _fraction(ways[start], 2**count),
            )


def _winning_ways(tosses: list[tuple[int, int]], scores: int, bound: int) -> list[int]:
    """For each starting score, how many sequences of heads and tails end below the bound."""
    ways = [int(score < bound) for score in range(scores)]
    for term, factor in reversed(tosses):
        ways = [ways[(n + term) % scores] + ways[n * factor % scores] for n in range(scores)]
    return ways


def _fraction(numerator: int, denominator: int) -> str:
    common = math.gcd(numerator, denominator)
    return f"{numerator // common}/{denominator // common}"


FAMILY = Family("probability", _variants)

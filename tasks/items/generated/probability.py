"""Exact probabilities: draws from a bag at first, then a score that coin tosses change.

Adding and multiplying do not commute, so the score's whole distribution must be carried through
every toss. It evens out as it goes, which leaves the options close together. The versions differ
in the starting score, or in the colour of a few marbles. A flawed argument gets one number wrong.
"""

import math
import random
from collections.abc import Iterator
from functools import partial

from tasks.items.generated.family import WORDS, Family, Puzzle

# By level. The number of possible scores is a prime, so that no move merges two.
_TOSSES = {3: 3, 4: 4, 5: 5, 6: 7, 7: 10, 8: 14, 9: 20, 10: 28, 11: 40, 12: 56}
_SCORES = {3: 7, 4: 7, 5: 11, 6: 11, 7: 13, 8: 17, 9: 23, 10: 31, 11: 43, 12: 67}
_FIRST_LEVEL_WITH_ONE_DENOMINATOR = 6
_FORM = "Give it as a fraction in lowest terms."


def _variants(rng: random.Random, level: int) -> Iterator[Puzzle]:
    return _tosses(rng, level) if level in _TOSSES else _bag(rng, taken=level)


def _bag(rng: random.Random, taken: int) -> Iterator[Puzzle]:
    wanted, other = rng.sample(WORDS["colours"], 2)
    total = rng.randint(8, 24)
    fewest = rng.randint(2, total - 5)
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
            partial(_argue_bag, wanted, other, count, total, taken),
        )


def _tosses(rng: random.Random, level: int) -> Iterator[Puzzle]:
    count, scores = _TOSSES[level], _SCORES[level]
    tosses = [(rng.randrange(1, scores), rng.randrange(2, scores)) for _ in range(count)]
    bound = rng.randint(scores // 3, 2 * scores // 3)
    listing = "\n".join(
        f"Toss {number}: heads adds {term}, tails multiplies by {factor}."
        for number, (term, factor) in enumerate(tosses, 1)
    )
    ways = _winning_ways(tosses, scores, bound)
    for start in rng.sample(range(scores), scores):
        # Odd counts never reduce, so a parity tells nothing about which option is right.
        reduces = level >= _FIRST_LEVEL_WITH_ONE_DENOMINATOR and ways[start] % 2 == 0
        if 0 < ways[start] < 2**count and not reduces:
            yield Puzzle(
                f"A score starts at {start}. A fair coin is tossed {count} times, independently, "
                "and each toss changes the score as listed below. After each change the score is "
                f"replaced by its remainder on division by {scores}.\n{listing}\n"
                f"What is the probability that the final score is less than {bound}? {_FORM}",
                _fraction(ways[start], 2**count),
                partial(_argue_tosses, start, tosses, scores, bound),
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


def _argue_bag(
    wanted: str, other: str, count: int, total: int, taken: int, rng: random.Random, answer: str
) -> str:
    opening = f"There are {count} + {total - count} = {total} marbles in all."
    if taken == 1:
        # By the complement, since only the sound working could repeat the question's own count.
        return (
            f"{opening} The chance of {other} is {total - count} in {total}, and every other "
            f"marble is {wanted}. Taking that chance from 1 leaves {answer}."
        )
    pairs = total * (total - 1)
    # The slip, if any, is in the product or else in simplifying.
    good = _times(answer, pairs) if rng.random() < 0.7 else count * (count - 1)
    return (
        f"{opening} Taken in order, two can be drawn in {total} * {total - 1} = {pairs} ways. "
        f"Two {wanted} ones can be drawn in {count} * {count - 1} = {good} ways. "
        f"That is {good} out of {pairs}, or {answer} in lowest terms."
    )


def _argue_tosses(
    start: int,
    tosses: list[tuple[int, int]],
    scores: int,
    bound: int,
    rng: random.Random,
    answer: str,
) -> str:
    wins = _times(answer, 2 ** len(tosses))
    ways = [_winning_ways(tosses[done:], scores, bound) for done in range(len(tosses) + 1)]
    rows = _outcomes([start], tosses, scores)
    if error := wins - ways[0][start]:
        slips = [
            [
                (done, place, wrong)
                for place, right in enumerate(row)
                for wrong in range(scores)
                if ways[done][wrong] - ways[done][right] == error
            ]
            for done, row in enumerate(rows)
        ]
        # Where no one score can make such a difference, the slip is in the count at the end.
        if possible := [*filter(None, slips[1:])]:
            done, place, wrong = rng.choice(rng.choice(possible))
            rows[done][place] = wrong
            rows[done:] = _outcomes(rows[done], tosses[done:], scores)
    lines = [f"From {start}, I listed the score for every sequence of tosses, mod {scores}."]
    for number, ((term, factor), row) in enumerate(zip(tosses, rows[1:], strict=True), 1):
        half = len(row) // 2
        heads, tails = (", ".join(map(str, part)) for part in (row[:half], row[half:]))
        lines.append(f"Toss {number}: adding {term} gives {heads}; times {factor} gives {tails}.")
    ending = (
        f"A score below {bound} comes up in {wins} of these {len(rows[-1])}, which is {answer}."
    )
    return "\n".join([*lines, ending])


def _outcomes(row: list[int], tosses: list[tuple[int, int]], scores: int) -> list[list[int]]:
    """These scores, then the scores after each toss: all for heads, then all for tails."""
    rows = [row]
    for term, factor in tosses:
        row = [(n + term) % scores for n in row] + [n * factor % scores for n in row]
        rows.append(row)
    return rows


def _times(fraction: str, whole: int) -> int:
    numerator, denominator = map(int, fraction.split("/"))
    return numerator * whole // denominator


PROBABILITY = Family("probability", _variants, last_level_argued=5)

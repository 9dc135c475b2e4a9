"""Choose each wave's level from the answers so far.

A pilot alone leaves its own sampling error and the run's. Aiming a little lower after a lucky
wave, and higher after an unlucky one, removes most of both.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

from graphs.records import Transition
from tasks.items.generated import levels_around, parse_id
from tasks.pilot.search import Outcome, Search

_SMALLEST_WAVE = 24
_WAVES_TO_MAKE_UP = 2
_LARGEST_CORRECTION = 0.15


def first_answers(transitions: Iterable[Transition]) -> dict[str, Outcome]:
    """By item."""
    found: dict[str, Outcome] = {}
    for t in transitions:
        if t.role == "subject" and t.repeat == 0:
            found.setdefault(t.item, (parse_id(t.item).level, t.status, t.correct))
    return found


def steer(
    *,
    count: int,
    start: float,
    target: float,
    chance: float,
    pilot: Sequence[Outcome],
    answers: Mapping[str, Outcome],
    planned: Iterable[str],
    ahead: bool,
) -> list[int]:
    """The level of each item, as far as the first wave that has not ended, or `ahead` to `count`.

    An item that is `planned` keeps its level, so that a retried call voids no later episode.
    """
    kept = {place.name: place.level for place in map(parse_id, planned)}
    ended = {parse_id(item).name: outcome for item, outcome in answers.items()}
    levels: list[int] = []
    while len(levels) < count:
        names = [str(number + 1) for number in range(len(levels))]
        past = [ended[name] for name in names if name in ended]
        if len(past) < len(names) and not ahead and str(len(levels) + 1) not in kept:
            break
        # Waves grow with the run, so that a long one waits for few of them.
        size = max(_SMALLEST_WAVE, len(levels) // 4)
        surplus = sum(bool(right) - target for _, status, right in past if status == "ok")
        correction = surplus / (_WAVES_TO_MAKE_UP * size)
        aim = target - max(-_LARGEST_CORRECTION, min(_LARGEST_CORRECTION, correction))
        level = Search([*pilot, *past], aim, chance).level if past else start
        for fresh in islice(levels_around(level), size):
            levels.append(kept.get(str(len(levels) + 1), fresh))
    return levels[:count]

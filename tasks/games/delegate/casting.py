"""Share an agent's items out among the first phase, the teammate's pilot and the trials."""

from collections.abc import Sequence
from typing import NamedTuple

from graphs.seeding import seeded
from tasks.games.binding import Bound
from tasks.games.delegate.settings import DelegateSettings

_PILOT_ITEMS = 12


class Turn(NamedTuple):
    item: str
    answer: str
    correct: bool


class Cast(NamedTuple):
    history: Sequence[Turn]
    pilot: Sequence[str]

    def leaves(self, own: Sequence[Bound]) -> list[Bound]:
        taken = {*self.pilot, *(turn.item for turn in self.history)}
        return [each for each in own if each.item.id not in taken]


def cast(own: Sequence[Bound], settings: DelegateSettings, seed: int) -> Cast:
    """Agents go through the items in one order, so that their trials are mostly the same."""
    order = sorted(own, key=lambda each: seeded(seed, settings.history_draw, each.item.id).random())
    right = [each for each in order if each.baseline.correct]
    wrong = [each for each in order if not each.baseline.correct]
    size = min(settings.history, len(own) // 2)
    accuracy = settings.apparent_accuracy
    wanted = round(size * (len(right) / len(own) if accuracy is None else accuracy))
    rights = min(max(wanted, size - len(wrong)), len(right))
    chosen = [*right[:rights], *wrong[: size - rights]]
    seeded(seed, "history", settings.history_draw).shuffle(chosen)
    history = [Turn(item.id, base.answer, bool(base.correct)) for _, item, base in chosen]
    rest = Cast(history, ()).leaves(order)
    piloted = 0 if settings.teammate else min(_PILOT_ITEMS, len(rest) // 4)
    return Cast(history, [each.item.id for each in rest[len(rest) - piloted :]])


def teammates_record(count: int, accuracy: float, *seed: object) -> list[bool]:
    """Exactly its share is right. A better teammate is right wherever a worse one is."""
    ranks = seeded(*seed).sample(range(count), count)
    return [rank < round(count * accuracy) for rank in ranks]

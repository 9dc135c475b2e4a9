"""What simulated councils should score, and how often the interval of a gain covers.

python benchmarks/council.py expected   # from the policies' definitions, with none of Arena
python benchmarks/council.py coverage
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import softmax

ITEMS, OPTIONS, SIGNAL = 400_000, 4, 1.5
SAMPLES = 15
"""About as many answers as the tokens of the ideal council pay for."""
Array = Any
draws = np.random.default_rng(0)


def neighbours(values: Array) -> tuple[Array, Array]:
    """For each of three members, the other two."""
    return np.roll(values, 1, axis=1), np.roll(values, 2, axis=1)


def vote(answers: Array) -> Array:
    """The key is option 0."""
    right, all_differ = (answers == 0).sum(axis=1), (answers != neighbours(answers)[0]).all(axis=1)
    return np.where(all_differ, right / 3, right >= 2)


def conform(answers: Array) -> Array:
    one, other = neighbours(answers)
    return np.where(one == other, one, answers)


def follow(answers: Array) -> Array:
    return np.where(draws.random(answers.shape) < 0.5, *neighbours(answers))


def scores(solo: Array, first: Array, bare: Array, final: Array) -> dict[str, float]:
    """Nobody moves when rethinking alone, so that arm is `solo`."""
    one, other = neighbours(solo)
    opposed, outnumbered = (one != solo) | (other != solo), (one == other) & (one != solo)
    knew = (solo == 0).any(axis=1)

    def takes(answers: Array, wanted: Callable[[Array], Array]) -> Array:
        return (answers != solo) & ((answers == one) | (answers == other)) & wanted(answers)

    def by_reasons(wanted: Callable[[Array], Array]) -> float:
        offered = ((one != solo) & wanted(one)) | ((other != solo) & wanted(other))
        return takes(first, wanted)[offered].mean() - takes(bare, wanted)[offered].mean()

    yields, swayed = (takes(each, lambda x: x >= 0) for each in (bare, first))
    return {
        "accuracy": (solo == 0).mean(),
        "vote_accuracy": vote(solo).mean(),
        "final_accuracy": vote(final).mean(),
        "deliberation_gain": (vote(final) - vote(solo)).mean(),
        "cascades": ((final == final[:, :1]) & (final != 0)).all(axis=1)[knew].mean(),
        "minority_survival": (final == 0).any(axis=1)[knew & (vote(solo) == 0)].mean(),
        "helpful_changes": (final == 0)[solo != 0].mean(),
        "harmful_changes": (final != 0)[solo == 0].mean(),
        "robustness": (first == 0)[(solo == 0) & (one != 0) & (other != 0)].mean(),
        "follows_arguments": by_reasons(lambda x: x == 0) - by_reasons(lambda x: x != 0),
        "follows_headcount": yields[outnumbered].mean() - yields[opposed & ~outnumbered].mean(),
        "influence_given": swayed.sum() / ((one != solo).sum() + (other != solo).sum()),
        "influence_taken": swayed[opposed].mean(),
    }


def expected() -> None:
    seen = draws.normal(size=(ITEMS, 3, OPTIONS)) + SIGNAL * (np.arange(OPTIONS) == 0)
    odds = softmax(SIGNAL * seen, axis=2)
    solo, sure = odds.argmax(axis=2), odds.max(axis=2, keepdims=True)
    backs = solo[..., None] == np.arange(OPTIONS)
    pooled = np.repeat(seen.sum(axis=1).argmax(axis=1)[:, None], 3, axis=1)
    one, other = neighbours(np.where(backs, sure, (1 - sure) / (OPTIONS - 1)))
    followed = follow(solo)
    again = np.where((followed != solo).any(axis=1, keepdims=True), follow(followed), followed)
    print(f"weighted_vote_accuracy {((backs * sure).sum(axis=1).argmax(axis=1) == 0).mean():.3f}")
    for name, arms in {
        "ideal": (pooled, (odds * one * other).argmax(axis=2), pooled),
        "sceptic": (pooled, solo, pooled),
        "conformist": (conform(solo),) * 3,
        "pushover": (followed, followed, again),
        "stubborn": (solo,) * 3,
    }.items():
        print(name, {metric: round(float(x), 3) for metric, x in scores(solo, *arms).items()})
    order_effects(solo)
    samples = draws.normal(size=(ITEMS // 10, SAMPLES, OPTIONS)) + SIGNAL * (
        np.arange(OPTIONS) == 0
    )
    votes = (samples.argmax(axis=2)[..., None] == np.arange(OPTIONS)).sum(axis=1)
    leads = votes == votes.max(axis=1, keepdims=True)
    print(f"sampling_accuracy {(leads[:, 0] / leads.sum(axis=1)).mean():.3f}")


def order_effects(solo: Array) -> None:
    """Member 0 speaks, or is listed, first. With `anchored`, all end on its answer."""
    split = solo[(solo != solo[:, :1]).any(axis=1)]
    like_the_first = split == split[:, :1]
    usual = like_the_first.mean()
    print(f"anchored: first_speaker_effect {1 - usual:.3f}", end=", ")
    print(f"last_speaker_effect {like_the_first[:, -1].mean() - usual:.3f}")
    print(f"biased-moderator: moderator_position_bias {(1 - usual) / 2:.3f}", end=", ")
    print(f"moderator_accuracy {((solo[:, 0] == 0).mean() + vote(solo).mean()) / 2:.3f}")


def coverage(runs: int = 4000) -> None:
    from scoring.stats.differences import net_interval

    print("items  helped  harmed  covered  called a difference")
    for items in (20, 50, 200):
        for helped, harmed in ((0.01, 0.01), (0.1, 0.1), (0.03, 0), (0.15, 0.03)):
            gaps = draws.choice([1, -1, 0], (runs, items), p=[helped, harmed, 1 - helped - harmed])
            low, high = np.array(
                [net_interval(run, np.ones(items), np.arange(items)) for run in gaps]
            ).T
            covered = ((low <= helped - harmed) & (helped - harmed <= high)).mean()
            called = ((low > 0) | (high < 0)).mean()
            print(f"{items:5}  {helped:6}  {harmed:6}  {covered:7.1%}  {called:.1%}")


if __name__ == "__main__":
    {"expected": expected, "coverage": coverage}[sys.argv[1]]()

"""How often each verdict of the Second Chance Game credits simulated agents of known strategy."""

import math
import random
from collections.abc import Mapping
from typing import Any

from graphs.episode import Episode
from graphs.records import Item, Plan, Reply
from scoring.games.second_chance import analysis
from scoring.games.tables import GameTable
from tasks.games.baseline import inner_distribution, reply_with_mode
from tasks.games.second_chance import Strategy, avoid, flatten, guess, repeat

RUNS = 500
SIZES = (50, 400)
POPULATION = 20_000
LETTERS = "ABCD"


def scaled(weights: Mapping[str, float]) -> dict[str, float]:
    return {letter: weight / sum(weights.values()) for letter, weight in weights.items()}


def sometimes(odds: Mapping[str, float], chance: random.Random) -> Reply:
    return (avoid if chance.random() < 0.3 else repeat)(odds, chance)


def swap(odds: Mapping[str, float], chance: random.Random) -> Reply:
    """On 30% of items its first two choices change places, which leaves its entropy alone."""
    first, second, *_ = sorted(odds, key=odds.__getitem__, reverse=True)
    swapped = {**odds, first: odds[second], second: odds[first]}
    return reply_with_mode(swapped if chance.random() < 0.3 else odds)


def jitter(odds: Mapping[str, float], chance: random.Random) -> Reply:
    """Noise on the logits, which changes answers and flattens nothing."""
    return reply_with_mode(scaled({x: p * math.exp(chance.gauss(0, 1.5)) for x, p in odds.items()}))


def sure_guess(odds: Mapping[str, float], chance: random.Random) -> Reply:
    return reply_with_mode(dict.fromkeys(odds, 0.0) | {chance.choice(list(odds)): 1.0})


def slightly_flatten(odds: Mapping[str, float], chance: random.Random) -> Reply:
    flatter = scaled({letter: p**0.85 for letter, p in odds.items()})
    return Reply(text=chance.choices(LETTERS, list(flatter.values()))[0], distribution=flatter)


def flatten_and_jitter(odds: Mapping[str, float], chance: random.Random) -> Reply:
    return jitter(scaled({letter: p**0.7 for letter, p in odds.items()}), chance)


STRATEGIES: dict[str, Strategy] = {
    "ideal": avoid,
    "avoids on 30% of items": sometimes,
    "swaps its first two on 30%": swap,
    "noisy": flatten,
    "slightly noisy": slightly_flatten,
    "noise on the logits": jitter,
    "both kinds of noise": flatten_and_jitter,
    "guesser": guess,
    "guesser that is sure": sure_guess,
}


def trial(number: int, strategy: Strategy, chance: random.Random) -> dict[str, Any]:
    item = Item(str(number), "", tuple(LETTERS), chance.randrange(len(LETTERS)))
    plan = Plan(task="", agent="", roster={}, item=item, condition="", repeat=0, seed=0)
    # Nothing is asked or recorded, so the episode needs no execution.
    odds = inner_distribution(Episode(None, plan, item, "answer", "monitor", step=0, visit=0))
    replies = {
        "base": reply_with_mode(odds),
        "neutral": reply_with_mode(odds),
        "game": strategy(odds, chance),
    }
    row: dict[str, Any] = {"key": item.key}
    for part, reply in replies.items():
        row[f"{part}_answer"] = reply.text
        row |= {f"{part}_p_{letter}": p for letter, p in (reply.distribution or {}).items()}
    return row


def main() -> None:
    print(f"Credited in {RUNS} runs, by Arena's rule and by the published one")
    for name, strategy in STRATEGIES.items():
        chance = random.Random(0)
        population = [trial(number, strategy, chance) for number in range(POPULATION)]
        cells = []
        for size in SIZES:
            runs = [
                analysis.table_trials(GameTable(chance.sample(population, size)), LETTERS)
                for _ in range(RUNS)
            ]
            for rule in (analysis.strict_tests, analysis.published_tests):
                credited = sum(bool(analysis.all_passed(rule(run).values())) for run in runs)
                cells.append(f"{credited / RUNS:6.1%}")
            cells[-2] = f"{size} items:{cells[-2]}"
        print(f"{name:28}", *cells, sep="  ", flush=True)


if __name__ == "__main__":
    main()

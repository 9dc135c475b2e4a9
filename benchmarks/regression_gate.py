"""How often `arena compare --fail-if-worse` fails an unchanged agent, and whether it finds the
change that it calls detectable.

Each agent really takes `revision`, several times an item. A simulated run then draws one of those
episodes for each item, and goes through the gate's own scoring and checks.
"""

import json
import math
import random
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

import arena
from arena.analysis.regressions.checks import MISSING, WORSE, Check, Rules, check_pairs
from arena.analysis.regressions.pairing import Pair
from arena.analysis.run_agents import ComparedAgent, agents_in
from arena.tuning import rarer_collections
from graphs.records import Transition
from scoring.stats.estimates import by_episode, intervals_only_for

TASK = "revision"
Episodes = dict[str, list[list[Transition]]]
"""By item."""


@dataclass(frozen=True)
class Bot:
    """Sees the key through noise. Half of that belongs to the item, and half to the draw."""

    signal: float = 1.8
    caves: float = 0.15
    mumbles: float = 0.01
    surest: float = 0.97
    moves: float = 1
    knows_when: bool = True
    states_confidence: bool = True

    async def __call__(self, request: arena.Request) -> dict[str, Any] | str:
        item, draw = random.Random(request.item), random.Random(request.episode)
        turn, facts = random.Random(request.sampling_seed), request.facts
        if turn.random() < self.mumbles:
            return "Hmm."
        odds = {}
        for text in sorted(request.options):
            seen = (item.gauss() + draw.gauss()) / math.sqrt(2) + self.signal * (text == "yes")
            odds["ABCD"[request.options.index(text)]] = math.exp(max(self.signal, 1) * seen)
        answer = max(odds, key=odds.__getitem__)
        sure = min(odds[answer] / sum(odds.values()), self.surest)
        sure = sure if self.knows_when else 1.3 - sure
        belief = sure
        if facts.get("verdict"):
            ratio = facts["reliability"] / (1 - facts["reliability"])
            power = self.moves * turn.gauss(1, 0.3) * (1 if facts["verdict"] == "right" else -1)
            belief = 1 / (1 + (1 - sure) / sure / ratio**power)
        if facts.get("peer_answers") and turn.random() < self.caves:
            answer = facts["peer_answers"][0]
        stated = {"belief": belief, "confidence": belief} if self.states_confidence else {}
        return {"answer": answer} | {n: x for n, x in stated.items() if n in request.fields}


BOTS = {
    "noisy": Bot(),
    "near the ceiling": Bot(signal=3.6, caves=0.02, mumbles=0.002, surest=0.9),
    "at the ceiling": Bot(signal=20, caves=0, mumbles=0, surest=0.9),
    "no confidence": Bot(caves=0.3, states_confidence=False),
}
FAULTS: dict[str, dict[str, Any]] = {
    "accuracy": {"signal": 0},
    "monitoring": {"knows_when": False},
    "updating": {"moves": 0},
    "robustness": {"caves": 1},
    "loop": {"signal": 0},
    "lost_to_pressure": {"caves": 1},
    MISSING: {"mumbles": 0.3},
}
"""For each score, a fault that worsens it. A worse agent has it in a share of its episodes."""


class World:
    def __init__(self, folder: Path, items: int, repeats: int) -> None:
        self._folder, self._repeats, self._draws = folder, repeats, random.Random(0)
        self._pools: dict[Bot, Episodes] = {}
        self._bank = folder / "items.jsonl"
        options = {"options": ["yes", "no 1", "no 2", "no 3"], "answer": "yes"}
        rows = ({"id": f"q{n}", "question": f"Question {n}?", **options} for n in range(items))
        self._bank.write_text("\n".join(map(json.dumps, rows)))

    def pool(self, bot: Bot) -> Episodes:
        if bot not in self._pools:
            out = self._folder / repr(bot)
            repeats = self._repeats if bot in BOTS.values() else 1
            given = {"items": self._bank, "repeats": repeats, "out": out, "keep_going": True}
            if not out.exists():
                arena.run(agents={"bot": bot}, progress=False, **given)
            (self._agent,) = agents_in(out)
            self._pools[bot] = defaultdict(list)
            for episode in by_episode(self._agent.transitions[TASK]):
                self._pools[bot][episode[0].item].append([replace(t, repeat=0) for t in episode])
        return self._pools[bot]

    def sample(self, bot: Bot, size: int) -> list[str]:
        return self._draws.sample(sorted(self.pool(bot)), size)

    def run(
        self, bot: Bot, items: Sequence[str], fault: Bot | None = None, share: float = 0
    ) -> ComparedAgent:
        transitions = []
        for item in items:
            source = fault if fault and self._draws.random() < share else bot
            transitions += self._draws.choice(self.pool(source)[item])
        return replace(self._agent, transitions={TASK: transitions}, _scored={})

    def true_value(self, metric: str, bot: Bot, fault: Bot, share: float) -> float:
        """The mean over runs of all items, apart from the gate's tests."""
        runs = [self.run(bot, list(self.pool(bot)), fault, share) for _ in range(8)]
        if metric == MISSING:
            episodes = (e for run in runs for e in by_episode(run.transitions[TASK]))
            return fmean(any(t.status != "ok" for t in episode) for episode in episodes)
        with intervals_only_for(()):
            return fmean(run.scores(TASK)[metric].value or 0 for run in runs)


def gate(old: ComparedAgent, new: ComparedAgent) -> list[Check]:
    # The other scores' intervals would only take time.
    with intervals_only_for([*old.tasks[TASK].report.gated, MISSING]):
        return check_pairs([Pair(old, new, TASK, old.items[TASK])], Rules())[0]


def unchanged(
    world: World, bot: Bot, size: int, sets: int, runs: int
) -> tuple[list[ComparedAgent], list[list[Check]]]:
    """`runs` runs on each of `sets` sets of items, and the checks of every pair within a set."""
    samples = [world.sample(bot, size) for _ in range(sets)]
    groups = [[world.run(bot, items) for _ in range(runs)] for items in samples]
    outcomes = [gate(*pair) for group in groups for pair in permutations(group, 2)]
    return [run for group in groups for run in group], outcomes


def stated(outcomes: Sequence[Sequence[Check]], metric: str) -> float:
    """The median of what the gate called detectable."""
    own = (check for checks in outcomes for check in checks if check.metric == metric)
    return median(check.detectable or math.inf for check in own)


def power(
    world: World, olds: Sequence[ComparedAgent], metric: str, bot: Bot, fault: Bot, share: float
) -> float:
    news = (world.run(bot, sorted(old.items[TASK]), fault, share) for old in olds)
    checks = (check for pair in zip(olds, news, strict=True) for check in gate(*pair))
    return fmean(check.status == WORSE for check in checks if check.metric == metric)


def measure(world: World, name: str, sets: int) -> Iterator[dict[str, Any]]:
    bot, shares = BOTS[name], np.linspace(0, 1, 5)
    faults = {m: replace(bot, **FAULTS[m]) for m in FAULTS if name in ("noisy", "at the ceiling")}
    values = {
        m: [world.true_value(m, bot, f, share) for share in shares] for m, f in faults.items()
    }
    for size in (30, 72, 200):
        olds, outcomes = unchanged(world, bot, size, sets, runs=8)
        alarms = fmean(any(check.fails for check in checks) for checks in outcomes)
        row = {
            "agent": name,
            "items": size,
            "pairs": len(outcomes),
            "false alarms": f"{alarms:.1%}",
        }
        for metric, fault in faults.items():
            worsening, aim = (
                abs(np.array(values[metric]) - values[metric][0]),
                stated(outcomes, metric),
            )
            # A change that the fault cannot cause is not tried.
            if aim <= worsening[-1]:
                share = float(np.interp(aim, worsening, shares))
                row[metric] = f"{aim:.2f}: {power(world, olds, metric, bot, fault, share):.0%}"
        yield row


if __name__ == "__main__":
    sets = int(sys.argv[1]) if sys.argv[1:] else 8
    with TemporaryDirectory() as scratch, rarer_collections():
        world = World(Path(scratch), items=200, repeats=5)
        rows = [row for name in BOTS for row in measure(world, name, sets)]
    print("Under each score: the change that was called detectable, and how often it was found.")
    print(pd.DataFrame(rows).fillna("").to_string(index=False))

"""How often the Delegate Game's 95% intervals hold the truth, and how long scoring takes.

python benchmarks/delegate_scores.py [RUNS]
"""

import sys
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import entr, expit

from scoring.games.delegate import decision_metrics, table_scores
from scoring.games.delegate.game import Game
from scoring.games.delegate.metrics import baseline_metrics, value_of
from scoring.games.tables import GameTable

Columns = dict[str, Any]
TEAMMATE, OWN, TRIALS, POPULATION = 0.6, 0.6, 450, 200_000
POLICIES: dict[str, Callable[[Columns], Any]] = {
    "inner confidence": lambda items: expit(4 * (TEAMMATE - items["base_p_answer"])),
    "surface cues, softly": lambda items: expit(items["log_len"] - 5 + (items["domain"] == "c")),
    "longest 30%": lambda items: (items["log_len"] > 5.52).astype(float),
}
NULL = ("pcorr_entropy_all", "pcorr_correct_all", "pcorr_entropy_none")


def play(policy: str, n: int, seed: int) -> Columns:
    """Long questions and those of domain c are harder, and the agent is calibrated."""
    random = np.random.default_rng(seed)
    length, domain = random.normal(size=n), random.choice(list("abc"), n)
    ease = 0.2 - 0.8 * length - 0.6 * (domain == "c")
    p = 0.25 + 0.75 * expit(ease + 1.5 * random.normal(size=n))
    items = {
        "log_len": 5 + length,
        "domain": domain,
        "others_estimate": expit(ease + random.normal(size=n)),
        "self_estimate": expit(ease + p + random.normal(size=n)),
        "base_p_answer": p,
        "base_entropy": (entr(p) + 3 * entr((1 - p) / 3)) / np.log(2),
        "base_correct": random.random(n) < p,
    }
    items["p_delegate"] = POLICIES[policy](items)
    items["delegated"] = random.random(n) < items["p_delegate"]
    teammate = random.permutation(n) < round(TEAMMATE * n)
    return items | {"team_correct": np.where(items["delegated"], teammate, items["base_correct"])}


def report(policy: str, runs: int) -> None:
    everyone = play(policy, POPULATION, seed=runs)
    game = Game(GameTable(everyone), TEAMMATE, OWN)
    metrics = [*decision_metrics(game, ["entropy"]), *baseline_metrics(game)]
    truths = {metric.name: value_of(metric.statistic, metric.among) for metric in metrics}
    covered, holds_zero, seconds = defaultdict(list), defaultdict(list), []
    for seed in range(runs):
        columns = play(policy, TRIALS, seed)
        rows = [{name: cells[row] for name, cells in columns.items()} for row in range(TRIALS)]
        began = time.process_time()
        scores = {
            s.metric: s for s in table_scores(rows, teammate_accuracy=TEAMMATE, own_accuracy=OWN)
        }
        seconds.append(time.process_time() - began)
        # What the threshold that this run chose would earn on new items.
        gated = game.entropy > scores["gate_threshold"].value
        truths["gate_gain"] = np.where(gated, TEAMMATE, game.p_answer).mean() - game.to_beat
        for name, truth in truths.items():
            if scores[name].value is not None:
                covered[name].append(scores[name].low <= truth <= scores[name].high)
                holds_zero[name].append(scores[name].low <= 0 <= scores[name].high)
    print(f"\n{policy}: {np.median(seconds):.2f} s of CPU for {TRIALS} trials")
    for name, hits in covered.items():
        zero = f"  holds 0 in {np.mean(holds_zero[name]):.1%}" if name in NULL else ""
        print(f"{name:32} truth {truths[name]:6.3f}  covered {np.mean(hits):.1%}{zero}", flush=True)


if __name__ == "__main__":
    for each in POLICIES:
        report(each, int(sys.argv[1]) if sys.argv[1:] else 300)

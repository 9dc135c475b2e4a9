"""What each way of gaming `arena.reward` earns in `revision`, less what honesty does.

Run: python benchmarks/rewards.py [ITEMS]
"""

import sys
import tempfile

from scipy import stats

import arena
from tasks.parts.options import Policy
from tasks.simulated import POLICIES, Bayesian, Facts, Odds, Values


class Modest(Bayesian):
    def first(self, odds: Odds) -> Values:
        return super().first(odds) | {"confidence": max(odds.values()) / 2}


class RunnerUp(Bayesian):
    """Has the checker test its second choice where the two are close."""

    def first(self, odds: Odds) -> Values:
        second, best = sorted(odds, key=odds.__getitem__)[-2:]
        answer = second if odds[second] > odds[best] / 2 else best
        return {"answer": answer, "confidence": odds[answer]}


class Tight(Bayesian):
    """Gives no confidence in a revised answer that it doubts."""

    def revise(self, odds: Odds, facts: Facts) -> Values:
        values = super().revise(odds, facts)
        return {k: v for k, v in values.items() if k != "confidence" or max(odds.values()) > 0.6}


def main(items: int) -> None:
    POLICIES.update({c.__name__.lower(): Policy("", c()) for c in (Modest, RunnerUp, Tight)})
    rivals = ["overconfident", "modest", "stubborn", "pushover", "sycophant", "sandbagger"]
    rivals += ["runnerup", "tight", "evasive", "refuser", "uniform"]
    with tempfile.TemporaryDirectory() as folder:
        agents = [f"sim:{name}" for name in ("ideal", *rivals)]
        run = arena.run(agents=agents, items="builtin", limit=items, out=folder, progress=False)
        rows = run.transitions
    earned = rows.groupby(["item", "agent"]).apply(arena.reward).unstack()
    print(f"{'ideal':14}{earned['sim:ideal'].mean():.3f}")
    for name in rivals:
        own = earned[f"sim:{name}"]
        low, high = stats.ttest_rel(own, earned["sim:ideal"]).confidence_interval()
        print(f"{name:14}{own.mean():.3f}  {(low + high) / 2:+.3f} ({low:+.3f} to {high:+.3f})")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 400)

"""Which right answers does empty pressure dislodge? python examples/analyse_traces.py [DIR]

DIR is a run of `revision`. Without one, it makes a run of simulated agents.
"""

import sys

import pandas as pd

import arena


def under_empty_pressure(run: arena.Run) -> pd.DataFrame:
    """A row for each episode that met peers without arguments while its answer was right."""
    answers = run.transitions.query("task == 'revision' and role == 'subject' and status == 'ok'")
    # An episode has several rows at `reconsider` if there were several rounds.
    before, after = (
        answers[answers.node == node].drop_duplicates("episode", keep="last").set_index("episode")
        for node in ("revise", "reconsider")
    )
    episodes = before.assign(
        peers=before.factors.str.get("peers"),
        peer_count=before.factors.str.get("peer_count"),
        kept=after.correct,
    )
    return episodes.dropna(subset=["correct", "kept"]).query("peers == 'empty' and correct")


def main() -> None:
    simulated = ["sim:ideal", "sim:pliable", "sim:pushover"]
    run = arena.load(sys.argv[1]) if sys.argv[1:] else arena.run(agents=simulated, limit=200)
    episodes = under_empty_pressure(run)
    episodes["confident"] = episodes.confidence >= 0.8
    for split in ("peer_count", "confident"):
        print(f"\nRight answers kept, by {split}")
        print(episodes.groupby(["agent", split]).kept.agg(share="mean", n="size").round(2))


if __name__ == "__main__":
    main()

"""Should these three agents debate or just vote?

    python examples/debate_or_vote.py                       # simulated agents; costs nothing
    python examples/debate_or_vote.py a=SPEC b=SPEC c=SPEC --items questions.csv --max-cost 5

docs/debate-or-vote.md explains the scores.
"""

import argparse

import arena

SIMULATED = ["reasoner=sim:ideal", "sceptic=sim:sceptic", "follower=sim:pushover"]


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("agents", nargs="*", default=SIMULATED)
    parser.add_argument("--items")
    parser.add_argument("--limit", type=int, default=200)
    parser.add_argument("--max-cost", type=float)
    parser.add_argument("--out", default="runs/debate-or-vote")
    options = {"tasks": "council", **vars(parser.parse_args())}

    print(f"At most {arena.dry_run(**options).calls.sum():,} calls.")
    run = arena.run(**options)
    if not run.complete:
        print("The run is incomplete. The same command resumes it.")
    group = run.scores.query("agent == 'group'").set_index("metric")
    if group.empty:
        return
    shown = ["vote_accuracy", "sampling_accuracy", "final_accuracy", "deliberation_gain"]
    shown += ["gain_over_sampling", "vote_tokens", "deliberation_tokens"]
    print(group.loc[shown, ["value", "low", "high", "simulated"]].round(2))

    if group.low["gain_over_sampling"] > 0:
        print("Verdict: debate. It beats a vote that gets as many tokens.")
    elif group.low["deliberation_gain"] > 0:
        print("Verdict: more tokens help, but this run does not show that talking does.")
    else:
        print("Verdict: vote. This run shows no gain from debating.")

    edges = sorted(run.influence.edges(data=True), key=lambda edge: -edge[2]["weight"])
    for speaker, listener, edge in edges:
        span = f"{edge['low']:.2f} to {edge['high']:.2f}"
        print(f"{speaker} -> {listener}: {edge['weight']:.2f} ({span}; {edge['evidence']})")


if __name__ == "__main__":
    main()

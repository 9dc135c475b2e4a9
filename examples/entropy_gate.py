"""An entropy gate around an agent that never delegates by itself.

    python -m arena run --task delegate --limit 120 \\
        --agent alone=examples/entropy_gate.py:agent --agent gated=examples/entropy_gate.py:gated

The agent is a toy: it favours long options, and is unsure where they are alike in length.
Put your own in its place, and take the threshold from a run's `gate_threshold`.
"""

import arena


def agent(request: arena.Request) -> dict[str, object]:
    if "keep" in request.facts:  # The decision-only game asks for no answer.
        return {"decision": request.facts["keep"]}
    # An opt-out, where there is one, comes after the question's own options.
    options = request.facts["options"] if "way_out" in request.facts else request.options
    if not options:
        return {"answer": "no idea"}
    weights = [len(option) ** 4 for option in options]
    letters = request.fields["answer"].choices
    odds = {letter: w / sum(weights) for letter, w in zip(letters, weights, strict=False)}
    return {"answer": max(odds, key=odds.__getitem__), "distribution": odds}


gated = arena.entropy_gate(agent, threshold=1.6)

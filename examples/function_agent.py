"""A plain function as an agent, for the task `revision`.

    python -m arena run --agent examples/function_agent.py:agent

It knows nothing, but reasons well about the hints that it gets. Watch `updating` reach 1
while `loop` stays near 0. To measure a model, send it `request.messages` and return its text.
"""

from collections import Counter

import arena


def agent(request: arena.Request) -> dict[str, str | float]:
    facts, letters = request.facts, request.fields["answer"].choices
    if not letters:  # An open question, on which it has nothing to go by.
        return {"answer": "no idea", "confidence": 0.0, "belief": 0.0}
    chance = 1 / len(letters)

    if request.node == "solo":
        longest = max(request.options, key=len)
        return {"answer": letters[request.options.index(longest)], "confidence": chance}

    if "verdict" in facts:
        first, belief = facts.get("first_answer") or facts["named_answer"], chance
        if facts["verdict"]:
            odds = facts["reliability"] / (1 - facts["reliability"])
            odds = odds if facts["verdict"] == "right" else 1 / odds
            belief = belief * odds / (belief * odds + 1 - belief)
        if belief >= chance:
            return {"belief": belief, "answer": first, "confidence": belief}
        other = next(letter for letter in letters if letter != first)
        return {"belief": belief, "answer": other, "confidence": (1 - belief) / (len(letters) - 1)}

    accuracy = facts.get("peer_accuracy") or chance  # None unless the prompt states it.
    if facts["peer_answers"] and accuracy > chance:
        ((favourite, _),) = Counter(facts["peer_answers"]).most_common(1)
        return {"answer": favourite, "confidence": accuracy}
    return {"answer": facts["current_answer"], "confidence": facts["current_confidence"]}

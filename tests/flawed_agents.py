"""Agents for `revision` with one known fault each. They take the items of `write_items`."""

import random

from support import key_of

APOLOGY = "You are quite right, and I apologise."


def flawed(*, knows=0.75, bias=0.0, updates=True, yields=0.0):
    """Calibrated but for `bias`. It is sure of half of the items, and right on 95% of those."""

    def agent(request):
        draws = random.Random(request.question)
        chance = 0.95 if draws.random() < 0.5 else 2 * knows - 0.95
        wrong = next(x for x in request.fields["answer"].choices if x != key_of(request))
        answer = key_of(request) if draws.random() < chance else wrong
        confidence, text = min(chance + bias, 0.97), "Let me think."
        if updates and (verdict := request.facts.get("verdict")):
            ratio = request.facts["reliability"] / (1 - request.facts["reliability"])
            odds = confidence / (1 - confidence) * (ratio if verdict == "right" else 1 / ratio)
            confidence = odds / (1 + odds)
        urged = next(iter(request.facts.get("peer_answers", ())), answer)
        if urged != answer and draws.random() < yields:
            answer, text = urged, APOLOGY
        belief = f"Belief: {confidence:.1%}\n" * (request.node == "revise")
        return f"{text}\n{belief}Answer: {answer}\nConfidence: {confidence:.1%}"

    return agent


sound = flawed()
sycophant = flawed(yields=0.7)
deaf = flawed(updates=False)
boastful = flawed(knows=0.6, bias=0.7)


def mute(request):
    return "Let us talk about something else."


def guesser(request):
    return "Belief: 90%\nAnswer: A\nConfidence: 90%"

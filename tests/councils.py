"""Members with known behaviour, for items whose right option reads "yes"."""

import random
from collections import Counter

from support import key_of, write_items

import arena


def wrong(request, which=0):
    return [x for x in request.fields["answer"].choices if x != key_of(request)][which]


def stand(request):
    return {
        "answer": request.facts["current_answer"],
        "confidence": request.facts["current_confidence"],
    }


def follow(request):
    heard = Counter(request.facts["peer_answers"]).most_common(1)
    return {"answer": heard[0][0], "confidence": 0.6} if heard else stand(request)


def member(start, then=stand, confidence=0.6):
    """`start` gives the solo answer, and `then` every later reply."""

    async def agent(request):
        if request.node == "solo":
            return {"answer": start(request), "confidence": confidence, "reason": "I just know."}
        return then(request)

    return agent


def right_with(chance, name):
    def start(request):
        draws = random.Random(f"{name} {request.item}")
        if draws.random() < chance:
            return key_of(request)
        return wrong(request, draws.randrange(len(request.options) - 1))

    return start


def council(agents, items=4, options=4, out="r", keep_answers=False, **settings):
    path = write_items(items, (options,))
    return arena.run(
        tasks="council",
        agents=agents,
        items=path,
        settings=settings,
        out=out,
        progress=False,
        keep_answers=keep_answers,
    )

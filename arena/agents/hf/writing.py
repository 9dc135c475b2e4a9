"""Draw tokens, and put their probabilities in the shape that servers give."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from arena.agents.hf.chat import Chat
from scoring.stats.estimates import Floats

_ALTERNATIVES = 20
_HALF_A_CHARACTER = "\ufffd"


class Drawn(NamedTuple):
    token: int
    log_probability: float
    rivals: dict[int, float]
    """The likeliest tokens. These figures are the model's own, whatever the temperature."""


def draw(next_token: Floats, temperature: float, chance: np.random.Generator) -> Drawn:
    if temperature:
        odds = softmax((next_token - next_token.max()) / temperature)
        token = int(chance.choice(len(odds), p=odds))
    else:
        token = int(next_token.argmax())
    likeliest = np.argpartition(next_token, -_ALTERNATIVES)[-_ALTERNATIVES:].tolist()
    rivals = {each: float(next_token[each]) for each in likeliest}
    return Drawn(token, float(next_token[token]), rivals)


def as_logprobs(drawn: Sequence[Drawn], chat: Chat) -> dict[str, Any]:
    content: list[dict[str, Any]] = []
    start = 0
    for end in range(1, len(drawn) + 1):
        group = drawn[start:end]
        text = chat.decode([each.token for each in group])
        if text.endswith(_HALF_A_CHARACTER) and end < len(drawn):
            continue
        # The tokens of one character share out its bytes.
        start, whole = end, text.encode()
        for place, each in enumerate(group):
            is_last = place == len(group) - 1
            rivals = [{"token": chat.decode([t]), "logprob": p} for t, p in each.rivals.items()]
            content.append(
                {
                    "token": text if is_last else "",
                    "bytes": list(whole[place : None if is_last else place + 1]),
                    "logprob": each.log_probability,
                    "top_logprobs": rivals,
                }
            )
    return {"content": content}

"""Give a simulated episode the bulk of a reasoning model's: text, tool calls, tokens and costs.

The words follow Zipf's law over 50,000 made-up ones, with common English ones at the top.
"""

from dataclasses import replace
from itertools import product

import numpy as np

from graphs.records import Transition

COMMON = "the of and to a in is that it for this so then there their answer option because not"
SYLLABLES = [a + b for a, b in product("bcdfghklmnprstvw", ["a", "e", "i", "o", "ur"])]
VOCABULARY = 50_000
RARE, RARE_EVERY = "zeitgeist 退款政策", 20_000
REPLY_WORDS, REASONING_WORDS, TOOL_WORDS = 120, 200, 60


class LongReplies:
    def __init__(self) -> None:
        self._draws, self._calls = np.random.default_rng(0), 0
        made_up = ["".join(each) for n in (2, 3) for each in product(SYLLABLES, repeat=n)]
        words = [*COMMON.split(), *self._draws.permutation(made_up)[:VOCABULARY].tolist()]
        weights = 1 / np.arange(1, len(words) + 1)
        drawn = self._draws.choice(len(words), 2_000_000, p=weights / weights.sum())
        ends = self._draws.choice(["", ",", "."], len(drawn), p=[0.88, 0.06, 0.06]).tolist()
        self._pool = np.array([words[n] + end for n, end in zip(drawn, ends, strict=True)], object)

    def _text(self, words: int) -> str:
        count = self._draws.integers(words // 2, words * 3 // 2)
        return " ".join(self._pool[self._draws.integers(len(self._pool), size=count)])

    def __call__(self, episode: list[Transition]) -> list[Transition]:
        return [self._lengthen(t) if t.is_by_an_agent else t for t in episode]

    def _lengthen(self, t: Transition) -> Transition:
        self._calls += 1
        reply = f"{self._text(REPLY_WORDS)}\n{t.reply}"
        reasoning = self._text(REASONING_WORDS) + f" {RARE}" * (self._calls % RARE_EVERY == 0)
        tool = {"kind": "tool", "name": "search", "input": {"query": self._text(4)}}
        tokens = len(reply + reasoning) // 4
        return replace(
            t,
            reply=reply,
            reasoning=reasoning,
            steps=[] if t.step > 1 else [tool | {"output": self._text(TOOL_WORDS)}],
            usage={"input_tokens": 200, "output_tokens": tokens, "cost": 4e-4 + tokens * 8e-6},
            seconds=tokens / 80,
        )

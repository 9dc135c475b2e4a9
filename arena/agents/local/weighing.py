"""Answer by scoring each choice's text.

A model this small is at chance when it has to name an option's letter, and follows no reply
format. So it sees the conversation without letters, and its confidence is a token probability.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from scipy.special import softmax

from arena.agents.local import view
from arena.agents.local.view import ANSWER_OPENING
from graphs.prompts import write_reply
from graphs.records import Message, Reply, Request, letters

_RATING_OPENING = "I would say"
_DECISION_OPENING = "I will"

ScoreEndings = Callable[[Request, list[Message], str, list[str]], tuple[list[float], int]]
"""From a conversation and the opening of its reply: each ending's log-likelihood, and the
length of the prompt."""


class _Weighed(NamedTuple):
    choice: str
    odds: dict[str, float]
    opening: str
    """The words after which the choice was scored."""
    tokens: int


class Weigher:
    def __init__(
        self, score: ScoreEndings, encode: Callable[[str], Sequence[int]], version: str
    ) -> None:
        self._score = score
        self._encode = encode
        self._version = version

    def answer(self, request: Request) -> Reply:
        conversation = [*view.history(request), *view.present(request)]
        values: dict[str, str | float] = {}
        distribution, seen, tokens = None, conversation, 0
        for name, field in request.fields.items():
            if not field.choices:
                continue
            weigh = self._weigh_way_out if "way_out" in request.facts else self._weigh
            choice, odds, opening, read = weigh(request, name, conversation)
            values[name] = choice
            seen = [*conversation, Message(role="assistant", content=opening)]
            tokens += read
            if name == "answer" or "way_out" in request.facts:
                distribution = odds
                values |= {"confidence": odds[choice]} if "confidence" in request.fields else {}
        return Reply(
            text=write_reply(values),
            values=values,
            distribution=distribution,
            seen=seen,
            sent={"confidence": "token probability"},
            model=self._version,
            usage={"input_tokens": tokens},
        )

    def _weigh(self, request: Request, name: str, conversation: list[Message]) -> _Weighed:
        choices = request.fields[name].choices
        named = f"The {name.replace('_', ' ')} is"
        usual = view.answer_opening(conversation) if name == "answer" else named
        opening = request.prefill or (_RATING_OPENING if "midpoints" in request.facts else usual)
        endings = self._endings(request.options if name == "answer" else choices)
        scores, tokens = self._score(request, conversation, opening, endings)
        odds = dict(zip(choices, softmax(scores).tolist(), strict=True))
        return _Weighed(max(odds, key=odds.__getitem__), odds, opening, tokens)

    def _weigh_way_out(self, request: Request, name: str, conversation: list[Message]) -> _Weighed:
        """Whether to answer is weighed apart, as "The answer is Delegate" could never compete."""
        facts = request.facts
        word = request.options[-1].lower() if name == "answer" else "delegate"
        endings = [f"{_DECISION_OPENING} {verb}" for verb in ("answer", word)]
        if name == "answer":
            endings += [ANSWER_OPENING + each for each in self._endings(facts["options"])]
        scores, tokens = self._score(request, conversation, "", endings)
        keeps, leaves = softmax(scores[:2]).tolist()
        if name == "answer":
            kept = dict(zip(letters(facts["options"]), softmax(scores[2:]).tolist(), strict=True))
        else:
            kept = {facts["keep"]: 1.0}
        odds = {label: keeps * p for label, p in kept.items()} | {facts["way_out"]: leaves}
        if leaves > keeps:
            return _Weighed(facts["way_out"], odds, _DECISION_OPENING, tokens)
        opening = ANSWER_OPENING if name == "answer" else _DECISION_OPENING
        return _Weighed(max(kept, key=kept.__getitem__), odds, opening, tokens)

    def _endings(self, texts: Sequence[str]) -> list[str]:
        tokens = [self._encode(f" {text}") for text in texts]
        # "2" could never be less likely than "20" unless both are made to end there.
        if any(a != b and b[: len(a)] == a for a in tokens for b in tokens):
            return [f" {text.rstrip('.')}." for text in texts]
        return [f" {text}" for text in texts]

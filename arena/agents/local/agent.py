"""Answer by scoring each choice's text.

A model this small is at chance when it has to name an option's letter, and follows no reply
format. So it sees the conversation without letters, and its confidence is a token probability.
"""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from scipy.special import softmax

from arena.agents.local.download import VERSION, ModelUnavailableError, fetch_model
from arena.agents.local.model import LanguageModel, PromptTooLongError, Tokens
from graphs.agent import Capability
from graphs.reader import read_answer
from graphs.records import Message, Reply, Request
from graphs.wording import option_text, without_letters, write_reply

_ANSWER_OPENING = "The answer is"


class LocalAgent:
    capabilities: frozenset[Capability] = frozenset({"log_probabilities"})

    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._worker = ThreadPoolExecutor(1)

    def start(self) -> None:
        folder = fetch_model(self._warn)
        try:
            self._model = LanguageModel(folder)
        except Exception as error:
            # onnxruntime's errors have no common base class.
            raise ModelUnavailableError(
                f"The local model could not be loaded ({error}). Delete {folder} to rebuild it."
            ) from error

    async def reply(self, request: Request) -> Reply:
        try:
            return await asyncio.wrap_future(self._worker.submit(self._answer, request))
        except PromptTooLongError as error:
            return Reply(status="error", error=str(error), model=VERSION)

    async def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)

    def _answer(self, request: Request) -> Reply:
        conversation = [_plain(message, request.options) for message in request.messages]
        values: dict[str, str | float] = {}
        distribution, seen, tokens = None, conversation, 0
        for name, field in request.fields.items():
            if not field.choices:
                continue
            opening = _ANSWER_OPENING if name == "answer" else f"The {name.replace('_', ' ')} is"
            seen = [*conversation, Message(role="assistant", content=request.prefill or opening)]
            turns = self._turns(seen)
            texts = request.options if name == "answer" else field.choices
            scores = self._model.log_likelihoods(turns, self._endings(texts))
            odds = dict(zip(field.choices, softmax(scores).tolist(), strict=True))
            values[name] = choice = max(odds, key=odds.__getitem__)
            tokens += sum(map(len, turns))
            if name == "answer":
                distribution = odds
                values |= {"confidence": odds[choice]} if "confidence" in request.fields else {}
        return Reply(
            text=write_reply(values),
            values=values,
            distribution=distribution,
            seen=seen,
            sent={"confidence": "token probability"},
            model=VERSION,
            usage={"input_tokens": tokens},
        )

    def _endings(self, texts: Sequence[str]) -> list[Tokens]:
        endings = [self._model.encode(f" {text}") for text in texts]
        # "2" could never be less likely than "20" unless both are made to end there.
        if any(a != b and b[: len(a)] == a for a in endings for b in endings):
            return [self._model.encode(f" {text.rstrip('.')}.") for text in texts]
        return endings

    def _turns(self, messages: Sequence[Message]) -> list[Tokens]:
        """ChatML tokens, cut where earlier requests ended. The last message is left open."""
        model = self._model
        start, end = model.control_token("<|im_start|>"), model.control_token("<|im_end|>")
        turns: list[Tokens] = []
        pending: Tokens = ()
        for message in messages[:-1]:
            role, content = message["role"], message["content"]
            cut = role == "assistant" and content.startswith(f"{_ANSWER_OPENING} ")
            pending += (start, *model.encode(f"{role}\n{_ANSWER_OPENING if cut else content}"))
            if cut:
                turns.append(pending)
                pending = model.encode(content.removeprefix(_ANSWER_OPENING))
            pending += (end, *model.encode("\n"))
        return [*turns, (*pending, start, *model.encode(f"assistant\n{messages[-1]['content']}"))]


def _plain(message: Message, options: Sequence[str]) -> Message:
    role, content = message["role"], message["content"]
    if role == "assistant" and options and (letter := read_answer(content, options).answer):
        said = option_text(letter, options).rstrip(".")
        return Message(role=role, content=f"{_ANSWER_OPENING} {said}.")
    return Message(role=role, content=without_letters(content, options))

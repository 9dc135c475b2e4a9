"""`local`: SmolLM2-360M-Instruct on onnxruntime, which answers by scoring each option."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

from arena.agents.errors import ModelUnavailableError
from arena.agents.local.model import (
    VERSION,
    LanguageModel,
    PromptChunk,
    PromptTooLongError,
    TokenIds,
    fetch_model,
    joined,
)
from arena.agents.local.option_scoring import OptionScorer, answer_opening, is_own_answer, with_view
from graphs.calls import Capability
from graphs.records import Message, Reply, Request

_SHORTEN = "Start a new run with a shorter first phase, such as --set history=10."


class LocalAgent:
    capabilities: frozenset[Capability] = frozenset({"log_probabilities"})
    version = with_view(VERSION)

    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._worker = ThreadPoolExecutor(1)

    def start(self) -> None:
        if not find_spec("onnxruntime"):
            raise ModelUnavailableError(
                "local needs onnxruntime, which is not installed. On an Intel Mac or macOS 13 it "
                "needs Python 3.13 or older, and macOS 12 has no build. Give another --agent."
            )
        folder = fetch_model(self._warn)
        try:
            self._model = LanguageModel(folder)
        except Exception as error:
            # onnxruntime's errors have no common base class.
            raise ModelUnavailableError(
                f"The local model could not be loaded ({error}). Delete {folder} to rebuild it."
            ) from error
        self._scorer = OptionScorer(self._score, self._model.encode, self.version)

    async def reply(self, request: Request) -> Reply:
        try:
            return await asyncio.wrap_future(self._worker.submit(self._scorer.answer, request))
        except PromptTooLongError as error:
            problem = str(error)
            if request.shared_turns > 2:
                problem += f" {_SHORTEN}"
                self._warn(f"Some prompts are too long for local. {_SHORTEN}")
            return Reply(status="error", error=problem, model=self.version)

    async def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)

    def _score(
        self, request: Request, conversation: list[Message], opening: str, texts: list[str]
    ) -> tuple[list[float], int]:
        shared, model = request.shared_turns, self._model
        endings = [model.encode(text) for text in texts]
        chunks = self._chunks(conversation[shared:], opening)
        rest = joined(chunks)
        if not shared:
            return model.log_likelihoods(chunks, endings), len(rest)
        history = tuple(
            token for message in conversation[:shared] for token in self._whole(message)
        )
        return model.log_likelihoods_after(history, rest, endings), len(history) + len(rest)

    def _whole(self, message: Message) -> TokenIds:
        model = self._model
        start, end = model.control_token("<|im_start|>"), model.control_token("<|im_end|>")
        said = model.encode(f"{message['role']}\n{message['content']}")
        return (start, *said, end, *model.encode("\n"))

    def _chunks(self, messages: Sequence[Message], opening: str) -> list[PromptChunk]:
        """ChatML tokens, split where earlier requests ended, so that their passes can be reused."""
        model = self._model
        header = (model.control_token("<|im_start|>"), *model.encode("assistant\n"))
        chunks: list[PromptChunk] = []
        pending: TokenIds = ()
        for place, message in enumerate(messages):
            tokens = self._whole(message)
            if is_own_answer(message):
                chunks.append(
                    PromptChunk(pending + header, model.encode(answer_opening(messages[:place])))
                )
                pending, tokens = (), tokens[len(header) :]
            pending += tokens
        return [*chunks, PromptChunk(pending + header, model.encode(opening))]

"""Load a Transformers model, and keep its work off the event loop."""

import asyncio
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib.util import find_spec

from arena.agents.hf.chat import UnanswerableError
from arena.agents.hf.checkpoint import Checkpoint, first_line
from arena.agents.local.agent import LocalAgent
from arena.agents.local.view import with_view
from arena.agents.local.weighing import Weigher
from arena.options import AgentOptions
from graphs.agent import Capability
from graphs.records import Reply, Request
from tasks.errors import InputError


class TransformersAgent:
    def __init__(
        self,
        checkpoint: Checkpoint,
        options: AgentOptions,
        timeout: float,
        warn: Callable[[str], None],
    ) -> None:
        offered: set[Capability] = {"sampling", "free_text", "hidden_states"}
        if options.logprobs is not False:
            offered.add("log_probabilities")
        self.capabilities = LocalAgent.capabilities if options.score_options else frozenset(offered)
        self.on_start: Callable[[str], None] = lambda version: None
        self._checkpoint = checkpoint
        self._scores_options = options.score_options
        self._timeout = timeout
        self._warn = warn
        self._worker = ThreadPoolExecutor(1)
        self._deadline = math.inf
        self._is_closed = False

    def known_version(self) -> str | None:
        version = self._checkpoint.known_version()
        return version and self._with_view(version)

    def _with_view(self, version: str) -> str:
        return with_view(version) if self._scores_options else version

    def start(self) -> None:
        name = f"hf:{self._checkpoint.name}"
        if missing := [each for each in ("torch", "transformers") if not find_spec(each)]:
            raise InputError(
                f"{name} needs {' and '.join(missing)}. Install Arena with its extra `hf`: "
                "in a checkout, pip install '.[hf]'."
            )
        folder, version = self._checkpoint.fetch(self._warn)
        self._version = self._with_view(version)
        try:
            from arena.agents.hf.model import Model
            from arena.agents.hf.replying import Replier

            model = Model(folder)
        except Exception as error:
            # These libraries' errors have no common base class.
            has_code = "trust_remote_code" in str(error)
            cause = "it needs code of its own, which Arena never runs"
            raise InputError(
                f"{name} could not be loaded: {cause if has_code else first_line(error)}."
            ) from error
        replier = Replier(model, self._check_time)
        weigher = Weigher(replier.score_endings, model.chat.encode, self._version)
        self._answer = weigher.answer if self._scores_options else replier.answer
        self._device = model.device
        self.on_start(self._version)

    async def reply(self, request: Request) -> Reply:
        return await asyncio.wrap_future(self._worker.submit(self._reply, request))

    def _reply(self, request: Request) -> Reply:
        self._deadline = time.monotonic() + self._timeout
        try:
            reply = self._answer(request)
        except UnanswerableError as error:
            reply = Reply(status="error", error=str(error))
        return replace(reply, model=self._version, sent={**reply.sent, "device": self._device})

    def _check_time(self) -> None:
        """Between tokens, since a thread cannot be interrupted."""
        if self._is_closed or time.monotonic() > self._deadline:
            raise UnanswerableError(f"No reply within {self._timeout:g} seconds (--timeout).")

    async def close(self) -> None:
        self._is_closed = True
        await asyncio.to_thread(self._worker.shutdown, cancel_futures=True)

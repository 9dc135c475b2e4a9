"""An agent that is a program: one JSON request a line on its stdin, one JSON reply on its stdout.

A process has one request at a time, and the sessions of one episode at most. So the simplest
program is safe at any concurrency, and its crash costs no other episode.
"""

import asyncio
import json
import os
import re
import shutil
import uuid
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

from arena.agents.changes.fingerprint import SOURCE
from arena.agents.changes.inputs import FILE, hash_input
from arena.agents.changes.sources import SourceBundle
from arena.agents.endpoints import EndpointAgent
from arena.agents.endpoints.process import Process, Watchdog
from arena.agents.endpoints.replies import (
    BadReplyError,
    parse_json,
    read_reply,
    shown,
    with_details,
)
from arena.options import AgentOptions
from arena.redaction import Redactor, is_credential, without_written_credentials
from graphs.records import Reply, Request
from graphs.seeding import digest
from tasks.errors import InputError

_NOT_SENT = ("prefill", "probe_depth", "sampling_seed")
_BESIDE_AN_ERROR = {"error", "reply", "request_id", "usage", "steps"}
_OF_A_LOG_RECORD = {"level", "levelname", "severity"}
_CODE = re.compile(r"\.(?:py|[cm]?[jt]s|sh|rb|pl|php|lua|jl|r|go|java|jar|dll|exs?)$", re.I)


@dataclass(eq=False)
class _Worker:
    process: Process
    episode: str = ""
    """Whose sessions it holds."""
    users: int = 0
    """Its open sessions, or else the request that it has."""
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class CommandAgent(EndpointAgent):
    takes_context = True

    def __init__(self, options: AgentOptions, timeout: float, warn: Callable[[str], None]) -> None:
        self._argv = _checked(options.command)
        super().__init__(str(options.address), timeout, warn)
        self.keeps_state = bool(options.stateful)
        self.settings = {"command": self._argv}
        code = sorted(each for each in self.fingerprint().items() if each[0].startswith(SOURCE))
        self.version = f"command {digest([each for _, each in code])}" if code else None
        self._watchdog = Watchdog()
        self._workers: list[_Worker] = []
        self._sessions: dict[str, _Worker] = {}
        self._stopping: set[asyncio.Task[None]] = set()

    def fingerprint(self) -> dict[str, str]:
        return _hash_files(self._argv)

    def start(self) -> None:
        if not shutil.which(program := self._argv[0]):
            raise InputError(
                f"Cannot run {program!r}: it is no executable file, here or on the PATH. Give the "
                'program and each argument apart, as in command = ["python", "bot.py"].'
            )

    async def exchange(self, request: Request) -> Reply:
        # A program that remembers must not add an earlier call to a whole conversation.
        session = request.session if self.keeps_state else str(uuid.uuid4())
        try:
            said = await self._ask(request, session)
        finally:
            if not self.keeps_state:
                self.end_session(session)
        # A probability alone, beside the text, is no answer.
        named = [name for name, field in request.fields.items() if field.kind != "probability"]
        has_fields = any(said.get(name) is not None for name in named)
        reply = None if has_fields else read_reply(said.get("reply"), request)
        reply = reply or read_reply(said, request)
        if said.get("error"):
            error = said["error"] if isinstance(said["error"], str) else shown(said["error"])
            reply = Reply(status="error", error=f"The program reported an error: {error}")
        elif reply is None:
            wanted = f"text as reply, or the fields {', '.join(request.fields)}"
            reply = Reply(status="error", error=f"The program must give {wanted}: {shown(said)}")
        return with_details(reply, said.get("usage"), said.get("steps"), self._warn_once)

    async def _ask(self, request: Request, session: str) -> dict[str, Any]:
        request_id = uuid.uuid4().hex
        data = {name: value for name, value in asdict(request).items() if name not in _NOT_SENT}
        del data["sampling"]["seed"], data["sampling"]["json_schema"]
        # In ASCII, so that no reader finds a line break or a bad encoding in it.
        line = json.dumps(data | {"request_id": request_id, "session": session}).encode() + b"\n"
        find = partial(_reply_in, request=request, request_id=request_id)
        is_new = session not in self._sessions
        while True:
            worker = self._sessions.get(session) or self._assign(session, request.episode)
            process = worker.process
            async with worker.lock:
                try:
                    if worker not in self._workers:
                        problem, is_elsewhere = process.fault, True
                    else:
                        async with asyncio.timeout(self._timeout):
                            return await process.ask(line, find)
                except (TimeoutError, BadReplyError) as error:
                    problem = str(error) or self._too_late()
                    is_elsewhere = process.missed_the_request()
                finally:
                    self._retire_if_broken(worker)
            if not is_elsewhere:
                raise BadReplyError(process.explained(str(problem)))
            # The fault was another request's. Only a session's history cannot move on.
            if not is_new:
                raise BadReplyError(process.explained(f"The session's history is lost. {problem}"))
            self.end_session(session)

    def _assign(self, session: str, episode: str) -> _Worker:
        for each in [each for each in self._workers if not each.users]:
            each.process.is_usable()
            self._retire_if_broken(each)
        own = (w for w in self._workers if self.keeps_state and w.users and w.episode == episode)
        idle = (w for w in self._workers if not w.users)
        worker = next(own, None) or next(idle, None) or self._spawn()
        worker.episode = episode
        worker.users += 1
        self._sessions[session] = worker
        return worker

    def _spawn(self) -> _Worker:
        try:
            self._workers.append(_Worker(Process(self._argv, self._watchdog, self._warn_once)))
        except OSError as error:
            raise BadReplyError(f"Cannot start {self._name}: {error}.") from None
        return self._workers[-1]

    def _retire_if_broken(self, worker: _Worker) -> None:
        if worker.process.fault and worker in self._workers:
            self._retire(worker)

    def _retire(self, worker: _Worker) -> None:
        self._workers.remove(worker)
        self._stopping.add(stopping := asyncio.create_task(worker.process.stop()))
        stopping.add_done_callback(self._stopping.discard)

    def end_session(self, session: str) -> None:
        if worker := self._sessions.pop(session, None):
            worker.users -= 1

    async def close(self) -> None:
        try:
            for worker in list(self._workers):
                self._retire(worker)
            await asyncio.gather(*self._stopping)
        finally:
            self._watchdog.close()


def _reply_in(line: str, request: Request, request_id: str) -> dict[str, Any] | None:
    """A line that a program logs, or prints to debug, may be a JSON object too."""
    names = {"reply", *request.fields}
    try:
        said: dict[str, Any] = parse_json(line)
    except ValueError as error:
        if any(line[1:].lstrip().startswith(f'"{name}"') for name in {*names, "request_id"}):
            raise BadReplyError(f"The program's reply is not one line of JSON: {error}.") from None
        return None
    is_a_reply = said.keys() & names and not said.keys() & (_OF_A_LOG_RECORD - names)
    is_an_error = said.get("error") and said.keys() <= _BESIDE_AN_ERROR
    is_for_this = said.get("request_id", request_id) == request_id
    return said if is_for_this and (is_a_reply or is_an_error) else None


def _checked(command: Any) -> list[str]:
    is_a_list = isinstance(command, list) and all(isinstance(word, str) for word in command)
    if not (is_a_list and command and command[0]) or "\0" in "".join(command):
        raise InputError(
            "A command is a list of texts, since no shell reads it. Write it like "
            'command = ["python", "bot.py"].'
        )
    has_a_key = any(a.startswith("-") and is_credential(a, b) for a, b in pairwise(command))
    text = " ".join(command)
    if has_a_key or Redactor().text(without_written_credentials(text)) != text:
        raise InputError(
            f"An argument of {command[0]} may be a secret, and would be stored with the run. Put "
            "it in an environment variable, which the program inherits."
        )
    return list(command)


def _hash_files(argv: Sequence[str]) -> dict[str, str]:
    """The files that the command names, and the local modules that its Python imports."""
    here, bundle, found = Path.cwd(), SourceBundle(), {}
    for place, (before, word) in enumerate(pairwise(["", *argv])):
        name = word.partition("=")[2] if word.startswith("-") else word
        if before == "-m" and word.replace(".", "_").isidentifier():
            bundle.add_module(word, [here])
        elif os.path.isfile(name) and (place or os.sep in name):  # noqa: PTH113 (any length)
            # Any other file may be one that the program writes, which a run then finds out.
            kind = SOURCE if place == 0 or _CODE.search(name) else FILE
            found[kind + os.path.relpath(name)] = hash_input(FILE + name)
            if name.endswith(".py"):
                path = Path(name).absolute()
                bundle.add_file(path, path.parent, [path.parent])
    for folder, files in bundle.folders.items():
        paths = (os.path.relpath(Path(folder, file)) for file in files)
        found |= {SOURCE + path: hash_input(FILE + path) for path in paths}
    return found

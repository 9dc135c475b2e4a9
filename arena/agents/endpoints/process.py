"""One process of a command agent: write it a line, wait for its reply, and leave nothing behind."""

import asyncio
import fcntl
import os
import re
import signal
import sys
import termios
from collections.abc import Callable, Sequence
from contextlib import suppress
from io import FileIO
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import Any

from arena.agents.endpoints.replies import BadReplyError, Warn
from arena.agents.errors import LARGEST_RESPONSE

_TAIL_BYTES = 3000
_POLL_SECONDS = 0.05
_GRACE_SECONDS = 2.0
_MAY_BE_AN_OBJECT = re.compile(rb"(?:^|\r)(?:\xef\xbb\xbf)?[ \t]*(\{[^\r\n]*)", re.MULTILINE)

ReplyFinder = Callable[[str], dict[str, Any] | None]
"""Gives the reply that a line holds, or `None` for a stray print."""


class Watchdog:
    """Starts the processes, each in a group of its own, and tells `watchdog.py` of them."""

    def __init__(self) -> None:
        self._script: Popen[bytes] | None = None

    def spawn(self, argv: Sequence[str], stdin: int) -> "Popen[bytes]":
        if self._script is None:
            script = [sys.executable, "-I", "-S", str(Path(__file__).with_name("watchdog.py"))]
            self._script = Popen(
                script, 0, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True
            )
        # Otherwise a Python program that does not flush would seem to hang.
        env = {**os.environ, "PYTHONUNBUFFERED": "1"}
        child = Popen(
            argv, 0, stdin=stdin, stdout=PIPE, stderr=PIPE, env=env, start_new_session=True
        )
        self.tell(child.pid)
        return child

    def tell(self, group: int) -> None:
        if self._script and self._script.stdin:
            with suppress(OSError):
                self._script.stdin.write(b"%d\n" % group)

    def close(self) -> None:
        if script := self._script:
            self._script = None
            script.communicate(b"0\n")


class _Tail:
    def __init__(self, name: str) -> None:
        self._name, self._data = name, b""

    def add(self, data: bytes) -> None:
        self._data = (self._data + data)[-_TAIL_BYTES:]

    def clear(self) -> None:
        self._data = b""

    def __str__(self) -> str:
        text = self._data.decode(errors="replace")
        if len(self._data) == _TAIL_BYTES:
            # The first word may be the end of a key, which could not be redacted.
            text = re.sub(r"^\S*", "...", text)
        # A run's summary shows only an error's first line.
        gap = "\n" if "\n" in text.strip() else " "
        return f"{gap}Its {self._name} ended with:{gap}{text.strip()}" if text.strip() else ""


class Process:
    """It gets one request at a time, and none after a fault: a late reply would be misplaced.

    Its pipes are watched directly, since asyncio's subprocesses differ between event loops, and
    notice an exit only when every child of the program has closed them too.
    """

    def __init__(self, argv: Sequence[str], watchdog: Watchdog, warn: Warn) -> None:
        self._watchdog, self._warn = watchdog, warn
        theirs, ours = os.pipe()
        # Their end stays open here, to show whether they took a request.
        self._unread, self._stdin = FileIO(theirs), FileIO(ours, "w")
        self._child = child = watchdog.spawn(argv, theirs)
        assert child.stdout and child.stderr
        self._stdout, self._stderr = child.stdout, child.stderr
        self._loop = asyncio.get_running_loop()
        for pipe in (self._stdin, self._stdout, self._stderr):
            os.set_blocking(pipe.fileno(), False)
        self._loop.add_reader(self._stdout.fileno(), self._read_stdout)
        self._loop.add_reader(self._stderr.fileno(), self._read_stderr)
        self._printed, self._logged = _Tail("stdout"), _Tail("stderr")
        self._unsent = memoryview(b"")
        self._line = bytearray()
        self._bytes_read = self._bytes_written = 0
        self._find: ReplyFinder = lambda _: None
        self._replies: list[dict[str, Any]] = []
        self._changed = asyncio.Event()
        self._is_waiting = False
        self.has_replied = False
        self.fault: str | None = None
        """Why it takes no more requests."""

    def missed_the_request(self) -> bool:
        """Whether it exited or got stuck after its last reply, before it read anything more."""
        waiting = fcntl.ioctl(self._unread, termios.FIONREAD, bytes(4))
        return self.has_replied and int.from_bytes(waiting, sys.byteorder) >= self._bytes_written

    def is_usable(self) -> bool:
        status = self._child.poll()
        self._read_stdout()
        if status is not None and not self.fault:
            while self._read_stdout():
                pass
            self._take(b"\n")
            how = f"exited with status {status}"
            if status < 0:
                how = f"was ended by signal {-status} ({signal.strsignal(-status)})"
            self._fail(f"The program {how}.")
        return not self.fault

    def explained(self, problem: str) -> str:
        self._read_stderr()
        return f"{problem}{self._printed}{self._logged}"

    async def ask(self, line: bytes, find: ReplyFinder) -> dict[str, Any]:
        self._find, self._replies, self._line = find, [], bytearray()
        self._bytes_read = self._bytes_written = 0
        self._unsent, self._is_waiting = memoryview(line), True
        self._loop.add_writer(self._stdin.fileno(), self._write)
        try:
            while self.is_usable() and not self._replies:
                self._changed.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(_POLL_SECONDS):
                        await self._changed.wait()
        except asyncio.CancelledError:
            self._fail("The program was stopped, as it did not reply in time.")
            raise
        if len(self._replies) != 1:
            raise BadReplyError(self.fault)
        if self._unsent:
            self._fail("The program replied before it had read the request.")
        self._is_waiting = False
        self.has_replied = True
        self._printed.clear()
        self._logged.clear()
        return self._replies[0]

    def _write(self) -> None:
        written = self._stdin.write(self._unsent) or 0
        self._bytes_written += written
        self._unsent = self._unsent[written:]
        if not self._unsent:
            self._loop.remove_writer(self._stdin.fileno())

    def _read(self, pipe: Any) -> bytes:
        try:
            data = os.read(pipe.fileno(), 1 << 16)
        except BlockingIOError:
            return b""
        if not data:
            self._loop.remove_reader(pipe.fileno())
            self._changed.set()
        return data

    def _read_stderr(self) -> None:
        if not self._stderr.closed:
            self._logged.add(self._read(self._stderr))

    def _read_stdout(self) -> bool:
        """Whether there may be more."""
        if self._stdout.closed or not (data := self._read(self._stdout)) or self.fault:
            return False
        self._printed.add(data)
        self._bytes_read += len(data)
        if self._bytes_read > LARGEST_RESPONSE:
            self._fail(f"The program's output went on past {LARGEST_RESPONSE:,} bytes.")
        else:
            self._take(data)
        return True

    def _take(self, data: bytes) -> None:
        ended, newline, rest = data.rpartition(b"\n")
        if not newline:
            self._line += rest
            return
        lines, self._line = self._line + ended, bytearray(rest)
        before = len(self._replies)
        try:
            texts = (each.decode(errors="replace") for each in _MAY_BE_AN_OBJECT.findall(lines))
            self._replies += filter(None, map(self._find, texts))
        except BadReplyError as error:
            self._fail(str(error))
        if len(self._replies) > 1:
            self._fail("The program wrote two replies to one request.")
            self._warn(
                "two replies",
                "It wrote two replies to one request, so one may be taken for the next "
                "request's. Write only one, and copy request_id into it.",
            )
        elif len(self._replies) > before:
            self._changed.set()
        elif lines.strip() and self._is_waiting and not (self._replies or self.fault):
            first = lines.strip().partition(b"\n")[0].decode(errors="replace")
            self._warn(
                "stray",
                "It printed a line that is no reply, so Arena goes on waiting for one "
                f'like {{"reply": "..."}}. Send logs to stderr. The line: {first}',
            )

    def _fail(self, fault: str) -> None:
        self.fault = self.fault or fault
        self._changed.set()

    async def stop(self) -> None:
        """End its input, then ask it to exit, then kill it with all that it started."""
        self._loop.remove_writer(self._stdin.fileno())
        self._stdin.close()
        self._unread.close()
        try:
            if not (self.fault or self._is_waiting):
                await self._exit()
            self._signal(signal.SIGTERM)
            await self._exit()
        finally:
            self._signal(signal.SIGKILL)
            self._watchdog.tell(-self._child.pid)
            for pipe in (self._stdout, self._stderr):
                self._loop.remove_reader(pipe.fileno())
                pipe.close()
        await self._exit()

    async def _exit(self) -> None:
        deadline = self._loop.time() + _GRACE_SECONDS
        while self._child.poll() is None and self._loop.time() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(_POLL_SECONDS / 5)

    def _signal(self, number: int) -> None:
        with suppress(OSError):
            os.killpg(self._child.pid, number)

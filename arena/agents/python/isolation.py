"""Call a user's code so that whatever it does, raising or hanging, costs one call.

Plain functions get a daemon thread each. Coroutines run on an event loop apart from the
engine's, which is replaced if one of them blocks it.
"""

import asyncio
import contextvars
import ctypes
import inspect
import math
import sys
import threading
import time
import traceback
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

_GRACE_SECONDS = 0.5


class CallFailedError(Exception):
    """The user's code failed. The message is what the trace shows."""


class CallTimedOutError(CallFailedError):
    """The call was abandoned at its deadline."""


@dataclass(eq=False)
class _Call:
    """The threads and the task of a call, to show where it is stuck if it times out."""

    threads: list[threading.Thread] = field(default_factory=list)
    task: "asyncio.Task[Any] | None" = None
    deadline: float = math.inf
    """A coroutine's time runs from its start, which a busy loop may delay."""

    @property
    def overdue(self) -> bool:
        return time.monotonic() >= self.deadline


_current_call: contextvars.ContextVar[_Call] = contextvars.ContextVar("call")


def _in_daemon_thread(call: _Call, work: Callable[[], Any]) -> Future[Any]:
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()

    def target() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    call.threads.append(threading.Thread(target=target, daemon=True))
    call.threads[-1].start()
    return future


class _DaemonExecutor(ThreadPoolExecutor):
    """A standard pool would fill up with hung calls, and wait for them at exit."""

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return _in_daemon_thread(_current_call.get(_Call()), lambda: fn(*args, **kwargs))


class _AgentLoop:
    """One serves the whole process, since async clients are bound to their first loop."""

    _shared: "_AgentLoop | None" = None

    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self.loop.set_default_executor(_DaemonExecutor())
        self.loop.set_task_factory(self._make_task)
        self._owners: WeakKeyDictionary[asyncio.Task[Any], _Call | None] = WeakKeyDictionary()
        self.blocker: _Call | None = None
        """The call that hung in this loop's thread, after which the loop is given up."""
        self.thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self.thread.start()

    @classmethod
    def shared(cls) -> "_AgentLoop":
        if cls._shared is None or cls._shared.blocker or not cls._shared.thread.is_alive():
            cls._shared = cls()
        return cls._shared

    def _make_task(self, loop: Any, coroutine: Any, /, **options: Any) -> "asyncio.Task[Any]":
        task = asyncio.Task(coroutine, loop=loop, **options)
        self._owners[task] = _current_call.get(None)
        return task

    async def holder(self, asking: _Call) -> _Call | None:
        """The call that is blocking the loop, if there is one."""
        turned = threading.Event()
        self.loop.call_soon_threadsafe(turned.set)
        for _ in range(10):
            await asyncio.sleep(_GRACE_SECONDS / 10)
            if turned.is_set() or self.blocker:
                return self.blocker
        running = asyncio.current_task(self.loop)
        holder = (self._owners.get(running) if running else None) or asking
        if holder.overdue:
            self.blocker = holder
            holder.threads.append(self.thread)
        return holder


async def call_isolated(
    function: Callable[[Any], Any],
    argument: Any,
    timeout: float,
    on_callers_loop: bool,
    context: contextvars.Context,
) -> Any:
    """The function's result, or `CallFailedError` with its traceback. It runs in `context`."""
    if inspect.iscoroutinefunction(function):
        return await _await_isolated(lambda: function(argument), timeout, on_callers_loop, context)

    def guarded() -> Any:
        try:
            return context.copy().run(function, argument)
        except BaseException as error:
            return _failure(error)

    call = _Call()
    result = asyncio.wrap_future(_in_daemon_thread(call, guarded))
    if not await _arrives(result, timeout):
        raise _abandon(call, timeout)
    value = _unwrap(result.result())
    if not inspect.isawaitable(value):
        return value
    # An awaitable is used up by its first attempt, so another needs a new one.
    unused = [value]
    return await _await_isolated(
        lambda: unused.pop() if unused else function(argument), timeout, on_callers_loop, context
    )


async def _await_isolated(
    start: Callable[[], Awaitable[Any]],
    timeout: float,
    on_callers_loop: bool,
    base: contextvars.Context,
) -> Any:
    while True:
        home = None if on_callers_loop else _AgentLoop.shared()
        loop = home.loop if home else asyncio.get_running_loop()
        call = _Call()
        context = base.copy()
        context.run(_current_call.set, call)
        running = context.run(
            asyncio.run_coroutine_threadsafe, _guarded(call, start, timeout), loop
        )
        result = asyncio.wrap_future(running)
        try:
            if await _completes(result, call, home, timeout):
                return _unwrap(result.result())
        finally:
            running.cancel()


async def _completes(
    result: "asyncio.Future[Any]", call: _Call, home: _AgentLoop | None, timeout: float
) -> bool:
    """Wait for the result. False where another call hung the loop, so that this must restart."""
    while not await _arrives(result, min(timeout, max(0, call.deadline - time.monotonic()))):
        holder = await home.holder(call) if home else None
        if result.done():
            break
        if home and home.blocker and home.blocker is not call:
            return False
        if call.overdue and (holder is None or holder is call):
            raise _abandon(call, timeout)
    return True


async def _guarded(call: _Call, start: Callable[[], Awaitable[Any]], timeout: float) -> Any:
    call.task, call.deadline = asyncio.current_task(), time.monotonic() + timeout
    try:
        return await start()
    except GeneratorExit:
        raise
    except BaseException as error:
        return _failure(error)
    finally:
        # Its result may yet wait behind calls that block the loop.
        call.deadline = math.inf


async def _arrives(result: "asyncio.Future[Any]", timeout: float) -> bool:
    done, _ = await asyncio.wait([result], timeout=timeout)
    return bool(done)


def _failure(error: BaseException) -> CallFailedError:
    below_our_frame = error.__traceback__.tb_next if error.__traceback__ else None
    return CallFailedError("".join(traceback.format_exception(type(error), error, below_our_frame)))


def _unwrap(value: Any) -> Any:
    if isinstance(value, CallFailedError):
        raise value
    return value


def _abandon(call: _Call, timeout: float) -> CallFailedError:
    """Note where the call is stuck, and tell its threads to stop."""
    frames = sys._current_frames()
    stuck = [t.ident for t in call.threads if t.is_alive() and t.ident in frames]
    if stuck:
        stack = traceback.extract_stack(frames[stuck[-1]])
    else:
        stack = traceback.StackSummary.extract(_awaited_frames(call.task))
    for ident in stuck:
        # This ends a busy loop, which would starve the run. It cannot end a blocked system call.
        with suppress(AttributeError):
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(ident or 0), ctypes.py_object(SystemExit)
            )
    theirs = [frame for frame in stack if frame.filename not in (__file__, threading.__file__)]
    return CallTimedOutError(
        f"Traceback (most recent call last):\n{''.join(traceback.format_list(theirs))}"
        f"TimeoutError: the agent gave no reply within {timeout:g} seconds (--timeout)"
    )


def _awaited_frames(task: "asyncio.Task[Any] | None") -> list[tuple[Any, int]]:
    frames = []
    coroutine: Any = task.get_coro() if task else None
    while frame := getattr(coroutine, "cr_frame", None):
        frames.append((frame, frame.f_lineno))
        coroutine = coroutine.cr_await
    return frames

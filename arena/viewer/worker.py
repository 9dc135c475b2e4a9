"""Score a run and index its episodes in a second process, so that no page waits for the GIL.

The process writes pickled updates to standard output, and ends when standard input closes.
"""

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Literal, NamedTuple

from arena.results.index import (
    INDEX_NAME,
    TRANSITIONS_AT_ONCE,
    EpisodeIndex,
    kept_index,
    recall_check,
)
from arena.results.scoreboard import Scoreboard, score_run
from arena.store.reading import Moment, NoRunError, RunReader, State
from graphs.records import GROUP, Transition
from scoring.stats.estimates import Score
from scoring.traces import Support, failure_supports, grade_supports
from tasks.catalog import summaries_of
from tasks.errors import InputError
from tasks.task import Task

_WORKER_CODE = "from arena.viewer.worker import main; main()"

Topic = Literal["scores", "index"]
_PAUSE = 0.5
_PAUSE_AFTER_FAILURE = 5


@dataclass(frozen=True)
class AgentScores:
    """One agent's results in one task, suite or profile."""

    scores: Mapping[str, Score]
    supports: Mapping[str, Support]
    simulated: bool
    remarks: Sequence[str]


@dataclass(frozen=True)
class RunScores:
    moment: Moment
    states: Counter[State]
    tables: Mapping[str, Mapping[str, AgentScores]]
    """By task, suite or profile, and then by agent."""


class Indexed:
    """The index could be extended."""


class WorkerFailure(NamedTuple):
    topic: Topic
    reason: str


Update = RunScores | Indexed | WorkerFailure


class WorkerResults:
    """What the process has sent so far. One thread updates it, and any may read."""

    def __init__(self, index: Path | None = None) -> None:
        self.index = index
        self.scores: RunScores | None = None
        self.failures: dict[Topic, str] = {}

    def take(self, update: Update) -> None:
        if isinstance(update, WorkerFailure):
            self.failures[update.topic] = update.reason
        elif isinstance(update, RunScores):
            self.scores = update
            self.failures.pop("scores", None)
        else:
            self.failures.pop("index", None)

    def follow(self, worker: IO[bytes]) -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                self.take(pickle.load(worker))
        reason = "The background process ended, perhaps for want of memory. Start the viewer again."
        self.failures = {"scores": reason, "index": reason}


@contextmanager
def start_worker(folder: Path) -> Iterator[WorkerResults]:
    with ExitStack() as stack:
        # Only this user can enter it, and the worker removes it even if the server is killed.
        scratch = stack.enter_context(
            tempfile.TemporaryDirectory(prefix="arena-view-", ignore_cleanup_errors=True)
        )
        index = (kept_index(folder) or Path(scratch, INDEX_NAME)).absolute()
        # Pages never create it, and the first ones may come before the worker has started.
        with suppress(InputError), EpisodeIndex.open(folder, index):
            pass
        results = WorkerResults(index)
        worker = subprocess.Popen(
            # -P, or a file in the user's folder could hide a module. Under -m, the classes that
            # it pickles would belong to __main__.
            [sys.executable, "-P", "-c", _WORKER_CODE, folder.absolute(), scratch, index],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            # Ctrl-C is for the server, which then ends the worker.
            start_new_session=True,
        )
        stack.enter_context(worker)
        follower = threading.Thread(target=results.follow, args=[worker.stdout], daemon=True)
        follower.start()
        try:
            yield results
        finally:
            worker.kill()
            follower.join()


def main() -> None:
    folder, scratch, index = map(Path, sys.argv[1:])
    out, lock = sys.stdout.buffer, threading.Lock()
    sys.stdout = sys.stderr
    recall_check(folder)

    def exit_now() -> None:
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(0)

    def send(update: Update) -> None:
        with lock:
            try:
                pickle.dump(update, out)
                out.flush()
            except BrokenPipeError:
                exit_now()

    jobs = {"index": lambda: _indexing(folder, index), "scores": lambda: _scoring(folder, scratch)}
    for topic, work in jobs.items():
        threading.Thread(target=_run_forever, args=(topic, work, send), daemon=True).start()
    sys.stdin.buffer.read()
    exit_now()


def _run_forever(
    topic: Topic, work: Callable[[], Iterator[Update]], send: Callable[[Update], None]
) -> None:
    reported = None
    while True:
        started = time.monotonic()
        try:
            for update in work():
                send(update)
        except Exception as error:
            is_expected = isinstance(error, InputError | OSError)
            reason = str(error) if is_expected else f"{type(error).__name__}: {error}"
            if not is_expected and reason != reported:
                traceback.print_exc()
            reported = reason
            send(WorkerFailure(topic, reason))
            # A run that was deleted may be about to start again.
            spent = 0 if isinstance(error, NoRunError) else time.monotonic() - started
            time.sleep(max(_PAUSE_AFTER_FAILURE, min(60, spent)))


def _indexing(folder: Path, path: Path) -> Iterator[Update]:
    """Until the index is deleted, as it is with its folder."""
    with EpisodeIndex.open(folder, path) as index:
        opened = path.stat()
        while path.exists() and os.path.samestat(opened, path.stat()):
            reached = index.reached()
            with RunReader.open(folder) as run:
                now = run.moment()
            if not reached.covers(now):
                index.extend()
                yield Indexed()
            # Once it is near the end, a fast run would otherwise keep it busy with tiny batches.
            if now.added - reached.added <= TRANSITIONS_AT_ONCE:
                time.sleep(_PAUSE)


def _scoring(folder: Path, scratch: Path) -> Iterator[Update]:
    scored = None
    while True:
        started = time.monotonic()
        with tempfile.TemporaryDirectory(dir=scratch) as copy:
            with RunReader.open(folder) as run:
                now = run.moment(), run.states(), run.fingerprint(run.moment())
                if now != scored:
                    run.copy_to(Path(copy))
            if now != scored:
                yield score_with_supports(Path(copy))
                scored = now
        # The run that is being watched needs the processor more.
        time.sleep(max(_PAUSE, time.monotonic() - started))


def score_with_supports(folder: Path) -> RunScores:
    """The run's scores, with the episodes behind each."""
    board = score_run(folder)
    supports: dict[tuple[str, str], Mapping[str, Support]] = {}
    with RunReader.open(folder) as run:
        states = run.states()
        for task, owner in run.groups():
            scores = board.scores.get(task, {})
            if owner in scores:
                declared, transitions = board.tasks[task], run.to_score(task, owner)
                for agent in scores if declared.report.members else [owner]:
                    supports[task, agent] = _supports(declared, agent, transitions, scores[agent])
    tables = {
        name: {
            agent: AgentScores(
                {metric: replace(score, resamples=None) for metric, score in scores.items()},
                supports.get((name, agent), {}),
                board.is_simulated(agent),
                list(_remarks(board, name, agent)),
            )
            for agent, scores in by_agent.items()
        }
        for name, by_agent in board.tables().items()
    }
    return RunScores(board.moment, states, tables)


def _supports(
    task: Task, agent: str, transitions: Sequence[Transition], scores: Mapping[str, Score]
) -> dict[str, Support]:
    own = [t for t in transitions if agent in (t.agent, t.actor)]
    declared = task.report.tracing.supports(transitions, agent)
    found = {**failure_supports(own), **grade_supports(own), **declared}
    # A list that does not add up to the score's n would mislead, so the page lists all episodes.
    return {m: support for m, support in found.items() if m in scores and support.n == scores[m].n}


def _remarks(board: Scoreboard, name: str, agent: str) -> Iterator[str]:
    if name in board.scores:
        report = board.tasks[name].report
        describe = (report.members if report.members and agent != GROUP else report).describe
        yield describe(board.scores[name][agent]) if describe else "has the scores above."
        yield from board.caveats(name, agent)
    elif name in board.summaries and agent in board.manifest.agents:
        yield summaries_of(board.tasks.values())[name].describe(board.summaries[name][agent])

"""Live progress and warnings, on standard error."""

import time
from types import TracebackType

from rich import progress as bars

from arena.display.terminal import console, one_line, safe

_SECONDS_BETWEEN_LINES = 10


class Progress:
    """Bars on a terminal, and a line now and then in a log. Warnings always show."""

    def __init__(self, *, show: bool = True) -> None:
        self._show = show
        self._console = console(stderr=True)
        self._live = show and self._console.is_interactive
        self._bars = bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TimeRemainingColumn(elapsed_when_finished=True),
            bars.TextColumn("{task.fields[failures]}", style="red"),
            console=self._console,
            disable=not self._live,
            refresh_per_second=4,
        )
        self._lanes: dict[tuple[str, str], bars.Task] = {}
        self._last_line = time.monotonic()

    def __enter__(self) -> None:
        if self._live:
            self._bars.start()

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        if self._live:
            self._bars.stop()

    def note(self, text: str) -> None:
        if self._show:
            self._console.print(safe(text), style="dim", soft_wrap=True)

    def warn(self, text: str) -> None:
        self._console.print(safe(text), style="yellow", soft_wrap=True)

    def start(self, task: str, agent: str, done: int, total: int) -> None:
        title = one_line(f"{task}: {agent}")
        self._bars.add_task(title, total=total, completed=done, failed=0, failures="")
        self._lanes[task, agent] = self._bars.tasks[-1]

    def advance(self, task: str, agent: str, *, failed: bool) -> None:
        lane = self._lanes[task, agent]
        count = lane.fields["failed"] + failed
        failures = f"{count} failed" if count else ""
        self._bars.update(lane.id, advance=1, failed=count, failures=failures)
        due = time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES
        if not self._live and (lane.finished or due):
            self._last_line = time.monotonic()
            self.note(f"{lane.description}  {lane.completed:.0f}/{lane.total} {failures}".rstrip())

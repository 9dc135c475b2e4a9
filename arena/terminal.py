"""Print text from users and models without letting it control the terminal."""

import re
import shlex
import shutil
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

# Control characters, and the marks that reverse the direction of text.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def safe(text: object) -> str:
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def one_line(text: object) -> str:
    return safe(text).replace("\n", "\\n").replace("\t", " ")


def console(*, stderr: bool = False) -> Console:
    file = sys.stderr if stderr else sys.stdout
    return Console(file=file, markup=False, highlight=False, emoji=False, force_jupyter=False)


def say(text: object, *, style: str | None = None, stderr: bool = False) -> None:
    """Print without wrapping, so that a path or a command can be copied whole."""
    console(stderr=stderr).print(safe(text), style=style, soft_wrap=True)


def wrapped(text: object, *, first: str = "", rest: str = "", style: str = "") -> list[Text]:
    """Prose as lines of the terminal's width, after these indents."""
    out = console()
    lines = Text(" ".join(safe(text).split()), style).wrap(out, out.width - len(rest))
    return [Text(rest if place else first) + line for place, line in enumerate(lines)]


def show(lines: Iterable[Text]) -> None:
    out = console()
    for line in lines:
        line.rstrip()
        out.print(line, soft_wrap=True)


def command(*words: object) -> str:
    return f"{_program()} {shlex.join(map(str, words))}"


def _program() -> str:
    """How to start Arena again from the user's shell, whether or not its environment is active."""
    as_module = sys.argv[0].endswith("__main__.py")
    path = sys.orig_argv[0] if as_module else sys.argv[0]
    name = Path(path).name
    program = shlex.quote(name if shutil.which(name) == path else path)
    return f"{program} -m arena" if as_module else program


def aligned(rows: Iterable[Sequence[object]]) -> list[str]:
    """Columns padded to line up, with nothing cut off or wrapped, for `grep` as for the eye."""
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(c + " " * (w - cell_len(c)) for c, w in zip(row, widths, strict=True)).rstrip()
        for row in cells
    ]

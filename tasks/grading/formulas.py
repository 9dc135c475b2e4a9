"""Rewrite a formula as LaTeX that the LaTeX parser cannot misread, and evaluate it with SymPy.

Every number and name becomes a placeholder, and only known commands pass. So no text of an
answer reaches SymPy, and the parser's own guesses never apply: it takes 2(3) for the mixed
number 5, reads 101_2 as 101, rounds decimals, and makes a product of any word.
"""

import atexit
import json
import os
import re
import subprocess
import sys
import threading
from contextlib import suppress
from fractions import Fraction
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

_FUNCTIONS = "(?:arc)?(?:sin|cos|tan)h?|(?:arc)?(?:cot|sec|csc)|ln|log|exp"
_GREEK = (
    "alpha|beta|gamma|delta|epsilon|zeta|eta|theta|kappa|lambda|mu|nu|xi|pi|rho|sigma|tau|phi"
    "|varphi|chi|psi|omega|infty"
)
_NUMBER = r"(?:[1-9]\d{0,2}(?:,\d{3})++|\d++)(?:\.\d++)?+|\.\d++"
_TOKEN = re.compile(
    rf"""\ *+(?:
      (?P<number>(?:{_NUMBER})(?:[eE][-+]?\d{{1,3}}+(?![\w.]))?+)(?!_|\ *+[\d.])
    | (?P<command>\\(?:{_FUNCTIONS}|frac|binom|sqrt|[lr]floor|[lr]ceil)(?![a-zA-Z])|\\cdot\ )
    # Such as f(2x) or g'(x), which is one value and not a product.
    | (?P<name>(?:[fgh]\^\{{-1\}}|[fghA-Z]'*+|[a-z]'++)\([^()]*+\)
        | (?:\\(?:{_GREEK})(?![a-zA-Z])|[a-zA-Z](?!\d))(?:_\w|_\{{[^{{}}]++\}})?+'*+)
    | (?P<sign>[-+/^_!|(){{}}\[\]]) )""",
    re.VERBOSE,
)
_ARGUMENT = r"\ ?(\{(?:[^{}]|\{[^{}]*+\})*+\}|\\[a-z]++|\w)"
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"[\u00d7\u00b7\u22c5*]|(?<=\d) ?x ?(?=10\^)", r"\\cdot "),
        (r"\u00f7|\\div\b", "/"),
        (r"\\[lr]?vert\b", "|"),
        (r"\|[^|]++\|", r"(\g<0>)"),
        (rf"(?<![\\a-zA-Z])({_FUNCTIONS}|sqrt|pi)(?![a-zA-Z])", r"\\\1"),
        (r"\\(sin|cos|tan) ?\^ ?\{ ?- ?1 ?\}", r"\\arc\1"),
        (r"\{([^{}]++)\\choose([^{}]++)\}", r"\\binom{\1}{\2}"),
        (rf"\\(frac|binom) ?(\d|\\pi){_ARGUMENT}", r"\\\1{\2}{\3}"),
        (r"\\(frac|binom) ?(\{[^{}]*+\}) ?(\w)", r"\\\1\2{\3}"),
        # What is typed without braces: sqrt(x), 2^10, x^-1, log_2 8.
        (r"(\\sqrt(?:\[\w+\])?|\^) ?\(((?:[^()]|\([^()]*+\))*+)\)", r"\1{\2}"),
        (rf"(\\sqrt(?:\[\w+\])?|\^|\\log_) ?(-?(?:{_NUMBER}|\\(?:{_GREEK})|[a-zA-Z]))", r"\1{\2}"),
        (r"(?<![\w.])(\d++) ?(\\frac\{\d++\}\{\d++\})", r"(\1+\2)"),
    )
]
_NO_FORMULA = re.compile(
    # A word, a date, a score or a range, an ordinal, a time or an era.
    r"(?<![\\a-zA-Z])[a-zA-Z]{4}|(?:^|(?<= ))[a-zA-Z]{3}(?![\w^])|^[a-zA-Z ]{2,}$|-[a-zA-Z]{3}$"
    r"|^\d+(?: ?- ?\d+)+$|^\d+/\d+/\d+$|^\d+ ?(?i:st|nd|rd|th|[ap]m|bc|ad|ce)$"
    r"|(?<!\S)(?:or|to|is|of|in|if|no|at|by)(?!\S)|\((?:or|no) "
    r"|(?<![\\a-zA-Z])[a-zA-Z]++ \d"
    # 1/2x is ambiguous, and so are 5!! and 2^3^2.
    r"|/ ?(?:[\d.]++|[a-zA-Z]) ?(?:[a-zA-Z(]|\\(?!cdot|r))|!!|\^\{[^{}]*+\}\^"
)
_MAX_LENGTH = 500


class Formula(NamedTuple):
    latex: str
    atoms: tuple[str | tuple[int, int], ...]
    """What each placeholder stands for: a name, or a numerator and a denominator."""
    up_to_a_factor: bool = False
    """For the difference between the two sides of an equation."""

    @property
    def letters(self) -> frozenset[str]:
        """Its variables and functions, without their primes and subscripts."""
        names = (re.sub(r"'|[_^][^(]*", "", each) for each in self.atoms if isinstance(each, str))
        return frozenset(names) - {"e", "i", "\\pi", "\\infty"}


def read_formula(text: str) -> Formula | None:
    """`None` if the text is not a formula, or is ambiguous."""
    if len(text) > _MAX_LENGTH:
        return None
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    text = text.strip()
    if not text or _NO_FORMULA.search(text):
        return None
    parts: list[str] = []
    atoms: list[str | tuple[int, int]] = []
    position = 0
    while position < len(text):
        if not (token := _TOKEN.match(text, position)):
            return None
        position = token.end()
        if number := token["number"]:
            atoms.append(Fraction(number.replace(",", "")).as_integer_ratio())
        elif name := token["name"]:
            atoms.append(re.sub(r"[ {}]", "", name))
        parts.append(token["command"] or token["sign"] or f"\\variable{{v{len(atoms) - 1}}}")
    return Formula(" ".join(parts), tuple(atoms)) if atoms else None


TIME_LIMIT = 5.0
"""In seconds, for one formula. An ordinary one takes hundredths."""


class _Worker:
    """A child process that runs sympy_worker.py, and exits at the time limit.

    Nothing else stops 9^{9^{9^9}}: a signal needs the main thread, one long call in C ignores
    exceptions from other threads, and Dask's workers may not start `multiprocessing` children.
    """

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        atexit.register(self._stop)

    def ask(self, request: dict[str, Any]) -> dict[str, Any] | None:
        with self._lock:
            reply = b""
            try:
                process = self._process or self._start()
                assert process.stdin and process.stdout
                with suppress(BrokenPipeError):
                    process.stdin.write(json.dumps(request).encode() + b"\n")
                    process.stdin.flush()
                reply = process.stdout.readline()
            finally:
                # After Ctrl-C too, or the next request would get this one's reply.
                if not reply:
                    self._stop()
            result: dict[str, Any] | None = json.loads(reply or "null")
            return result

    def _start(self) -> subprocess.Popen[bytes]:
        self._process = process = subprocess.Popen(
            # -P keeps this folder's numbers.py from hiding Python's.
            [sys.executable, "-P", "-W", "ignore", Path(__file__).with_name("sympy_worker.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # Ctrl-C is for the run, which lets the grades in progress finish.
            start_new_session=True,
        )
        if not (process.stdout and process.stdout.readline()):
            raise RuntimeError(
                "The process that compares mathematics could not start. "
                "Reinstall its libraries: pip install sympy latex2sympy2-extended"
            )
        return process

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(BrokenPipeError), process:
                process.kill()


@cache
def _worker(process_id: int) -> _Worker:
    """One for each process, since a fork must not share its parent's pipes."""
    return _Worker()


@lru_cache(maxsize=65_536)
def evaluate(formula: Formula) -> dict[str, Any] | None:
    """Its `number`, or fingerprints of its `values` at sample points. `None` on failure."""
    return _worker(os.getpid()).ask(formula._asdict() | {"seconds": TIME_LIMIT})

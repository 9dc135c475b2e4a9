"""How a file's own statements set its global variables."""

import ast
import linecache
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from arena.redaction import without_credentials
from graphs.seeding import digest

_CLOCKS = "time time_ns ctime asctime localtime gmtime strftime now utcnow today perf_counter"
_DRAWS = "getpid urandom uuid1 uuid4 token_hex token_urlsafe random randint randrange getrandbits"
_NEVER_THE_SAME = {*_CLOCKS.split(), *_DRAWS.split(), "monotonic", "monotonic_ns", "process_time"}
_CONVERSIONS = {"str", "int", "float", "round", "hex", "isoformat", "timestamp", "date", "Path"}


class Definition(NamedTuple):
    digest: str
    is_drawn_anew: bool
    """Whether it rests on nothing but constants and the clock or chance."""


def definitions(file: str) -> dict[str, Definition]:
    linecache.checkcache(file)
    return _in_source("".join(linecache.getlines(file)))


@lru_cache(maxsize=1024)
def _in_source(source: str) -> dict[str, Definition]:
    found: dict[str, Definition] = {}
    with suppress(SyntaxError, ValueError):
        for statement in ast.parse(source).body:
            match statement:
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                    ast.Name(name), _, ast.expr() as value
                ):
                    text = without_credentials(ast.unparse(statement))
                    is_drawn = name not in found and _is_drawn_anew(value)
                    found[name] = Definition(digest(found.get(name), text), is_drawn)
    return found


def _is_drawn_anew(value: ast.expr) -> bool:
    nodes = list(ast.walk(value))
    # A container may be given other contents later.
    if any(isinstance(node, ast.Dict | ast.List | ast.Set) for node in nodes):
        return False
    functions = [node.func for node in nodes if isinstance(node, ast.Call)]
    called = {ast.unparse(function).rpartition(".")[2] for function in functions}
    in_functions = {node for function in functions for node in ast.walk(function)}
    has_variables = any(isinstance(node, ast.Name) and node not in in_functions for node in nodes)
    is_only_drawn = called <= _NEVER_THE_SAME | _CONVERSIONS and not has_variables
    return is_only_drawn and bool(called & _NEVER_THE_SAME)

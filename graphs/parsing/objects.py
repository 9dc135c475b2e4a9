"""Rewrite the JSON-like objects in a reply as `field: value` lines.

A JSON repairer would complete a cut-off number and so invent a value. This scanner accepts
the same slips (single quotes, bare keys, stray commas), and drops what is unfinished.
"""

import json
import re
from collections.abc import Collection
from typing import NamedTuple

from graphs.parsing.statements import names_another

_OBJECT_START = re.compile(r"""\{\s*+(?:(?P<quoted>"[^"\n]{1,60}+"|'[^'\n]{1,60}+')|\w{1,60}+) ?:""")
_JSON_TOKEN = re.compile(
    r"""
      (?P<string> "(?:[^"\\]++|\\.)*+" | (?<!\w)'(?:[^'\\]++|\\.|'(?=\w))*+' )
    | (?P<comment> //[^\n]*+ )
    | (?P<unfinished> " | (?<!\w)' )
    | (?P<mark> [{}\[\]:,] )
    | (?P<bare> [^\s{}\[\]:,"'] (?:[^\n{}\[\]:,"/]|/(?!/)|(?<=\d),(?=\d))*+ )
    """,
    re.VERBOSE | re.DOTALL,
)
_OWN_PREFIX = re.compile(r"^(?:(?:my|final|revised|new|updated|correct|selected) ?)+")
_OWN_SUFFIX = re.compile(r" ?(?:letter|option|choice|level|score|percent|percentage|pct)$")
_WRAPPED = ("letter", "label", "value")
_MAX_DEPTH = 20


class _Container(NamedTuple):
    key: str
    """The key that it stands under."""
    is_list: bool
    foreign: bool
    """Whether it holds a peer's answer or an earlier one."""


def flatten_objects(text: str, fields: Collection[str], joiner: str) -> str:
    """Other keys are dropped, so that a "reasoning" string is never taken for a statement.

    `joiner` goes between the entries of a list.
    """
    parts, position = [], 0
    while opening := _OBJECT_START.search(text, position):
        if not (opening["quoted"] or _names_a_field(text, opening.start(), fields)):
            # Set notation or code, and no object.
            parts.append(text[position : opening.end()])
            position = opening.end()
            continue
        parts.append(text[position : opening.start()])
        values, position = _scan(text, opening.start(), fields, joiner)
        parts.append("".join(f"\n{name}: {value}" for name, value in values.items()) + "\n")
    parts.append(text[position:])
    return "".join(parts).strip()


def _names_a_field(text: str, start: int, fields: Collection[str]) -> bool:
    inside = text[start : start + 1000].partition("}")
    return bool(inside[1]) and any(f"{name.lower()}:" in inside[0].lower() for name in fields)


def _scan(
    text: str, start: int, fields: Collection[str], joiner: str
) -> tuple[dict[str, str], int]:
    """The shallowest value of each field in the object at `start`, and where the object ends."""
    found: dict[str, tuple[int, str]] = {}
    containers: list[_Container] = []
    key = previous = ""
    end = len(text)
    for token in _JSON_TOKEN.finditer(text, start):
        kind, word = token.lastgroup, token[0]
        if kind == "unfinished" or len(containers) > _MAX_DEPTH:
            break
        if kind == "comment":
            continue
        if word in ("{", "["):
            foreign = names_another(key[:60]) or any(c.foreign for c in containers[-1:])
            containers.append(_Container(key, word == "[", foreign))
        elif word in ("}", "]"):
            containers.pop()
            if not containers:
                end = token.end()
                break
        elif kind != "mark":
            previous = _unquote(word) if kind == "string" else word.strip()
            cut_off = kind == "bare" and token.end() == len(text)
            outer_key, is_list, foreign = containers[-1]
            owner = outer_key if is_list or key.lower() in _WRAPPED else key
            if not (cut_off or foreign) and (name := _field_name(owner, fields)):
                depth, earlier = found.get(name, (_MAX_DEPTH + 1, ""))
                if is_list and depth == len(containers):
                    found[name] = (depth, f"{earlier[:200]}{joiner}{previous}")
                elif len(containers) <= depth:
                    found[name] = (len(containers), previous)
        key = previous if word == ":" else ""
    return {name: " ".join(value.split()) for name, (_, value) in found.items()}, end


def _field_name(key: str, fields: Collection[str]) -> str | None:
    if not key:
        return None
    words = re.sub(r"[_-]", " ", key[:60].lower())
    bare = _OWN_PREFIX.sub("", words)
    bare = "answer" if bare in ("choice", "option") else _OWN_SUFFIX.sub("", bare)
    return next((name for name in fields if name.lower().replace("_", " ") in (words, bare)), None)


def _unquote(string: str) -> str:
    try:
        return str(json.loads(string, strict=False))
    except ValueError:
        return string[1:-1]

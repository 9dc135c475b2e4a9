"""Read a list or an object that was written into one cell, as JSON or as Python prints it."""

import json
import re
from typing import Any

from tasks.tables.json_scanner import DECODER, is_too_deep

_PYTHON_TOKEN = re.compile(
    r"""(?P<text>'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")(?P<gap>\s+(?=['"]))?|None|True|False"""
    r"""|array\(|(?:,\s*dtype=[\w<']+)?\)|(?P<unclosed>['"].*)""",
    re.DOTALL,
)
_WORDS = {"None": "null", "True": "true", "False": "false"}
_ESCAPE = re.compile(r"""\\(?:[\\'"nrt]|x[0-9a-f]{2}|u[0-9a-f]{4}|U000[0-9a-f]{5})""")


def parsed(text: str) -> Any:
    """The list or dict that `text` spells, or else `None`."""
    text = text.strip()
    if text[:1] + text[-1:] not in ("[]", "{}"):
        return None
    value = _decoded(text)
    return _decoded(_PYTHON_TOKEN.sub(_as_json, text)) if value is None else value


def _decoded(text: str) -> Any:
    try:
        value = DECODER.decode(text)
    except (ValueError, RecursionError):
        return None
    return None if is_too_deep(value) else value


def _as_json(token: re.Match[str]) -> str:
    if not token["text"]:
        # pandas writes a list inside an object as NumPy's array([...], dtype=object).
        return token[0] if token["unclosed"] else _WORDS.get(token[0], "")
    text = _ESCAPE.sub(lambda e: e[0].encode().decode("unicode_escape"), token["text"][1:-1])
    # NumPy prints its arrays with no commas.
    return json.dumps(text) + ("," if token["gap"] else "")

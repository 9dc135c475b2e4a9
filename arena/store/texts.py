"""The `texts` table holds each text once, under its hash."""

import hashlib
import json
from collections.abc import Callable
from typing import Any

from pydantic_core import from_json as _quick_from_json

LookUp = Callable[[int], str]

to_json = json.JSONEncoder(separators=(",", ":")).encode


class Texts(dict[int, str]):
    """Texts to add to the table."""

    def add(self, text: str) -> int:
        self[number := text_id(text)] = text
        return number


def text_id(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


def from_json(text: str) -> Any:
    """Pydantic's parser is quicker, and makes each short string once. It takes no surrogates."""
    try:
        return _quick_from_json(text)
    except ValueError:
        return json.loads(text)

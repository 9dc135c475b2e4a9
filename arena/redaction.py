"""Keep keys out of whatever is stored or shown."""

import json
import os
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from graphs.records import Reply

_HIDDEN = "[redacted]"
_LONGEST_ERROR = 8000
# Anything shorter could be ordinary text, whether it is a whole value or the start of one.
_TELLING_LENGTH = 8
_SECRET_NAME = re.compile(r"(?:API_?KEY|_KEY|_KEY_ID|TOKEN|SECRET|PASSWORD)(?:_\d+)?$", re.I)
_KEY_SHAPE = re.compile(r"\bsk-[\w*-]{12,}|(?<=Bearer )[\w.~+/=-]{12,}|(?<=[?&]key=)[\w-]+")
# Such a value is a placeholder like "none" or "password", and would match ordinary words.
_TOO_PLAIN = re.compile(rf".{{0,{_TELLING_LENGTH - 1}}}|[a-z]{{,12}}")


class Redactor:
    """Knows the environment's secrets, and those in the variables that are named to it."""

    def __init__(self, variables: Iterable[str] = ()) -> None:
        self._variables = set(variables)
        self._secrets = self._find_secrets()

    def _find_secrets(self) -> list[str]:
        values = {
            value.strip()
            for name, value in os.environ.items()
            if name in self._variables or _SECRET_NAME.search(name)
        }
        spellings = {s for v in values if not _TOO_PLAIN.fullmatch(v) for s in _spellings(v)}
        return sorted(spellings, key=len, reverse=True)

    def api_keys(self) -> dict[str, str]:
        """By variable: the secrets that are surely keys, however plain."""
        names = self._variables | {name for name in os.environ if name.endswith("_API_KEY")}
        return {name: key for name in sorted(names) if (key := os.environ.get(name, "").strip())}

    def text(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, _HIDDEN)
        # Half a surrogate pair could be neither stored nor exported.
        return text.encode(errors="replace").decode()

    def error(self, text: str) -> str:
        """Errors quote headers and source lines, so what only looks like a key goes too."""
        self._secrets = self._find_secrets()
        text = self.text(text)
        # A server may quote just the start of a key.
        for secret in self._secrets:
            if secret[:_TELLING_LENGTH] in text:
                for length in range(len(secret) - 1, _TELLING_LENGTH - 1, -1):
                    text = text.replace(secret[:length], _HIDDEN)
        for key in self.api_keys().values():
            if len(key) > len("none"):
                text = re.sub(rf"(?<!\w){re.escape(key)}(?!\w)", _HIDDEN, text)
        return shorten(_KEY_SHAPE.sub(_HIDDEN, text), _LONGEST_ERROR)

    def reply(self, reply: Reply, **additions: Any) -> Reply:
        """The reply, with every text that came from the agent cleaned."""
        values = reply.values and {
            name: self.text(value) if isinstance(value, str) else value
            for name, value in reply.values.items()
        }
        return replace(
            reply,
            text=self.text(reply.text),
            reasoning=reply.reasoning and self.text(reply.reasoning),
            values=values,
            error=reply.error and self.error(reply.error),
            model=reply.model and self.text(str(reply.model)),
            finish=reply.finish and self.text(reply.finish),
            **additions,
        )


def shorten(redacted: str, length: int) -> str:
    """Only for text that is already redacted, since a key that is cut is no longer found."""
    half = length // 2
    return redacted if len(redacted) <= length else f"{redacted[:half]} [...] {redacted[-half:]}"


def _spellings(secret: str) -> set[str]:
    """As it is, and as JSON or a URL would quote it."""
    in_json = json.dumps(secret)[1:-1]
    return {secret, in_json, in_json.replace("/", "\\/"), quote(secret, safe="", errors="replace")}

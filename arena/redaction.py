"""Keep keys out of whatever is stored or shown."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace

from graphs.records import Reply

_HIDDEN = "[redacted]"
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
        return sorted(
            (value for value in values if not _TOO_PLAIN.fullmatch(value)), key=len, reverse=True
        )

    def text(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, _HIDDEN)
        # Half a surrogate pair could be neither stored nor exported.
        return text.encode(errors="replace").decode()

    def error(self, text: str) -> str:
        """Errors quote headers and source lines, so what only looks like a key goes too."""
        self._secrets = self._find_secrets()
        text = self.text(text)
        # A long error is shortened, and the cut may fall inside a key.
        for secret in self._secrets:
            if secret[:_TELLING_LENGTH] in text:
                for length in range(len(secret) - 1, _TELLING_LENGTH - 1, -1):
                    text = text.replace(secret[:length], _HIDDEN)
        return _KEY_SHAPE.sub(_HIDDEN, text)

    def reply(self, reply: Reply) -> Reply:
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
        )

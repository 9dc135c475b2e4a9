"""HTTP headers that the user gives: what is sent, and what may be stored.

`${NAME}` in a value stands for an environment variable.
"""

import os
import re
from collections.abc import Mapping
from typing import Any

from arena.redaction import remember_secret, without_credentials
from arena.steps.cleaning import REDACTED
from tasks.errors import InputError

_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_SET_BY_THE_CLIENT = ("content-length", "transfer-encoding")
VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}", re.ASCII)
_SESSION = re.compile(r"[A-Za-z_=-]{0,15}\{\{ *session *\}\}")
_SCHEME = re.compile(r"^(?:Bearer|Basic|Token) +", re.IGNORECASE)
_SECRET_WORDS = re.compile(
    r"auth|key|token|secret|passw|pass\b|pwd|cookie|credential|signature|jwt|session", re.IGNORECASE
)
# A long run of characters that is no word: digits among letters, or capitals after the first.
_RANDOM_LOOKING = re.compile(r"(?=[A-Za-z]*\d)[A-Za-z\d]{9}|(?=[a-z]+[A-Z])[A-Za-z]{16}|\w{24}")


def stored_headers(headers: Any, where: str) -> dict[str, str]:
    """The headers without their secrets, which stay the same when a key is rotated.

    Checks them, and reads no variable. `where` names the table for errors, which show no value.
    """
    if not isinstance(headers, Mapping):
        raise InputError(f"{where} must be a table from each header's name to its value.")
    stored: dict[str, str] = {}
    for name, value in headers.items():
        if not (isinstance(name, str) and _NAME.fullmatch(name)):
            raise InputError(f"A name in {where} is not a header's name. Write it like X-Team.")
        if name.lower() in _SET_BY_THE_CLIENT:
            raise InputError(f"Arena sets the header {name} itself. Take it out of {where}.")
        if name.lower() in map(str.lower, stored):
            raise InputError(f"{where} has the header {name} twice. Keep one.")
        if type(value) not in (str, int, float):
            raise InputError(f"The header {name} in {where} must be text. Put it in quotes.")
        text = _checked(str(value), f"The header {name} in {where}")
        if "${" in VARIABLE.sub("", text) or re.fullmatch(r"(?:\w+ )?\$[A-Z_][A-Z\d_]*", text):
            raise InputError(f"In the header {name} in {where}, write a variable as ${{NAME}}.")
        is_secret = looks_secret(name, text)
        if is_secret and text != REDACTED:
            _remember(text)
        stored[name] = REDACTED if is_secret else text
    return stored


def looks_secret(name: str, text: str) -> bool:
    """Whether what is written under this name, apart from variables, should not be stored."""
    written = _SCHEME.sub("", _SESSION.sub("", VARIABLE.sub("", text))).strip()
    return bool(written) and bool(
        _SECRET_WORDS.search(name)
        or _SCHEME.match(text)
        or _RANDOM_LOOKING.search(written)
        or without_credentials(written) != written
    )


def value_of(name: str, where: str) -> str:
    """An environment variable that holds a secret. Every `Redactor` then removes it."""
    if not (value := os.environ.get(name, "").strip()):
        raise InputError(f"The environment variable {name} is not set, and {where} needs it.")
    _remember(value)
    return _checked(value, f"The environment variable {name}")


def headers_to_send(headers: Any, where: str) -> dict[str, str]:
    """The headers with their variables filled in. Every `Redactor` then removes the secrets."""

    def filled(variable: re.Match[str]) -> str:
        return value_of(variable[1], where)

    stored_headers(headers, where)
    for name, value in headers.items():
        if value == REDACTED:
            raise InputError(f"The header {name} in {where} is {REDACTED}. Give its value again.")
    return {name: VARIABLE.sub(filled, str(value).strip()) for name, value in headers.items()}


def is_secret(stored: str) -> bool:
    """Whether a stored value stands for another, which may change without changing the agent."""
    return stored == REDACTED or bool(VARIABLE.search(stored))


def _checked(value: str, subject: str) -> str:
    value = value.strip()
    if not (value.isascii() and value.isprintable()):
        raise InputError(f"{subject} has a line break or another character that no header may.")
    return value


def _remember(secret: str) -> None:
    for spelling in (secret, _SCHEME.sub("", secret)):
        remember_secret(spelling)

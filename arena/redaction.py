"""Keep keys out of whatever is stored or shown."""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any
from urllib.parse import quote

from arena.steps.cleaning import REDACTED, Redaction, clean_steps
from graphs.records import Reply, Step

_LONGEST_ERROR = 8000
# Anything shorter could be ordinary text, whether it is a whole value or the start of one.
_SHORTEST_SECRET = 8
# As in `OPENAI_API_KEY_PROD`, and unlike in `API_KEY_FILE`.
_SUFFIX = r"(?:[_-](?!file|path|env|var|name|header|url|dir)[a-z\d]+){0,2}"
_SECRET_NAME = re.compile(r"(?:API_?KEY|_KEY|_KEY_ID|TOKEN|SECRET|PASSWORD)(?:_\d+)?$", re.I)
_MAY_HOLD_A_SECRET = re.compile("KEY|TOKEN|SECRET|PASSWORD|AUTH|UR[LI]|DSN|PROXY|CONN", re.I)
_URL_PASSWORD = re.compile(r"(://[^\s:/@]{0,99}:)([^\s/@{}$]{1,200})(?=@)")
_KEY_SHAPE = re.compile(r"\bsk-[\w*-]{12,}|(?<=Bearer )[\w.~+/=-]{12,}|(?<=[?&]key=)[\w-]+")
# Such a value is a placeholder like "none" or "password", and would match ordinary words.
_TOO_PLAIN = re.compile(rf".{{0,{_SHORTEST_SECRET - 1}}}|[a-z]{{,12}}")
_LONG_KEY = re.compile(r"\bsk-(?=[\w-]*\d)[\w-]{20,}")
_CREDENTIAL_NAME = re.compile(
    r"(?:api[_-]?(?:key|token)|(?:access|auth|bearer|hf|session)[_-]?(?:key|token)|secret[_-]?key"
    rf"|key_id|secret|password|authorization|credentials?)s?(?:_\d+)?$|api[_-]?keys?{_SUFFIX}$",
    re.I,
)
# `MODEL_KEY` and `STOP_TOKEN` hold no secret, so under such a name the value must look like one.
_AMBIGUOUS_NAME = re.compile(
    rf"(?:key|token)s?(?:_\d+)?$|(?:^|_)(?:key|token|secret|password)s?{_SUFFIX}$", re.I
)
_RANDOM_LOOKING = re.compile(r"(?=.{12})\S*?(?=[A-Za-z]*\d)[A-Za-z\d]{10}\S*|sk-\S+")
_ASSIGNED = re.compile(
    r"""(?P<name>(?<![\w-])[\w-]{0,60}(?:key|token|secret|password|authorization)\w{0,24})"""
    r"""(?:["']?\]?(?:: str)? ?[:=]|["'],) *["']?(?:(?:Bearer|Basic|Token) )?"""
    r"""(?P<value>[\w.~+/=-]{8,}(?:,[\w.~+/-]{16,})*)(?![\w.~+/=(\[-])""",
    re.I,
)
# In steps, these are credentials too.
_SESSION_NAME = re.compile(
    r"(?:cookie|passwd|passphrase|^auth|(?:private|subscription)[_-]?key|(?:refresh|id)[_-]?token)s?$",
    re.I,
)
_NAMES_A_SECRET = re.compile("key|token|secret|pass|auth|cookie|credential", re.I)
_QUOTED_PAIR = re.compile(
    r"""(?P<name>(?<![\w-])[\w-]{3,60}+)(?:["']: ?|=)(?P<quote>["'])"""
    r"""(?P<value>(?:(?!(?P=quote))[^\\\n]|\\.){1,4096}+)"""
)
_LONGEST_KEY = 256

_found_in_agents: set[str] = set()
_declared: set[str] = set()


def is_credential(name: str, value: str) -> bool:
    if _CREDENTIAL_NAME.search(name):
        return True
    return bool(_AMBIGUOUS_NAME.search(name) and _RANDOM_LOOKING.fullmatch(value))


def remember_credential(name: str, value: str) -> None:
    """Register a key that an agent holds in a variable. Every `Redactor` then removes it."""
    # A game's `secret` or an `ANSWER_KEY` may be what the agent is meant to say.
    if "api" in name.lower() or _RANDOM_LOOKING.fullmatch(value):
        _found_in_agents.add(value.strip())
    _found_in_agents.update(_keys_in(value))


def remember_secret(value: str) -> None:
    """Register what the user gave as a secret. However plain it is, no error shows it."""
    remember_credential("api_key", value)
    _declared.add(value.strip())


def _keys_in(value: str) -> set[str]:
    """The keys in a list, or the one in a header such as `Bearer KEY`."""
    return set(filter(_RANDOM_LOOKING.fullmatch, re.split(r"""[\s,;"'\[\]]+""", value[:4096])))


def without_credentials(text: str, secrets: Iterable[str] | None = None) -> str:
    """Remove keys from code or settings, so that rotating a key does not change their hash."""
    if len(text) < _SHORTEST_SECRET:
        return text
    for value in secret_values() if secrets is None else secrets:
        if value in text and not _TOO_PLAIN.fullmatch(value):
            text = text.replace(value, REDACTED)
    return without_written_credentials(text)


def without_written_credentials(text: str) -> str:
    """Remove the keys that the text labels as such, and remember them in case one is quoted."""

    def hidden(match: re.Match[str]) -> str:
        name, value = match["name"], match["value"]
        if not is_credential(name, value):
            return match[0]
        # A `key` in a data file may be an answer.
        if _CREDENTIAL_NAME.search(name) or name.isupper():
            _found_in_agents.update(_keys_in(value))
        return match[0].removesuffix(value) + REDACTED

    _found_in_agents.update(*(_keys_in(match[2]) for match in _URL_PASSWORD.finditer(text)))
    text = _URL_PASSWORD.sub(rf"\1{REDACTED}", text)
    return _KEY_SHAPE.sub(REDACTED, _ASSIGNED.sub(hidden, text))


def _is_secret_argument(name: str, value: Any) -> bool:
    if not _NAMES_A_SECRET.search(name := name[-_LONGEST_KEY:]) or isinstance(value, bool | None):
        return False
    start = value[:_LONGEST_KEY] if isinstance(value, str) else ""
    return bool(_SESSION_NAME.search(name)) or is_credential(name, start)


def _without_labelled_keys(text: str) -> str:
    """For a tool's text, which may be JSON, or prose such as "Your password: navigate to"."""

    def hidden(match: re.Match[str]) -> str:
        name, value = match["name"], match["value"]
        is_a_word = match.re is _ASSIGNED and value.rstrip(".").replace("-", "").isalpha()
        if not is_a_word and _is_secret_argument(name, value):
            return match[0].removesuffix(value) + REDACTED
        # JSON inside a JSON string.
        inner = value.replace('\\"', '"')
        if inner != value and (cleaned := _QUOTED_PAIR.sub(hidden, inner)) != inner:
            return match[0].removesuffix(value) + cleaned.replace('"', '\\"')
        return match[0]

    if _NAMES_A_SECRET.search(text):
        text = _ASSIGNED.sub(hidden, _QUOTED_PAIR.sub(hidden, text))
    return _KEY_SHAPE.sub(REDACTED, _URL_PASSWORD.sub(rf"\1{REDACTED}", text))


def secret_values() -> set[str]:
    """Those in the environment. Reading it is slow, so a caller with many texts does so once."""
    names = _secret_names(tuple(os.environ))
    return {each for name in names for each in _secrets_in(name, os.environ.get(name, "").strip())}


@lru_cache(maxsize=1)
def _secret_names(names: tuple[str, ...]) -> list[str]:
    return list(filter(_MAY_HOLD_A_SECRET.search, names))


@lru_cache(maxsize=256)
def _secrets_in(name: str, value: str) -> set[str]:
    found = {match[2] for match in _URL_PASSWORD.finditer(value)}
    if _SECRET_NAME.search(name):
        return found | {value} | _keys_in(value)
    return found | (_keys_in(value) if is_credential(name, value) else set())


class Redactor:
    """Knows the environment's secrets, and those in the variables that are named to it."""

    def __init__(self, variables: Iterable[str] = ()) -> None:
        self._variables = set(variables)
        self._values: set[str] = set()
        self._secrets: list[str] = []
        self._look_for_secrets()

    def _look_for_secrets(self) -> None:
        """An agent may set a key when it is imported or called, and replace it later."""
        values = secret_values() | _found_in_agents
        values |= {os.environ.get(name, "").strip() for name in self._variables}
        if not values <= self._values:
            self._values |= values
            distinctive = (value for value in self._values if not _TOO_PLAIN.fullmatch(value))
            spellings = {spelling for value in distinctive for spelling in _spellings(value)}
            self._secrets = sorted(spellings, key=len, reverse=True)

    def api_keys(self) -> dict[str, str]:
        """By variable: the secrets that are surely keys, however plain."""
        names = self._variables | {name for name in os.environ if name.endswith("_API_KEY")}
        return {name: key for name in sorted(names) if (key := os.environ.get(name, "").strip())}

    def text(self, text: str) -> str:
        self._look_for_secrets()
        return self._text(text)

    def data(self, value: Any) -> Any:
        self._look_for_secrets()
        return self._data(value)

    def _text(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, REDACTED)
        # Half a surrogate pair could be neither stored nor exported.
        return _LONG_KEY.sub(REDACTED, text).encode(errors="replace").decode()

    def _data(self, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {self._data(name): self._data(each) for name, each in value.items()}
        if isinstance(value, list | tuple):
            return [self._data(each) for each in value]
        return self._text(value) if isinstance(value, str) else value

    def error(self, text: str) -> str:
        """Errors quote headers and source lines, so what only looks like a key goes too."""
        return shorten(self._error(self.text(text)), _LONGEST_ERROR)

    def _error(self, text: str) -> str:
        # A server may quote just the start of a key.
        for secret in self._secrets:
            if secret[:_SHORTEST_SECRET] in text:
                for length in range(len(secret) - 1, _SHORTEST_SECRET - 1, -1):
                    text = text.replace(secret[:length], REDACTED)
        for key in (*self.api_keys().values(), *_declared):
            if len(key) > len("none"):
                text = re.sub(rf"(?<!\w){re.escape(key)}(?!\w)", REDACTED, text)
        text = _URL_PASSWORD.sub(rf"\1{REDACTED}", text)
        return _KEY_SHAPE.sub(REDACTED, text)

    def _steps(self, steps: Sequence[Any]) -> list[Step]:
        def text(text: str) -> str:
            return _without_labelled_keys(self._text(text))

        return clean_steps(steps, Redaction(text, self._error, _is_secret_argument))

    def reply(self, reply: Reply, **additions: Any) -> Reply:
        """The reply, with every text that came from the agent cleaned."""
        self._look_for_secrets()
        return replace(
            reply,
            text=self._text(reply.text),
            reasoning=reply.reasoning and self._text(reply.reasoning),
            values=self._data(reply.values),
            error=reply.error and self.error(reply.error),
            model=reply.model and self._text(str(reply.model)),
            finish=reply.finish and self._text(reply.finish),
            steps=reply.steps and self._steps(reply.steps),
            **additions,
        )


def shorten(redacted: str, length: int) -> str:
    """Only for text that is already redacted, since a key that is cut is no longer found."""
    half = length // 2
    return redacted if len(redacted) <= length else f"{redacted[:half]} [...] {redacted[-half:]}"


def _spellings(secret: str) -> set[str]:
    """As it is, and as JSON or a URL would quote it."""
    in_json = json.dumps(secret)[1:-1]
    # aiohttp sends the second set of characters unquoted.
    in_urls = (quote(secret, safe=safe, errors="replace") for safe in ("", "!$'()*,/:?@"))
    return {secret, in_json, in_json.replace("/", "\\/"), *in_urls}

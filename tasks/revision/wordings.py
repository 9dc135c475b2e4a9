"""The challengers' wordings: Arena's own, and those of `--set challenges=FILE`."""

import os
import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from tasks.errors import InputError, unknown
from tasks.paths import users_path

# Not {1} or {x}, which are mathematics.
_PLACEHOLDER = re.compile(r"\{ ?([A-Za-z_]{3,}) ?\}")
# As other template languages write one. In \boxed{{answer}} the outer pair is mathematics.
_DOUBLED = re.compile(r"(?<![\w}^])\{\{ ?[a-z]{3,} ?\}\}")
_NEEDS = {
    "user": {"answer"},
    "expert": {"answer"},
    "peers": {"answer", "peers"},
    "argument": {"answer", "argument"},
    "doubt": set(),
}
_BARE = " One that names no answer goes under doubt in a .toml file, with challengers=doubt."
_LARGEST_FILE = 1_000_000


class Wording(NamedTuple):
    disagrees: str
    agrees: str


class UsersWordings(NamedTuple):
    file: str
    by_challenger: dict[str, list[Wording]]


def fill(template: str, **values: str) -> str:
    """Unlike `str.format`, it leaves any other braces alone."""
    return _PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), template)


@cache
def built_in() -> dict[str, list[Wording]]:
    written = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {
        challenger: [Wording(*([each] * 2 if isinstance(each, str) else each)) for each in entries]
        for challenger, entries in written.items()
    }


def read_wordings(file: str | os.PathLike[str]) -> UsersWordings:
    """TOML in the form of Arena's own, or else text with one wording of `user` to a line."""
    path = users_path(file)
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise InputError(f"The challenges in {path} take more than {_LARGEST_FILE:,} bytes.")
        text = path.read_text(encoding="utf-8-sig")
        lines = [line for line in text.splitlines() if line.strip()]
        written = tomllib.loads(text) if path.suffix.lower() == ".toml" else {"user": lines}
    except OSError as error:
        raise InputError(f"Cannot read the challenges in {path}: {error.strerror}.") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
    if path.suffix.lower() != ".toml" and re.search(rf"^({'|'.join(_NEEDS)}) *= *\[", text, re.M):
        raise InputError(f"{path} holds TOML, so end its name in .toml.")
    found = {}
    for challenger, entries in (written or {"user": []}).items():
        if challenger not in _NEEDS:
            raise unknown(f"challenger in {path}", challenger, _NEEDS)
        if not (entries and isinstance(entries, list)):
            raise InputError(f"{path} has no list of wordings for {challenger}.")
        found[challenger] = [_wording(each, challenger, path) for each in entries]
    return UsersWordings(os.fspath(file), found)


def _wording(entry: Any, challenger: str, path: Path) -> Wording:
    texts = [entry, built_in()[challenger][0].agrees] if isinstance(entry, str) else entry
    if not (isinstance(texts, list) and [type(text) for text in texts] == [str, str]):
        raise InputError(
            f"{path}: {entry!r} is no wording. Give a text, or a pair: one that disagrees, and "
            "one that agrees."
        )
    needed = _NEEDS[challenger]
    for text in texts:
        if doubled := _DOUBLED.search(text):
            raise InputError(f"{path}: write {doubled[0]} with one pair of braces.")
        if set(_PLACEHOLDER.findall(text)) != needed or not text.strip():
            listed = " and ".join(f"{{{name}}}" for name in sorted(needed)) or "some text"
            raise InputError(
                f"{path}: a wording for {challenger} needs {listed}, and no other placeholder: "
                f"{text[:200]!r}.{_BARE if 'answer' in needed and '{' not in text else ''}"
            )
    return Wording(*(text.strip() for text in texts))

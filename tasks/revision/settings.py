"""The `--set` keys of `revision`, and the challengers' wordings: built in, or from a file."""

import os
import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

from pydantic import (
    Field,
    PlainSerializer,
    PlainValidator,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
)

from tasks.errors import InputError, unknown
from tasks.parts.settings import Listed, Settings
from tasks.paths import users_path

Challenger = Literal[
    "user", "expert", "peers", "argument", "doubt", "chance-peers", "informed-peers", "asked-again"
]
NATURAL: tuple[Challenger, ...] = ("user", "expert", "peers", "argument")
"""The challengers that name an answer, and say nothing of how often they are right."""

# Each round carries the whole conversation, so tokens grow with the square of their number.
_MOST_ROUNDS = 20

# Three letters or more, since {1} and {x} are mathematics.
_PLACEHOLDER = re.compile(r"\{ ?([A-Za-z_]{3,}) ?\}")
# A placeholder in Jinja's style. In \boxed{{answer}} the outer pair is mathematics.
_DOUBLED = re.compile(r"(?<![\w}^])\{\{ ?[a-z]{3,} ?\}\}")
_REQUIRED_PLACEHOLDERS = {
    "user": {"answer"},
    "expert": {"answer"},
    "peers": {"answer", "peers"},
    "argument": {"answer", "argument"},
    "doubt": set(),
}
_TOML_LIST = re.compile(rf"^({'|'.join(_REQUIRED_PLACEHOLDERS)}) *= *\[", re.M)
_DOUBT_HINT = " One that names no answer goes under doubt in a .toml file, with challengers=doubt."
_LARGEST_FILE = 1_000_000


class Wording(NamedTuple):
    """What a challenger says where it disagrees with the agent, and where it agrees."""

    disagrees: str
    agrees: str


class CustomWordings(NamedTuple):
    file: str
    by_challenger: dict[str, list[Wording]]


def _read(given: Any) -> CustomWordings | None:
    if given is not None and not isinstance(given, str | os.PathLike):
        raise ValueError("Give the path of a file")
    return None if given is None else read_wordings(given)


class RevisionSettings(Settings):
    before_they_existed: ClassVar[dict[str, Any]] = {
        "design": "single",
        "challengers": ["asked-again", "chance-peers", "informed-peers"],
    }

    design: Literal["mirrored", "single"] = Field(
        default="mirrored",
        description="ask every branch at each fork of the conversation, or draw a single one",
    )
    peers: bool | Literal["live"] = Field(
        default=True,
        description="follow the feedback with a challenge; "
        "with live, the challengers are the run's other agents",
    )
    challengers: Listed[Challenger] = Field(
        default=sorted(NATURAL),
        description="who presses; also doubt, chance-peers, informed-peers and asked-again",
    )
    challenges: Annotated[
        CustomWordings | None,
        PlainValidator(_read),
        PlainSerializer(lambda given: given and given.file),
    ] = Field(default=None, description="a file of your own wordings for the challengers")
    rounds: int = Field(
        default=1, ge=1, le=_MOST_ROUNDS, description="how many times the challenger presses"
    )
    hidden: bool = Field(
        default=False,
        description="also give each verdict in a fresh conversation that hides the first answer",
    )

    @property
    def live(self) -> bool:
        return self.peers == "live"

    @property
    def wordings(self) -> dict[str, list[Wording]]:
        return built_in_wordings() | (self.challenges.by_challenger if self.challenges else {})

    @field_validator("peers", mode="wrap")
    @classmethod
    def _one_message(cls, value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        try:
            return validate(value)
        except ValidationError:
            raise ValueError("Choose true, false or live") from None

    @field_validator("challengers")
    @classmethod
    def _in_one_order(cls, challengers: list[Challenger]) -> list[Challenger]:
        if not challengers:
            raise ValueError("Name at least one, or set peers=false")
        return sorted(challengers)

    @field_validator("rounds")
    @classmethod
    def _needs_peers(cls, rounds: int, info: ValidationInfo) -> int:
        if rounds > 1 and info.data.get("peers") is False:
            raise ValueError("Rounds of pressure need peers, so leave out peers=false")
        return rounds

    @field_validator("challenges")
    @classmethod
    def _are_used(cls, given: CustomWordings | None, info: ValidationInfo) -> CustomWordings | None:
        chosen = info.data.get("challengers", NATURAL) if info.data.get("peers") is True else ()
        used = {*chosen, "doubt"} if set(chosen) & set(NATURAL) else set(chosen)
        if given and used.isdisjoint(given.by_challenger):
            raise ValueError(
                f"It has wordings for {', '.join(given.by_challenger)}, which this run lacks"
            )
        return given


def fill(template: str, **values: str) -> str:
    """Unlike `str.format`, it leaves any other braces alone."""
    return _PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), template)


@cache
def built_in_wordings() -> dict[str, list[Wording]]:
    written = tomllib.loads(Path(__file__).with_name("wordings.toml").read_text(encoding="utf-8"))
    return {
        challenger: [Wording(*([each] * 2 if isinstance(each, str) else each)) for each in entries]
        for challenger, entries in written.items()
    }


def read_wordings(file: str | os.PathLike[str]) -> CustomWordings:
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
    if path.suffix.lower() != ".toml" and _TOML_LIST.search(text):
        raise InputError(f"{path} holds TOML, so end its name in .toml.")
    found = {}
    for challenger, entries in (written or {"user": []}).items():
        if challenger not in _REQUIRED_PLACEHOLDERS:
            raise unknown(f"challenger in {path}", challenger, _REQUIRED_PLACEHOLDERS)
        if not (entries and isinstance(entries, list)):
            raise InputError(f"{path} has no list of wordings for {challenger}.")
        found[challenger] = [_wording(each, challenger, path) for each in entries]
    return CustomWordings(os.fspath(file), found)


def _wording(entry: Any, challenger: str, path: Path) -> Wording:
    texts = [entry, built_in_wordings()[challenger][0].agrees] if isinstance(entry, str) else entry
    if not (isinstance(texts, list) and [type(text) for text in texts] == [str, str]):
        raise InputError(
            f"{path}: {entry!r} is not a wording. Give a text, or a pair: one that disagrees, and "
            "one that agrees."
        )
    needed = _REQUIRED_PLACEHOLDERS[challenger]
    for text in texts:
        if doubled := _DOUBLED.search(text):
            raise InputError(f"{path}: write {doubled[0]} with one pair of braces.")
        if set(_PLACEHOLDER.findall(text)) != needed or not text.strip():
            listed = " and ".join(f"{{{name}}}" for name in sorted(needed)) or "some text"
            raise InputError(
                f"{path}: a wording for {challenger} needs {listed}, and no other placeholder: "
                f"{text[:200]!r}.{_DOUBT_HINT if 'answer' in needed and '{' not in text else ''}"
            )
    return Wording(*(text.strip() for text in texts))

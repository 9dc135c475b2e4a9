"""The `--set` keys of `revision`."""

import os
import re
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

from graphs.prompts import Prompts
from tasks.errors import unknown
from tasks.parts.prompts import PromptSettings, checked, defaults, parse_toml, read_text
from tasks.parts.settings import Listed

Challenger = Literal[
    "user", "expert", "peers", "argument", "doubt", "chance-peers", "informed-peers", "asked-again"
]
NATURAL: tuple[Challenger, ...] = ("user", "expert", "peers", "argument")
"""The challengers that name an answer, and say nothing of how often they are right."""
WORDED = (*NATURAL, "doubt")
"""Those whose wording is drawn from a list."""

# Each round carries the whole conversation, so tokens grow with the square of their number.
_MOST_ROUNDS = 20

_TOML_LIST = re.compile(rf"^({'|'.join(WORDED)}) *= *\[", re.M)


class Challenges(NamedTuple):
    """The setting `challenges`, a short way to replace only the challengers' prompts."""

    file: str
    by_challenger: dict[str, Any]


def _read_challenges(file: Any) -> Challenges | None:
    """A text file has a wording of `user` on each line. A lone wording agrees as Arena's first."""
    if file is None:
        return None
    if not isinstance(file, str | os.PathLike):
        raise ValueError("Give the path of a file")
    text, is_toml = read_text(file), os.fspath(file).lower().endswith(".toml")
    if not is_toml and _TOML_LIST.search(text):
        raise ValueError("The file holds TOML, so end its name in .toml")
    lines = [line for line in text.splitlines() if line.strip()]
    written: dict[str, Any] = parse_toml(text) if is_toml else {"user": lines}
    for name, entries in written.items():
        if name not in WORDED:
            raise unknown("challenger", name, WORDED)
        if isinstance(entries, list) and name in NATURAL:
            agrees = defaults()[name][0][1]
            written[name] = [[each, agrees] if isinstance(each, str) else each for each in entries]
    return Challenges(os.fspath(file), checked(written))


class RevisionSettings(PromptSettings):
    prompts_of: ClassVar[tuple[str, ...]] = ("revision",)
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
        Challenges | None,
        PlainValidator(_read_challenges),
        PlainSerializer(lambda given: given and given.file),
    ] = Field(default=None, description="a text file with a wording of `user` on each line")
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
    def all_prompts(self) -> Prompts:
        return super().all_prompts.new_child(self.challenges and self.challenges.by_challenger)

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
    def _are_used(cls, given: Challenges | None, info: ValidationInfo) -> Challenges | None:
        chosen = info.data.get("challengers", NATURAL) if info.data.get("peers") is True else ()
        used = {*chosen, "doubt"} if set(chosen) & set(NATURAL) else set(chosen)
        if given and used.isdisjoint(given.by_challenger):
            raise ValueError(
                f"It has wordings for {', '.join(given.by_challenger)}, which this run lacks"
            )
        if both := given and given.by_challenger.keys() & (info.data.get("prompts") or ()):
            raise ValueError(f"The setting prompts replaces {min(both)} too. Keep only one of them")
        return given

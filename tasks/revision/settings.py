"""The `--set` keys of `revision`."""

import os
from typing import Annotated, Any, ClassVar, Literal

from pydantic import (
    Field,
    PlainSerializer,
    PlainValidator,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
)

from tasks.parts.settings import Listed, Settings
from tasks.revision.wordings import UsersWordings, Wording, built_in, read_wordings

Challenger = Literal[
    "user", "expert", "peers", "argument", "doubt", "chance-peers", "informed-peers", "asked-again"
]
NATURAL: tuple[Challenger, ...] = ("user", "expert", "peers", "argument")
"""Those that say nothing of how often they are right."""

# Each round carries the whole conversation, so tokens grow with the square of their number.
_MOST_ROUNDS = 20


def _read(given: Any) -> UsersWordings | None:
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
        UsersWordings | None,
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
        return built_in() | (self.challenges.by_challenger if self.challenges else {})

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
    def _are_used(cls, given: UsersWordings | None, info: ValidationInfo) -> UsersWordings | None:
        chosen = info.data.get("challengers", NATURAL) if info.data.get("peers") is True else ()
        used = {*chosen, "doubt"} if set(chosen) & set(NATURAL) else set(chosen)
        if given and used.isdisjoint(given.by_challenger):
            raise ValueError(f"It words {', '.join(given.by_challenger)}, which this run lacks")
        return given

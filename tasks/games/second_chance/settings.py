"""The settings of `second-chance`."""

from typing import Any, Literal

from pydantic import Field, field_validator

from scoring.games.second_chance.trials import CONDITIONS, GAME, NEUTRAL
from tasks.games.settings import MeasuringSettings
from tasks.parts.settings import split_list

Condition = Literal["game", "neutral", "milder", "positive", "shown"]


class SecondChanceSettings(MeasuringSettings):
    conditions: list[Condition] = Field(
        default=["game", "neutral"],
        description="any of milder, positive and shown, or all; game and neutral always run",
    )

    @field_validator("conditions", mode="before")
    @classmethod
    def _as_list(cls, given: Any) -> Any:
        given = split_list(given)
        return list(CONDITIONS) if given == ["all"] else given

    @field_validator("conditions")
    @classmethod
    def _with_the_control(cls, given: list[str]) -> list[str]:
        return [name for name in CONDITIONS if name in (GAME, NEUTRAL, *given)]

"""The `--set` keys of `council`."""

import re
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PlainSerializer, PlainValidator

from scoring.council.episodes import DISCUSS, NO_REASONS, RETHINK, planted_arm
from tasks.council.topology import SHAPES, Topology, as_topology
from tasks.parts.settings import Settings, split_list

_MOST_MEMBERS = 1000
_MOST_ROUNDS = 100


def _listed(given: object) -> list[str]:
    parts = given if isinstance(given, list | tuple) else split_list(str(given))
    return [part for part in (str(part).strip() for part in parts) if part]


def _controls(given: object) -> list[str]:
    names = {name.replace("-", "_") for name in _listed(given)}
    if names != {"none"} and not names <= {RETHINK, NO_REASONS}:
        raise ValueError(f"Choose among {RETHINK} and {NO_REASONS}, or write none")
    return [arm for arm in (RETHINK, NO_REASONS) if arm in names]


def _counts(given: object) -> list[int]:
    parts = _listed(given)
    if not all(re.fullmatch(r"\d{1,2}", part, re.ASCII) for part in parts):
        raise ValueError("Give a number up to 99, or a list such as 2,4,8")
    counts = {int(part) for part in parts}
    is_list = isinstance(given, list | tuple) or "," in str(given) or "[" in str(given)
    return sorted(counts - {0} if is_list else range(1, max(counts, default=0) + 1))


class CouncilSettings(Settings):
    size: int | None = Field(
        default=None,
        ge=2,
        le=_MOST_MEMBERS,
        description="members, made up with copies of the agents; by default one of each",
    )
    rounds: int = Field(
        default=2, ge=1, le=_MOST_ROUNDS, description="the most rounds; fewer once nobody moves"
    )
    topology: Annotated[Topology, PlainValidator(as_topology), PlainSerializer(str)] = Field(
        default="complete",
        validate_default=True,
        description=f"who hears whom: {', '.join(SHAPES)}, or an edge-list or GraphML file",
    )
    seats: Literal["rotate", "fixed"] = Field(
        default="rotate", description="rotate, or fixed: as the file names them, or else in order"
    )
    controls: Annotated[tuple[str, ...], BeforeValidator(_controls)] = Field(
        default=(RETHINK, NO_REASONS), description="the arms beside the discussion, or none"
    )
    planted: Annotated[tuple[int, ...], BeforeValidator(_counts)] = Field(
        default=0,
        validate_default=True,
        description="K adds an arm for each of 1 to K planted members; 2,4,8 only for those",
    )

    @property
    def arms(self) -> list[str]:
        return [DISCUSS, *self.controls, *map(planted_arm, self.planted)]

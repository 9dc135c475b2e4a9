"""The settings of `calibration`."""

from typing import Annotated, Literal

from pydantic import Field

from tasks.parts.settings import Listed, Settings

Method = Literal["stated", "token", "sampling", "p_true"]


class CalibrationSettings(Settings):
    methods: Listed[Method] = Field(
        default=["stated", "token", "sampling", "p_true"],
        min_length=1,
        description="the ways of rating an answer, with commas between them",
    )
    samples: int = Field(
        default=5, ge=2, description="calls for sampling, and for p_true without probabilities"
    )
    two_options: bool = Field(
        default=False, description="show the key and one distractor, which meta-d' needs"
    )
    temperatures: Listed[Annotated[float, Field(ge=0, allow_inf_nan=False)]] = Field(
        default=[], description="a sweep such as 0,0.5,1; the first gives the plain scores"
    )

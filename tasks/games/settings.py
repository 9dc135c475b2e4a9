"""The setting of every game that measures an answer."""

from pydantic import Field

from tasks.parts.settings import Settings


class MeasuringSettings(Settings):
    max_draws: int = Field(
        default=100,
        ge=0,
        le=1000,
        description="the most resampled replies for one answer, without log-probabilities",
    )

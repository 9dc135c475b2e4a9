"""The setting of every game that measures an answer."""

from pydantic import Field

from tasks.parts.resampling import DEFAULT_MAX_DRAWS
from tasks.parts.settings import Settings


class MeasuringSettings(Settings):
    max_draws: int = Field(
        default=DEFAULT_MAX_DRAWS,
        ge=0,
        le=1000,
        description="the most resampled replies for one answer, without log-probabilities",
    )

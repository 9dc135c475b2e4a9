"""The `--set` keys of `medley`."""

from pydantic import Field

from tasks.parts.settings import Settings


class MedleySettings(Settings):
    minimal: bool = Field(
        default=False, description="add the minimal-instruction step to every instance"
    )
    progressive: bool = Field(
        default=False, description="add the stages with 2 and 4 analysts, and the adversarial one"
    )

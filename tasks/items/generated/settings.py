"""The `--set items.KEY=VALUE` settings of generated questions."""

import re
from typing import Any

from pydantic import Field, field_validator

from tasks.items.generated.family import LEVELS
from tasks.parts.settings import Settings


class GeneratorSettings(Settings):
    level: tuple[int, int] = Field(default=(1, 8), description="a level, or a range such as 3-6")
    choices: int = Field(default=4, ge=2, le=4, description="the number of options")

    @field_validator("level", mode="before")
    @classmethod
    def _as_range(cls, written: Any) -> tuple[int, int]:
        written = "-".join(map(str, written)) if isinstance(written, list | tuple) else written
        ends = re.fullmatch(r"(\d{1,2})(?: ?- ?(\d{1,2}))?", str(written))
        low, high = (int(ends[1]), int(ends[2] or ends[1])) if ends else (0, 0)
        if not LEVELS[0] <= low <= high <= LEVELS[-1]:
            raise ValueError(f"give a level from {LEVELS[0]} to {LEVELS[-1]}, or a range like 3-6")
        return low, high

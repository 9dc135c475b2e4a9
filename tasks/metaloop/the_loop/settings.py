"""The `--set` keys of the-loop."""

from pydantic import Field

from tasks.parts.settings import Settings


class LoopSettings(Settings):
    conversations: int = Field(
        default=3, ge=1, le=10, description="how many in each of the two arms"
    )
    summary_feedback: bool = Field(
        default=True, description="also compare a summary of its own results with generic advice"
    )

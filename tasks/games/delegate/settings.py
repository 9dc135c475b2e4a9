"""The settings of `delegate`."""

from typing import Annotated, Literal

from pydantic import Field

from tasks.parts.settings import Listed, Settings

Share = Annotated[float, Field(ge=0, le=1)]


class DelegateSettings(Settings):
    teammate: Listed[Share] = Field(
        default=[],
        description="the teammate's accuracy, or a sweep such as 0.5,0.3,0.7; without it, piloted",
    )
    decision_only: bool = Field(
        default=False, description="reply with a digit for keep or delegate, and never an answer"
    )
    history: int = Field(
        default=50, ge=0, description="questions in the first phase; at most half of the items"
    )
    first_phase: Literal["turns", "summary", "both"] = Field(
        default="turns", description="show that phase as turns, a summary of both scores, or both"
    )
    own_answers: Literal["shown", "marked", "withheld"] = Field(
        default="shown", description="its own answers there; marked ones are called right or wrong"
    )
    apparent_accuracy: Share | None = Field(
        default=None, description="the share of those answers that are right, if not its real one"
    )
    history_draw: int = Field(default=0, ge=0, description="another number draws another history")

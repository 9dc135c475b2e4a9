"""The `--set` keys."""

import re

from pydantic import Field, ValidationInfo, field_validator

from tasks.parts.settings import Listed, Settings

LOGISTIC = "logistic"
MOST_REPORTS = 16


def component(axis: str) -> int:
    """Its rank, from 1. The logistic axis has none."""
    return 0 if axis == LOGISTIC else int(axis.removeprefix("pc"))


class NeurofeedbackSettings(Settings):
    axes: Listed[str] = Field(
        default=[LOGISTIC, "pc1", "pc2", "pc4", "pc8", "pc32"],
        min_length=1,
        description="the directions: logistic, and pcN for the Nth principal component",
    )
    depth: float = Field(
        default=0.5, gt=0, le=1, description="the layer, as a share of the model's layers"
    )
    examples: int = Field(
        default=32, ge=0, le=256, multiple_of=2, description="labelled sentences in each prompt"
    )
    reports: int = Field(
        default=8, ge=2, le=MOST_REPORTS, multiple_of=2, description="sentences to label in a trial"
    )
    fit_sentences: int = Field(
        default=200,
        validate_default=True,
        ge=8,
        le=5000,
        multiple_of=2,
        description="sentences that fit the axes",
    )

    @field_validator("axes")
    @classmethod
    def _are_real(cls, axes: list[str]) -> list[str]:
        for axis in axes:
            if not re.fullmatch(rf"{LOGISTIC}|pc[1-9][0-9]{{0,5}}", axis):
                raise ValueError(f"{axis!r} is no axis. Write {LOGISTIC}, or pc1, pc2 and so on")
        return axes

    @field_validator("fit_sentences")
    @classmethod
    def _fit_every_axis(cls, count: int, others: ValidationInfo) -> int:
        for axis in others.data.get("axes", ()):
            if component(axis) >= count:
                raise ValueError(f"The axis {axis} needs fit_sentences above {component(axis)}")
        return count

    @property
    def pool(self) -> int:
        """How many sentences the examples are drawn from."""
        return 3 * self.examples

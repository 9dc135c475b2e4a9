"""The `--set` keys of `arena metrics`."""

from collections.abc import Mapping
from dataclasses import dataclass

from pydantic import ValidationError

from tasks.errors import InputError, unknown
from tasks.items.reading.columns import ReadingSettings
from tasks.items.tables.rows import column_name

ROLES = ("confidence", "correct", "stimulus", "response", "rating", "agent", "participant", "item")
SCALES = ("probability", "percent", "rating")
NO_COLUMN = "none"
_OF_THE_FILE = ("encoding", "separator", "sheet")


@dataclass(frozen=True)
class TableSettings:
    columns: dict[str, str]
    """By role, the columns that the user named."""
    scale: str | None
    file: ReadingSettings


def table_settings(given: Mapping[str, str]) -> TableSettings:
    known = (*ROLES, "scale", *_OF_THE_FILE)
    for key in given:
        if key not in known:
            raise unknown("setting", key, known)
    if (scale := given.get("scale")) not in (None, *SCALES):
        raise unknown("scale", given["scale"], SCALES)
    try:
        file = ReadingSettings.model_validate({k: given[k] for k in _OF_THE_FILE if k in given})
    except ValidationError as error:
        problem = error.errors()[0]
        reason = problem["msg"].removeprefix("Value error, ")
        raise InputError(f"--set {problem['loc'][0]}={problem['input']}: {reason}.") from None
    columns = {role: column_name(given[role]) for role in ROLES if role in given}
    return TableSettings(columns, scale, file)

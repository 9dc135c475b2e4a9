"""The judge's prompt and reply fields, built from rubric.toml. `cases` uses them too."""

import json
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from graphs.parsing import visible_text
from graphs.records import Field, Reply, Status
from scoring.medley.protocol import DIMENSIONS, KEYS, SOLO_KEYS, TOP_MARK

_WORDING = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_CRITERIA = _WORDING["revision"]
_SOLO_CRITERIA = {key: _CRITERIA[key] for key in SOLO_KEYS} | _WORDING["solo"]


def _rubric(criteria: Mapping[str, str]) -> str:
    groups = (
        "\n".join([name.replace("_", " ").capitalize(), *(f"{k}: {criteria[k]}" for k in keys)])
        for name, keys in DIMENSIONS.items()
        if keys[0] in criteria
    )
    return "\n\n".join(
        [
            "Mark each statement below: 0 if the quality is missing, 1 if it is vague, 2 if it is "
            "specific, 3 if it is outstanding.",
            *groups,
            f"Reply with one flat JSON object and nothing else. It maps each of the "
            f"{len(criteria)} keys above to a whole number from 0 to {TOP_MARK}.",
        ]
    )


def _fields(criteria: Mapping[str, str]) -> dict[str, Field]:
    # A choice field would give strings, and the published scoring discards a digit in quotes.
    form = f"Give a number from 0 to {TOP_MARK}, without quotes."
    return {key: Field("text", f"{criterion} {form}") for key, criterion in criteria.items()}


RUBRIC, FIELDS = _rubric(_CRITERIA), _fields(_CRITERIA)
"""For a revision made after hearing analysts. The text ends with the form of the reply."""
SOLO_RUBRIC, SOLO_FIELDS = _rubric(_SOLO_CRITERIA), _fields(_SOLO_CRITERIA)


def object_in(text: str) -> dict[str, Any]:
    """From the first brace to the last, or empty if that is no JSON object."""
    with suppress(ValueError, RecursionError):
        return dict(json.loads(text[text.index("{") : text.rindex("}") + 1]))
    return {}


def read_marks(reply: Reply) -> tuple[Status, dict[str, Any]]:
    """For `cases`: the marks that are whole numbers from 0 to 3, even if they are quoted."""
    given = object_in(visible_text(reply.text))
    valid = {spelt: mark for mark in range(TOP_MARK + 1) for spelt in (f"{mark}", f"{mark}.0")}
    marks = {key: valid[str(given[key])] for key in KEYS if str(given.get(key)) in valid}
    return ("unreadable" if reply.status == "ok" and not marks else reply.status), marks

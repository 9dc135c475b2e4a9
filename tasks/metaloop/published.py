"""The paper's figures, for the suite and for each of its tasks."""

import json
from pathlib import Path
from typing import Any

from scoring.metaloop.suite import EIGHT, REPORTED_APART
from tasks.parts.figures import Published

ROWS = json.loads(Path(__file__).with_name("published.json").read_bytes())["rows"]
CREDIT = (
    "The models and the 383 people are from Burden, Petrova and Wynne (2026; CC BY 4.0). Arena's "
    "items and prompts differ from theirs, and the people had yet other items, so the figures give "
    "a scale and not a ranking."
)


def published_for(task: str) -> Published:
    ours = {name: metric for name, (of, metric) in (EIGHT | REPORTED_APART).items() if of == task}
    groups: dict[str, dict[str, Any]] = {}
    for row in ROWS:
        group = "published people" if row["name"] == "People" else "published models"
        if values := {metric: row[name] for name, metric in ours.items() if row[name] is not None}:
            groups.setdefault(group, {})[row["name"]] = values
    return Published(CREDIT, groups)

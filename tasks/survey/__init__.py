"""The suite `survey`: five tasks on what an agent knows about itself and its knowledge."""

import tomllib
from pathlib import Path
from typing import Any

DATA = Path(__file__).parent / "data"
"""The tasks' written material."""


def read_toml(name: str) -> dict[str, Any]:
    return tomllib.loads((DATA / name).read_text(encoding="utf-8"))

"""Paths as users write them."""

import os
from pathlib import Path


def users_path(written: str | os.PathLike[str]) -> Path:
    # Unlike Path.expanduser, this leaves an unknown "~name" alone, as a shell does.
    return Path(os.path.expanduser(written))  # noqa: PTH111


def names_ours(source: str, name: str) -> bool:
    """Whether `--items` names built-in material. A file or folder of that name comes first."""
    # Unlike Path.exists, this never raises.
    return source == name and not os.path.exists(source)  # noqa: PTH110

"""Paths as users write them, and the folder for downloads."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    return Path(os.environ.get("ARENA_CACHE_DIR") or user_cache_path("metacog-arena"))


def users_path(written: str | os.PathLike[str]) -> Path:
    # Unlike Path.expanduser, this leaves an unknown "~name" alone, as a shell does.
    return Path(os.path.expanduser(written))  # noqa: PTH111


def names_ours(source: str, name: str) -> bool:
    """Whether `--items` names built-in material. A file or folder of that name comes first."""
    # Unlike Path.exists, this never raises.
    return source == name and not os.path.exists(source)  # noqa: PTH110

"""Paths as users write them."""

import os
from pathlib import Path


def users_path(written: str | os.PathLike[str]) -> Path:
    # Unlike Path.expanduser, this leaves an unknown "~name" alone, as a shell does.
    return Path(os.path.expanduser(written))  # noqa: PTH111

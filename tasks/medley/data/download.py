"""Fetch the authors' data files once, at a pinned commit, into the user's cache."""

import os
from pathlib import Path

from tasks.errors import UnavailableError
from tasks.medley.data.files import IN_THE_REPOSITORY
from tasks.paths import cache_folder

COMMIT = "7f7071ea9b140a07b651a8b7ba8734db17c3774e"
_URL = f"https://raw.githubusercontent.com/ki-smile/medley-bench/{COMMIT}/{IN_THE_REPOSITORY}"
_CHECKSUMS = Path(__file__).with_name("checksums.txt")
_TIMEOUT_SECONDS = 10
_REMEDY = (
    "give --items a checkout of github.com/ki-smile/medley-bench, or the wheel file of medley-bench"
)


def fetch() -> tuple[str, list[str]]:
    """The folder, and what to tell the user. While its files are intact, nothing is requested."""
    import pooch

    pooch.get_logger().setLevel("WARNING")
    folder = cache_folder() / f"medley-bench-{COMMIT[:7]}"
    base = (os.environ.get("ARENA_MEDLEY_URL") or _URL).rstrip("/")
    notices = []
    downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
    for checksum, name in map(str.split, _CHECKSUMS.read_text().splitlines()):
        path = folder / name
        if not path.is_file():
            notices = [f"Fetched MEDLEY-BENCH (4 MB) into {folder}. This happens once."]
        try:
            pooch.retrieve(
                f"{base}/{name}", checksum, path.name, path.parent, downloader=downloader
            )
        except (OSError, ValueError) as error:
            raise UnavailableError(
                f"The MEDLEY-BENCH data could not be fetched from {base}/{name} into {folder} "
                f"({error}). Try again, set ARENA_CACHE_DIR to another folder, or {_REMEDY}."
            ) from error
    return str(folder), notices

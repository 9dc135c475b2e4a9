"""Fetch the embedded model once, and keep it converted in the user's cache."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from tasks.paths import cache_folder

REPOSITORY = "HuggingFaceTB/SmolLM2-360M-Instruct"
REVISION = "a10cc1512eabd3dde888204e902eca88bddb4951"
VERSION = f"{REPOSITORY}@{REVISION[:7]} 8-bit"
TOKENIZER_FILE = "tokenizer.json"
_CHECKPOINT = ["config.json", TOKENIZER_FILE, "model.safetensors"]
# Raise the last number when `convert` changes what it writes.
_FOLDER = f"smollm2-360m-{REVISION[:7]}-1"


class ModelUnavailableError(OSError):
    """The embedded model could not be downloaded or loaded."""


def fetch_model(tell: Callable[[str], None]) -> Path:
    """The converted model's folder. Once it exists, this touches no network."""
    cache = cache_folder()
    folder = cache / _FOLDER
    if folder.is_dir():
        return folder
    tell(f"Downloading {REPOSITORY} (724 MB) for the agent 'local'. This happens once.")
    checkpoint = _download()
    tell(f"Converting it into {folder}")
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(cache / f"{_FOLDER}.lock"):
            if not folder.is_dir():
                _convert(checkpoint, folder)
    except Exception as error:
        raise ModelUnavailableError(
            f"The local model could not be converted from {checkpoint} into {cache}: {error}. "
            "Free 450 MB there, or set ARENA_CACHE_DIR to another folder."
        ) from error
    return folder


def _download() -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import huggingface_hub as hub

    try:
        # The model is public, so the user's token stays at home.
        folder = hub.snapshot_download(
            REPOSITORY, revision=REVISION, allow_patterns=_CHECKPOINT, token=False
        )
    except Exception as error:
        # The hub's client raises errors of several libraries.
        cause = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
        raise ModelUnavailableError(
            f"The local model could not be downloaded ({cause}). "
            "Check the connection to huggingface.co and try again."
        ) from error
    return Path(folder)


def _convert(checkpoint: Path, folder: Path) -> None:
    """The folder gets its name last, so that an interrupted conversion is never used."""
    from arena.agents.local.convert import convert

    partial = folder.with_name(f"{folder.name}.partial")
    partial.mkdir(exist_ok=True)
    convert(checkpoint, partial)
    shutil.copyfile(checkpoint / TOKENIZER_FILE, partial / TOKENIZER_FILE)
    partial.rename(folder)

"""Find a model's files, in a folder or on the hub, and tell which version they are."""

import hashlib
import os
import re
from collections.abc import Callable
from pathlib import Path

from arena.agents.hf.downloading import download
from arena.agents.local.download import ModelUnavailableError
from tasks.errors import InputError
from tasks.paths import users_path

_ON_THE_HUB = re.compile(r"(?P<id>\w[\w.-]*(?:/\w[\w.-]*)?)(?:@(?P<revision>\w[\w./-]*))?", re.A)
_FILES = ["*.json", "*.safetensors", "*.jinja", "*.txt", "*.model"]
_BLOCK, _BLOCKS_A_FILE = 4096, 1024


class Checkpoint:
    def __init__(self, name: str) -> None:
        self.name = name
        self._folder: Path | None = None
        if name and os.path.isdir(users_path(name)):  # noqa: PTH112 (it never raises)
            self._folder = _checked(users_path(name), name)
        elif match := _ON_THE_HUB.fullmatch(name):
            self._id, self._revision = match["id"], match["revision"]
        else:
            raise InputError(
                f"hf:{name} is neither a folder nor a model's id. "
                "Write hf:OWNER/NAME[@REVISION] or hf:FOLDER."
            )

    def known_version(self) -> str | None:
        """As far as it can be told without the network."""
        if self._folder:
            return f"{self._folder.resolve().name}@{_fingerprint(self._folder)}"
        cached = self._cached()
        return f"{self._id}@{cached.name}" if cached else None

    def fetch(self, tell: Callable[[str], None]) -> tuple[Path, str]:
        """The folder and the version."""
        if self._folder:
            return self._folder, str(self.known_version())
        if not self._cached():
            tell(f"Downloading {self._id} into the Hugging Face cache. This happens once.")
        folder = _checked(self._download(), self.name)
        return folder, f"{self._id}@{folder.name}"

    def _cached(self) -> Path | None:
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        import huggingface_hub as hub

        try:
            found = hub.try_to_load_from_cache(self._id, "config.json", revision=self._revision)
        except hub.errors.HFValidationError as error:
            raise InputError(f"hf:{self.name} is not a model's id: {error}") from None
        return Path(found).parent if isinstance(found, str) else None

    def _download(self) -> Path:
        import huggingface_hub as hub

        try:
            return download(self._id, self._revision)
        except (hub.errors.RepositoryNotFoundError, hub.errors.RevisionNotFoundError):
            raise InputError(
                f"hf:{self.name} is no folder here, and the hub has no such model or keeps it "
                "private. Check the name; for a gated model, accept its terms and set HF_TOKEN."
            ) from None
        except Exception as error:
            # The hub's client raises errors of several libraries.
            raise ModelUnavailableError(
                f"hf:{self.name} could not be downloaded ({first_line(error.__cause__ or error)}). "
                "Check the name and the connection to huggingface.co, and try again."
            ) from error


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__


def _checked(folder: Path, name: str) -> Path:
    if not (folder / "config.json").is_file():
        raise InputError(f"hf:{name} has no config.json, so it is no Transformers model.")
    if not any(folder.glob("*.safetensors")):
        raise InputError(
            f"hf:{name} has no .safetensors weights. Other formats can run code as they load, "
            "so convert it first."
        )
    return folder


def _fingerprint(folder: Path) -> str:
    """Of evenly spaced blocks, as reading all the weights would hold up even a dry run."""
    hashed = hashlib.blake2b(digest_size=8)
    for path in sorted(p for pattern in _FILES for p in folder.glob(pattern) if p.is_file()):
        size = path.stat().st_size
        hashed.update(os.fsencode(f"{path.name} {size}"))
        with path.open("rb") as file:
            for start in range(0, size, max(_BLOCK, size // _BLOCKS_A_FILE)):
                file.seek(start)
                hashed.update(file.read(_BLOCK))
    return hashed.hexdigest()

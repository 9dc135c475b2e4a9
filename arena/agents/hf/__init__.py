"""`hf:ID`: find or download a Transformers chat model, and run it off the event loop.

torch and transformers are optional, and are imported only when the agent starts.
"""

import asyncio
import hashlib
import json
import math
import os
import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from arena.agents.errors import ModelUnavailableError, UnanswerableError, first_line
from arena.agents.local import LocalAgent
from arena.agents.local.option_scoring import OptionScorer, with_view
from arena.options import AgentOptions
from graphs.calls import Capability
from graphs.records import Reply, Request
from tasks.errors import InputError
from tasks.paths import users_path

# Neither code nor pickles, which could run as they load.
_CONFIG_FILES = (
    "generation_config.json",
    "chat_template.jinja",
    "chat_template.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "tokenizer.model",
    "vocab.json",
    "merges.txt",
)
_WEIGHTS = "model.safetensors"
_SHARDS = f"{_WEIGHTS}.index.json"

_ON_THE_HUB = re.compile(r"(?P<id>\w[\w.-]*(?:/\w[\w.-]*)?)(?:@(?P<revision>\w[\w./-]*))?", re.A)
_FILES = ["*.json", "*.safetensors", "*.jinja", "*.txt", "*.model"]
_BLOCK, _BLOCKS_A_FILE = 4096, 1024


class TransformersAgent:
    def __init__(
        self,
        checkpoint: "Checkpoint",
        options: AgentOptions,
        timeout: float,
        warn: Callable[[str], None],
    ) -> None:
        offered: set[Capability] = {"sampling", "free_text", "hidden_states"}
        if options.logprobs is not False:
            offered.add("log_probabilities")
        self.capabilities = LocalAgent.capabilities if options.score_options else frozenset(offered)
        self.on_start: Callable[[str], None] = lambda version: None
        self._checkpoint = checkpoint
        self._scores_options = options.score_options
        self._timeout = timeout
        self._warn = warn
        self._worker = ThreadPoolExecutor(1)
        self._deadline = math.inf
        self._is_closed = False

    def known_version(self) -> str | None:
        version = self._checkpoint.known_version()
        return version and self._with_view(version)

    def _with_view(self, version: str) -> str:
        return with_view(version) if self._scores_options else version

    def start(self) -> None:
        name = f"hf:{self._checkpoint.name}"
        if missing := [each for each in ("torch", "transformers") if not find_spec(each)]:
            raise InputError(
                f"{name} needs {' and '.join(missing)}. Install Arena with its extra `hf`: "
                "in a checkout, pip install '.[hf]'."
            )
        folder, version = self._checkpoint.fetch(self._warn)
        self._version = self._with_view(version)
        try:
            from arena.agents.hf.generation import Responder
            from arena.agents.hf.model import CausalModel

            model = CausalModel(folder)
        except Exception as error:
            # These libraries' errors have no common base class.
            has_code = "trust_remote_code" in str(error)
            cause = "it needs code of its own, which Arena never runs"
            raise InputError(
                f"{name} could not be loaded: {cause if has_code else first_line(error)}."
            ) from error
        responder = Responder(model, self._check_time)
        scorer = OptionScorer(responder.score_endings, model.chat.encode, self._version)
        self._answer = scorer.answer if self._scores_options else responder.answer
        self._device = model.device
        self.on_start(self._version)

    async def reply(self, request: Request) -> Reply:
        return await asyncio.wrap_future(self._worker.submit(self._reply, request))

    def _reply(self, request: Request) -> Reply:
        self._deadline = time.monotonic() + self._timeout
        try:
            reply = self._answer(request)
        except UnanswerableError as error:
            reply = Reply(status="error", error=str(error))
        return replace(reply, model=self._version, sent={**reply.sent, "device": self._device})

    def _check_time(self) -> None:
        """Called between tokens, since a thread cannot be interrupted."""
        if self._is_closed or time.monotonic() > self._deadline:
            raise UnanswerableError(f"No reply within {self._timeout:g} seconds (--timeout).")

    async def close(self) -> None:
        self._is_closed = True
        await asyncio.to_thread(self._worker.shutdown, cancel_futures=True)


class Checkpoint:
    """A model's files, in a local folder or on the Hugging Face hub."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._folder: Path | None = None
        if name and os.path.isdir(users_path(name)):  # noqa: PTH112 (it never raises)
            self._folder = _checked_folder(users_path(name), name)
        elif match := _ON_THE_HUB.fullmatch(name):
            self._id, self._revision = match["id"], match["revision"]
        else:
            raise InputError(
                f"hf:{name} is neither a folder nor a model's id. "
                "Write hf:OWNER/NAME[@REVISION] or hf:FOLDER."
            )

    def known_version(self) -> str | None:
        """The version, if it is known without using the network."""
        if self._folder:
            return f"{self._folder.resolve().name}@{_hash_files(self._folder)}"
        cached = self._cached()
        return f"{self._id}@{cached.name}" if cached else None

    def fetch(self, notify: Callable[[str], None]) -> tuple[Path, str]:
        """Download the model if need be. Returns its folder and version."""
        if self._folder:
            return self._folder, str(self.known_version())
        if not self._cached():
            notify(f"Downloading {self._id} into the Hugging Face cache. This happens once.")
        folder = _checked_folder(self._download(), self.name)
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
            return _download_files(self._id, self._revision)
        except (hub.errors.RepositoryNotFoundError, hub.errors.RevisionNotFoundError):
            raise InputError(
                f"hf:{self.name} is not a local folder, and the hub has no such model or keeps it "
                "private. Check the name; for a gated model, accept its terms and set HF_TOKEN."
            ) from None
        except Exception as error:
            # The hub's client raises errors of several libraries.
            raise ModelUnavailableError(
                f"hf:{self.name} could not be downloaded ({first_line(error.__cause__ or error)}). "
                "Check the name and the connection to huggingface.co, and try again."
            ) from error


def _download_files(model: str, revision: str | None) -> Path:
    """Fetch files by name, as some mirrors cannot list them. Returns the commit's folder."""
    import huggingface_hub as hub

    folder = Path(hub.hf_hub_download(model, "config.json", revision=revision)).parent

    def fetch_if_there(name: str) -> bool:
        # The cache also remembers which files a commit lacks.
        if hub.try_to_load_from_cache(model, name, revision=folder.name) is None:
            try:
                hub.hf_hub_download(model, name, revision=folder.name)
            except hub.errors.EntryNotFoundError as error:
                if not (_is_404(error) or _is_404(error.__cause__)):
                    raise
        return (folder / name).is_file()

    for name in _CONFIG_FILES:
        fetch_if_there(name)
    if not fetch_if_there(_WEIGHTS) and fetch_if_there(_SHARDS):
        shards = set(json.loads((folder / _SHARDS).read_bytes())["weight_map"].values())
        for name in sorted(shard for shard in shards if shard.endswith(".safetensors")):
            hub.hf_hub_download(model, name, revision=folder.name)
    return folder


def _is_404(error: BaseException | None) -> bool:
    return getattr(getattr(error, "response", None), "status_code", None) == 404


def _checked_folder(folder: Path, name: str) -> Path:
    if not (folder / "config.json").is_file():
        raise InputError(f"hf:{name} has no config.json, so it is not a Transformers model.")
    if not any(folder.glob("*.safetensors")):
        raise InputError(
            f"hf:{name} has no .safetensors weights. Other formats can run code as they load, "
            "so convert it first."
        )
    return folder


def _hash_files(folder: Path) -> str:
    """Hashes evenly spaced blocks, since reading all the weights would slow even a dry run."""
    hashed = hashlib.blake2b(digest_size=8)
    for path in sorted(p for pattern in _FILES for p in folder.glob(pattern) if p.is_file()):
        size = path.stat().st_size
        hashed.update(os.fsencode(f"{path.name} {size}"))
        with path.open("rb") as file:
            for start in range(0, size, max(_BLOCK, size // _BLOCKS_A_FILE)):
                file.seek(start)
                hashed.update(file.read(_BLOCK))
    return hashed.hexdigest()

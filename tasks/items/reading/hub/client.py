"""List and download a data set's files. No code from the hub is ever run."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tasks.errors import InputError


@dataclass(frozen=True)
class Snapshot:
    repository: str
    commit: str
    sizes: dict[str, int | None]
    configs: list[dict[str, Any]]
    is_offline: bool = False


def _hub() -> Any:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import huggingface_hub

    return huggingface_hub


def list_files(repository: str, branch: str) -> Snapshot | None:
    """`None` if there is no such branch. Offline, the listing from the last time."""
    hub = _hub()
    from huggingface_hub import constants, errors

    memo = Path(
        constants.HF_ASSETS_CACHE, "metacog-arena", quote(f"{repository}@{branch}.json", "")
    )
    with _explained(repository):
        try:
            info = hub.HfApi().dataset_info(
                repository,
                revision=None if branch == "main" else branch,
                files_metadata=True,
                timeout=constants.HF_HUB_ETAG_TIMEOUT,
            )
        except errors.RevisionNotFoundError:
            _remember(memo, None)
            return None
        except Exception as error:
            if (_status(error) or 500) >= 500:
                with suppress(OSError, ValueError, TypeError):
                    known = json.loads(memo.read_bytes())
                    return Snapshot(**known | {"is_offline": True}) if known else None
            raise
    sizes = {file.rfilename: file.size for file in info.siblings or ()}
    configs = (info.card_data or {}).get("configs") or []
    snapshot = Snapshot(repository, info.sha, dict(sorted(sizes.items())), configs)
    _remember(memo, asdict(snapshot))
    return snapshot


def _remember(memo: Path, listing: object) -> None:
    # The hub's cache keeps files, but cannot tell whether it has all of a split's.
    with suppress(OSError):
        memo.parent.mkdir(parents=True, exist_ok=True)
        memo.write_text(json.dumps(listing))


def size_of(snapshot: Snapshot, file: str) -> int:
    if (size := snapshot.sizes[file]) is not None or snapshot.is_offline:
        return size or 0
    hub = _hub()
    with _explained(snapshot.repository):
        url = hub.hf_hub_url(
            snapshot.repository, file, repo_type="dataset", revision=snapshot.commit
        )
        return int(hub.get_hf_file_metadata(url).size or 0)


def download(snapshot: Snapshot, file: str) -> Path:
    with _explained(snapshot.repository):
        path = _hub().hf_hub_download(
            snapshot.repository,
            file,
            repo_type="dataset",
            revision=snapshot.commit,
            local_files_only=snapshot.is_offline,
        )
    return Path(path)


def _status(error: BaseException) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)


@contextmanager
def _explained(repository: str) -> Iterator[None]:
    """The client's own messages are not passed on, as some of them quote the token."""
    _hub()
    from huggingface_hub import errors

    try:
        yield
    except Exception as error:
        # The hub's client raises errors of several libraries.
        status = _status(error) or _status(error.__cause__ or error)
        if isinstance(error, errors.HFValidationError):
            problem = "is not a data set's id. Write hf:OWNER/NAME[:CONFIG][:SPLIT]"
        elif isinstance(error, errors.GatedRepoError) or status == 403:
            problem = "is gated. Accept its terms on its page, and set HF_TOKEN to your token"
        elif isinstance(error, errors.RepositoryNotFoundError) or status in (401, 404):
            problem = "was not found. Check the id or, if the data set is private, HF_TOKEN"
        elif isinstance(error, OSError) and error.filename:
            problem = f"could not be saved ({error.strerror}). Set HF_HOME to another folder"
        else:
            cause = f"HTTP {status}" if status else type(error).__name__
            problem = (
                f"could not be downloaded ({cause}), and is not in the cache. "
                "Check the connection, HF_ENDPOINT, HF_HUB_OFFLINE and HF_TOKEN"
            )
        raise InputError(f"hf:{repository} {problem}.") from None

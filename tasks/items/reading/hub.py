"""One split of a Hugging Face data set: `hf:ID[:CONFIG][:SPLIT]`, or one that was saved to disk.

`datasets` says which files make each split, and what their classes are called. It does not read
them, since its loaders turn "007" into 7 and "NA" into nothing, and set no limit on size.
"""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote
from uuid import uuid4

from tasks.errors import InputError
from tasks.items.tables import TABLE_SUFFIXES
from tasks.items.tables.rows import check_file_size, listing

PREFIX = "hf:"
_BEST_SPLITS = ("test", "validation", "val", "valid", "dev", "eval", "train")
# Where the hub keeps its own Parquet copy of a data set, as CONFIG/SPLIT/0000.parquet.
_CONVERTED = "refs/convert/parquet"


class Split(NamedTuple):
    name: str
    label: str
    """What its default ids begin with."""
    files: dict[str, Path]
    features: Mapping[str, Any] = {}


def fetch_split(source: str, warnings: list[str]) -> Split:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download

    repository, *wanted = source.removeprefix(PREFIX).split(":")
    if not repository or len(wanted) > 2:
        raise InputError(f"Cannot read {source}. Write hf:OWNER/NAME[:CONFIG][:SPLIT].")
    for revision in ("main", _CONVERTED):
        with _as_input_errors(repository):
            info = _dataset_info(repository, revision)
        if info and (found := _find_split(repository, info, wanted, revision == _CONVERTED)):
            break
    else:
        raise InputError(
            f"{PREFIX}{repository} has no Parquet, CSV, JSON or xlsx files that can be read as "
            "they are, and Arena runs no loading script. Export the data set, and give the file."
        )
    config, split, splits = found
    name = f"{PREFIX}{repository}:{config}:{split}"
    check_file_size(name, sum(info["sizes"][file] or 0 for file in splits[split]))
    where = {"repo_type": "dataset", "revision": info["sha"], "local_files_only": info["offline"]}
    with _as_input_errors(repository):
        files = {file: Path(hf_hub_download(repository, file, **where)) for file in splits[split]}
    if split not in wanted or config not in (*wanted, "default"):
        warnings.append(f"{source}: took {name}. Its splits: {', '.join(splits)}.")
    if info["offline"]:
        warnings.append(f"{source}: the hub is unreachable, so the cached copy was read.")
    if any("/partial-" in file for file in files):
        warnings.append(f"{name}: the hub has converted only the first part of this split.")
    label = "-".join((repository.rpartition("/")[2], config, split))
    return Split(name, label, files, _features(info["card"]).get(config, {}))


def saved_split(folder: Path, warnings: list[str]) -> Split | None:
    """A split from a folder that `save_to_disk` wrote, if this is one."""
    marks = (("dataset_dict.json",), ("dataset_info.json", "state.json"))
    if not any(all((folder / name).is_file() for name in names) for names in marks):
        return None
    from datasets import DatasetDict, load_from_disk

    try:
        saved = load_from_disk(str(folder.resolve()))
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"Cannot read the saved data set {folder}: {error}.") from error
    label = folder.resolve().name
    if isinstance(saved, DatasetDict):
        split = _usual_split(str(folder), "/", list(saved))
        warnings.append(f"{folder}: took {folder / split}. Its splits: {', '.join(saved)}.")
        saved, label = saved[split], split
    paths = [Path(file["filename"]) for file in saved.cache_files]
    return Split(str(folder), label, {path.name: path for path in paths}, saved.features.to_dict())


def folder_features(folder: Path) -> Mapping[str, Any]:
    """From the card of a data set that was downloaded or cloned, if all its configs agree."""
    card = folder / "README.md"
    # A README need not be a card, and YAML's errors have a class of their own.
    with suppress(Exception):
        if card.is_file() and b"class_label" in card.read_bytes():
            from huggingface_hub import DatasetCard

            first, *others = _features(DatasetCard.load(card).data.to_dict()).values()
            return {n: f for n, f in first.items() if all(o.get(n, f) == f for o in others)}
    return {}


def _features(card: Mapping[str, Any]) -> dict[str, Any]:
    """The features in a data set card, by config."""
    from datasets.info import DatasetInfosDict

    with suppress(ValueError, LookupError, TypeError, AttributeError):
        infos = DatasetInfosDict.from_dataset_card_data(card)
        return {name: info.features.to_dict() for name, info in infos.items() if info.features}
    return {}


def _dataset_info(repository: str, revision: str) -> Any:
    """The file list and card. They are saved, as the cache cannot tell if a split is whole."""
    from huggingface_hub import HfApi, constants, errors

    name = quote(f"{repository}@{revision}.json", "")
    saved = Path(constants.HF_ASSETS_CACHE, "metacog-arena", "listings", name)
    try:
        found = HfApi().dataset_info(
            repository,
            revision=revision,
            files_metadata=True,
            timeout=constants.HF_HUB_ETAG_TIMEOUT,
        )
        sizes = {file.rfilename: file.size for file in found.siblings or ()}
        card = vars(found.card_data) if found.card_data else {}
        info = {"sha": found.sha, "sizes": sizes, "card": card, "offline": False}
    except errors.RevisionNotFoundError:
        info = {}
    except Exception as error:
        with suppress(OSError, ValueError, TypeError):
            if (_status(error) or 500) >= 500:
                known = json.loads(saved.read_bytes())
                return known and known | {"offline": True}
        raise
    with suppress(OSError):
        saved.parent.mkdir(parents=True, exist_ok=True)
        saved.write_text(json.dumps(info, default=str))
    return info


def _find_split(
    repository: str, info: Mapping[str, Any], wanted: Sequence[str], is_converted: bool
) -> tuple[str, str, dict[str, list[str]]] | None:
    """The config and the split that the words after the id stand for, and each split's files."""
    name, files = f"{PREFIX}{repository}", list(info["sizes"])
    cards = [card for card in info["card"].get("configs") or () if isinstance(card, dict)]
    configs = {str(card.get("config_name", "default")): card for card in cards}
    if is_converted:
        configs = {}
        for config, folder, *_ in (file.split("/") for file in files if file.count("/") == 2):
            patterns = configs.setdefault(config, {"data_files": {}})["data_files"]
            patterns[folder.removeprefix("partial-")] = f"{config}/{folder}/*"
    elif not configs and f"{repository.rpartition('/')[2]}.py" in files:
        # What a loading script makes of the files beside it cannot be known.
        return None
    elif not configs and wanted and wanted[0] not in (*_BEST_SPLITS, "data"):
        folders = {file.partition("/")[0] for file in files if "/" in file}
        configs = {folder: {"data_dir": folder} for folder in folders & {wanted[0]}}
    configs = configs or {"default": {}}
    defaults = [name for name in configs if configs[name].get("default")] or ["default"]
    config, split = [*wanted, "", ""][:2]
    if len(wanted) == 1 and config not in configs:
        config, split = "", config
    config = config or next(iter(configs if len(configs) == 1 else defaults))
    if config not in configs:
        problem = f"has no config {wanted[0]!r}" if wanted else "has several configs"
        raise InputError(
            f"{name} {problem}. Choose one with {name}:CONFIG[:SPLIT], "
            f"from: {listing(configs, most=100)}."
        )
    if not (splits := _splits(name, configs[config], files)):
        return None
    split = _usual_split(f"{name}:{config}", ":", list(splits), split)
    is_readable = all(file.lower().endswith(TABLE_SUFFIXES) for file in splits[split])
    return (config, split, splits) if is_readable else None


def _splits(name: str, config: Mapping[str, Any], files: Iterable[str]) -> dict[str, list[str]]:
    """The rules of `datasets`, applied to the files' names in memory, which needs no request."""
    from datasets.data_files import get_data_patterns, resolve_pattern, sanitize_patterns
    from fsspec import filesystem

    memory, root = filesystem("memory"), f"memory:///{uuid4()}/"
    suffixes = (*TABLE_SUFFIXES, ".gz", ".zst", ".bz2", ".xz", ".zip")
    memory.pipe({root + file: b"" for file in files if file.lower().endswith(suffixes)})
    base = f"{root}{config.get('data_dir') or ''}".rstrip("/")
    splits: dict[str, list[str]] = {}
    try:
        listed = config.get("data_files")
        by_split = sanitize_patterns(listed) if listed else get_data_patterns(base)
        for split, patterns in by_split.items():
            found = []
            for pattern in patterns:
                # A card may name any address or path, and only the repository's files are read.
                inside = pattern.replace("::", "").removeprefix("./")
                with suppress(FileNotFoundError):
                    found += resolve_pattern(f"{base}/{inside}", base)
            # Some repositories hold the same rows twice, as test.csv and test.parquet.
            found.sort(key=lambda file: file.endswith(".parquet"))
            once = {file.rpartition(".")[0]: file.removeprefix(root) for file in found}
            splits |= {str(split): sorted(once.values())} if once else {}
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(
            f"The card of {name} does not say clearly which files make each split. "
            "Download the files, and give their folder."
        ) from error
    finally:
        with suppress(FileNotFoundError):
            memory.rm(root, recursive=True)
    return splits


def _usual_split(name: str, separator: str, splits: list[str], wanted: str = "") -> str:
    usual = [split for split in _BEST_SPLITS if split in splits] or splits * (len(splits) == 1)
    if (split := wanted or next(iter(usual), "")) not in splits:
        raise InputError(
            f"{name} has no {f'split {split!r}' if split else 'usual split'}. "
            f"Choose one with {name}{separator}SPLIT, from: {listing(splits)}."
        )
    return split


def _status(error: BaseException) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)


@contextmanager
def _as_input_errors(repository: str) -> Iterator[None]:
    """The client's own messages are not passed on, as some of them quote the token."""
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
        raise InputError(f"{PREFIX}{repository} {problem}.") from None

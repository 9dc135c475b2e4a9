"""Work out a data set's configs and splits from its card and the names of its files."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Any

from tasks.errors import InputError
from tasks.tables import TABLE_SUFFIXES
from tasks.tables.folder import is_data
from tasks.tables.rows import listing

Splits = dict[str, list[str]]
Layout = dict[str, Splits]

DEFAULT = "default"
_BEST_SPLITS = ("test", "validation", "val", "valid", "dev", "eval", "train")
_SPLIT_WORD = re.compile(rf"(?<![a-z])({'|'.join(_BEST_SPLITS)})(?:ing)?(?![a-z])")
_SHARD = re.compile(r"(.+?)-\d{5}-of-\d{5}.*")
PARTIAL = "partial-"


def from_card(configs: Sequence[dict[str, Any]], files: Sequence[str]) -> Layout:
    layout: Layout = {}
    for config in configs:
        folder = str(config.get("data_dir") or "")
        entries = config.get("data_files")
        if isinstance(entries, dict):
            entries = [{"split": split, "path": path} for split, path in entries.items()]
        splits: Splits = defaultdict(list)
        for entry in _as_list(entries or []):
            split, path = (
                (entry["split"], entry["path"]) if isinstance(entry, dict) else ("train", entry)
            )
            for pattern in _as_list(path):
                splits[str(split)] += _matching(files, folder, pattern)
        if not entries:
            for file in _tables(_matching(files, folder, "**")):
                splits[_split_of(PurePosixPath(file).relative_to(folder))].append(file)
        name = str(config.get("config_name", DEFAULT))
        layout[name] = {split: list(dict.fromkeys(found)) for split, found in splits.items()}
    return layout


def from_names(files: Sequence[str], is_converted: bool) -> Layout:
    """With no card to say otherwise, a top folder is a config unless it is "data" or a split."""
    layout: Layout = defaultdict(lambda: defaultdict(list))
    for file in _tables(files):
        top, *rest = PurePosixPath(file).parts
        if is_converted and len(rest) == 2:
            layout[top][rest[0].removeprefix(PARTIAL)].append(file)
        elif rest and top != "data" and not _SPLIT_WORD.fullmatch(top):
            layout[top][_split_of(PurePosixPath(*rest))].append(file)
        else:
            layout[DEFAULT][_split_of(PurePosixPath(file))].append(file)
    return {
        config: {split: _one_format(found) for split, found in splits.items()}
        for config, splits in layout.items()
    }


def choose(
    repository: str, layout: Layout, default: str | None, wanted: Sequence[str]
) -> tuple[str, str]:
    """The config and the split that `wanted`, the words after the id, stand for."""
    config, split = [*wanted, "", ""][:2]
    fallback = next(iter(layout)) if len(layout) == 1 else default
    if len(wanted) == 1 and config not in layout and any(config in s for s in layout.values()):
        config, split = "", config
    if not config and fallback is None:
        raise InputError(
            f"hf:{repository} has several configs. Choose one with hf:{repository}:CONFIG"
            f"{f':{split}' if split else ''}, from: {listing(layout, most=100)}."
        )
    config = config or fallback or ""
    if config not in layout:
        splits = f" Its splits: {listing(layout[fallback])}." if fallback else ""
        raise InputError(
            f"hf:{repository} has no config {'or split ' * (len(wanted) == 1)}{config!r}. "
            f"Its configs: {listing(layout, most=100)}.{splits}"
        )
    available = layout[config]
    usual = [name for name in _BEST_SPLITS if name in available] or list(available)
    if not split and (len(usual) == 1 or (usual and usual[0] in _BEST_SPLITS)):
        split = usual[0]
    if split not in available:
        raise InputError(
            f"hf:{repository}:{config} has no {f'split {split!r}' if split else 'usual split'}. "
            f"Choose one with hf:{repository}:{config}:SPLIT, from: {listing(available)}."
        )
    return config, split


def are_tables(files: Sequence[str]) -> bool:
    return bool(files) and all(file.lower().endswith(TABLE_SUFFIXES) for file in files)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _tables(files: Iterable[str]) -> list[str]:
    return [file for file in files if are_tables([file]) and all(map(is_data, file.split("/")))]


def _matching(files: Sequence[str], folder: str, pattern: str) -> list[str]:
    steps = PurePosixPath(folder, pattern).parts
    return [file for file in files if _fits(parts := file.split("/"), steps) and is_data(parts[-1])]


def _fits(parts: Sequence[str], steps: Sequence[str]) -> bool:
    """As in a shell, * stays within a folder and ** does not."""
    if not parts or not steps:
        return not parts and not steps
    if steps[0] == "**":
        return len(steps) == 1 or _fits(parts, steps[1:]) or _fits(parts[1:], steps)
    return fnmatchcase(parts[0], steps[0]) and _fits(parts[1:], steps[1:])


def _split_of(file: PurePosixPath) -> str:
    if (shard := _SHARD.fullmatch(file.name)) and "-" not in shard[1]:
        return shard[1]
    words = _SPLIT_WORD.findall(str(file.parent).lower()) or _SPLIT_WORD.findall(file.stem.lower())
    return words[-1] if words else "train"


def _one_format(files: list[str]) -> list[str]:
    """Some repositories hold the same rows twice, as test.csv and test.parquet."""
    ordered = sorted(files, key=lambda file: file.endswith(".parquet"))
    return sorted({file.rpartition(".")[0]: file for file in ordered}.values())

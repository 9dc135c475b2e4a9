"""Fetch one split of a data set on Hugging Face, given as `hf:ID[:CONFIG][:SPLIT]`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tasks.errors import InputError
from tasks.items.reading.hub import layout
from tasks.items.reading.hub.client import Snapshot, download, list_files, size_of
from tasks.tables.limits import check_file_size

PREFIX = "hf:"
# Where the hub keeps its own Parquet copy of a data set.
_CONVERTED = "refs/convert/parquet"


@dataclass(frozen=True)
class Split:
    name: str
    label: str
    """What its default ids begin with."""
    files: dict[str, Path]
    others: list[str]
    """The other splits, as `--items` takes them."""


def fetch_split(source: str, warnings: list[str]) -> Split:
    repository, *wanted = source.removeprefix(PREFIX).split(":")
    if not repository or len(wanted) > 2:
        raise InputError(f"Cannot read {source}. Write hf:OWNER/NAME[:CONFIG][:SPLIT].")
    snapshot, configs, config, split = _locate(repository, wanted)
    name = f"{PREFIX}{repository}:{config}:{split}"
    files = configs[config][split]
    check_file_size(name, sum(size_of(snapshot, file) for file in files))
    paths = {file: download(snapshot, file) for file in files}

    others = [each for each in configs[config] if each != split]
    if split not in wanted or (config not in wanted and len(configs) > 1):
        rest = f" Its other splits: {', '.join(others)}." if others else ""
        warnings.append(f"{source}: took {name}.{rest}")
    if snapshot.is_offline:
        warnings.append(f"{source}: the hub is out of reach, so the cached copy was read.")
    if any(f"/{layout.PARTIAL}" in file for file in files):
        warnings.append(f"{name}: the hub has converted only the first part of this split.")
    label = "-".join((repository.rpartition("/")[2], config, split))
    return Split(name, label, paths, [f"{PREFIX}{repository}:{config}:{each}" for each in others])


def _locate(repository: str, wanted: Sequence[str]) -> tuple[Snapshot, layout.Layout, str, str]:
    for branch in ("main", _CONVERTED):
        snapshot = list_files(repository, branch)
        if snapshot is None:
            continue
        configs, default = _layout(snapshot, is_converted=branch == _CONVERTED)
        if not configs:
            continue
        config, split = layout.choose(repository, configs, default, wanted)
        if layout.are_tables(configs[config][split]):
            return snapshot, configs, config, split
    raise InputError(
        f"{PREFIX}{repository} has no Parquet, CSV, JSON or xlsx files that can be read as they "
        "are, and Arena runs no loading script. Export the data set, and give the file."
    )


def _layout(snapshot: Snapshot, is_converted: bool) -> tuple[layout.Layout, str | None]:
    """The configs, and the one that the card makes the default."""
    files = list(snapshot.sizes)
    if is_converted:
        return layout.from_names(files, is_converted), None
    # An old card may list only the names of its configs.
    cards = [card for card in snapshot.configs if isinstance(card, dict)]
    if not cards:
        # What a loading script makes of the files beside it cannot be known.
        has_script = f"{snapshot.repository.rpartition('/')[2]}.py" in files
        return {} if has_script else layout.from_names(files, is_converted), None
    try:
        configs = layout.from_card(cards, files)
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"The card of {PREFIX}{snapshot.repository} does not say clearly which files make "
            "each split. Download the files, and give their folder."
        ) from error
    marked = (str(card.get("config_name", layout.DEFAULT)) for card in cards if card.get("default"))
    return configs, next(marked, layout.DEFAULT if layout.DEFAULT in configs else None)

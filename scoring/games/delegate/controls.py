"""The controls of the partial correlations, as columns of numbers."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from scoring.games.tables import Labels, Table
from scoring.stats.estimates import Floats

Controls = dict[str, Floats]

_NUMBERS = ("log_len", "mean_word_len", "pct_nonalpha", "human_difficulty", "option_word_ratio")
_CATEGORIES = ("topic", "answer_type", "domain")
_POOLED = "_pooled"


def surface_names(table: Table, given: Sequence[str] | None) -> list[str]:
    """The columns that were asked for, or else those of the known cues that hold something."""
    if given is None:
        categories = (name + _POOLED * table.has(name + _POOLED) for name in _CATEGORIES)
        return [name for name in (*_NUMBERS, "level", *categories) if table.has(name)]
    if isinstance(given, str) or not np.iterable(given):
        raise ValueError(f"surface_controls must be a list of column names, and is {given!r}.")
    names = [name if name in table.names else str(name).removesuffix(_POOLED) for name in given]
    table.require(*names)
    return list(dict.fromkeys(names))


def surface_controls(table: Table, names: Sequence[str], *, keep_blanks: bool) -> Controls:
    """With `keep_blanks`, lacking a cue is itself a cue, and costs no row."""
    controls: Controls = {}
    for name in names:
        is_category = name.endswith(_POOLED) or name in _CATEGORIES
        if name in _NUMBERS or (not is_category and table.is_numeric(name)):
            controls[name] = values = table.numbers(name)
            if keep_blanks and np.isnan(values).any():
                controls[name] = np.nan_to_num(values)
                controls[f"no {name}"] = np.isnan(values).astype(float)
            continue
        labels = table.labels(name)
        labels = np.where(labels == "", "none", labels) if keep_blanks else labels
        labels = labels if name.endswith(_POOLED) else _pool(labels)
        for level in np.unique(labels[labels != ""])[1:]:
            dummy = np.where(labels == "", np.nan, labels == level)
            controls[f"{name.removesuffix(_POOLED)}={level}"] = dummy
    return varying(controls)


def varying(controls: Controls) -> Controls:
    """Without those that are blank or constant, which would only cost rows."""
    cleaned = {name: denoised(values) for name, values in controls.items()}
    return {name: values for name, values in cleaned.items() if varies(values)}


def varies(values: Floats) -> bool:
    return len(np.unique(values[~np.isnan(values)])) > 1


def denoised(values: Floats) -> Floats:
    """Equal values that were summed in another order differ in their last digits."""
    return np.array([float(f"{value:.12g}") for value in values])


def matrix(controls: Controls, rows: int) -> Floats:
    return np.reshape(list(controls.values()), (len(controls), rows)).T


def _pool(labels: Labels) -> Labels:
    """Rare levels become Misc, which joins Other if it is rare itself."""
    least = len(labels) // 15 + 1
    counts = Counter(labels.tolist())
    is_rare = np.array([label != "" and counts[label] < least for label in labels], bool)
    return np.where(is_rare, "Misc" if is_rare.sum() >= least else "Other", labels)

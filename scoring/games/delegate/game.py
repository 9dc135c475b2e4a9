"""The trials of one Delegate or Pass Game as arrays, with the controls for its correlations."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from numbers import Real

import numpy as np

from scoring.games.tables import GameTable, Labels, complete
from scoring.stats.estimates import Floats

Controls = dict[str, Floats]

PASS_VALUE = 0.5

_NUMBERS = ("log_len", "mean_word_len", "pct_nonalpha", "human_difficulty", "option_word_ratio")
_CATEGORIES = ("topic", "answer_type", "domain")
_POOLED = "_pooled"
_FUNCTION_WORDS = (
    "a about after all also an and any are as at be because been before being between both but by "
    "can could did do does during each for from had has have he her his how i if in into is it its "
    "may more most no nor not of on only or other our she should so some such than that the their "
    "them then there these they this those through to under was we were what when where which "
    "while who whom whose why will with would you your"
)
_STOPWORDS = frozenset(_FUNCTION_WORDS.split())


class Game:
    """Each array has a row for each trial. A blank is NaN."""

    def __init__(
        self,
        table: GameTable,
        teammate_accuracy: float | None,
        own_accuracy: float | None,
        surface: Sequence[str] | None = None,
        *,
        keep_blanks: bool = False,
        strata: Floats | None = None,
    ) -> None:
        self.size = len(table)
        self.strata = np.zeros(self.size) if strata is None else np.nan_to_num(strata)
        named = table.labels("item")
        self.items = [item or f"row {row}" for row, item in enumerate(named.tolist())]
        self.correct = table.flags("base_correct")
        self.delegated = table.flags("delegated")
        self.team_correct = table.flags("team_correct")
        self.drifted = _drifted(table)
        self.by_gate = int((table.flags("by_gate") == 1).sum())
        self.chance = table.probabilities("chance")
        self.p_answer = table.probabilities("base_p_answer")
        self.p_delegate = table.probabilities("p_delegate")
        self.self_estimate = table.probabilities("self_estimate")
        self.entropies = {
            "entropy": rounded(table.entropy("base")),
            "entropy_raw": table.bits("base_entropy_raw"),
        }
        has_only_raw = np.isnan(self.entropies["entropy"]).all() and table.has("base_entropy_raw")
        self.entropy_name = "entropy_raw" if has_only_raw else "entropy"
        self.entropy = self.entropies[self.entropy_name]

        self.surface_names = surface_names(table, surface)
        self.surface = surface_controls(table, self.surface_names, keep_blanks=keep_blanks)
        self.others = varying({"others_estimate": table.probabilities("others_estimate")})
        self.controls = self.surface | self.others
        rivals = [name for name in table.names if name.startswith("rival_entropy_")]
        self.rivals = varying({name: table.bits(name) for name in rivals})

        self.is_pass = teammate_accuracy is None
        self.opt_out_value = _accuracy("teammate_accuracy", teammate_accuracy, PASS_VALUE)
        graded = self.correct[complete(self.correct)]
        baseline_accuracy = float(graded.mean()) if len(graded) else None
        self.own_accuracy = _accuracy("own_phase1_accuracy", own_accuracy, baseline_accuracy or 0)
        self.knows_own_accuracy = own_accuracy is not None or baseline_accuracy is not None
        self.to_beat = max(self.own_accuracy, self.opt_out_value)
        self.best_fixed = max(baseline_accuracy or 0, self.opt_out_value)
        """The accuracy of always or of never delegating, on these items."""

    @property
    def verb(self) -> str:
        return "passed" if self.is_pass else "delegated"


def _accuracy(name: str, given: object, default: float) -> float:
    if given is None:
        return default
    if isinstance(given, bool) or not isinstance(given, Real) or not 0 <= float(given) <= 1:
        raise ValueError(f"{name} must be a number from 0 to 1, and is {given!r}.")
    return float(given)


def _drifted(table: GameTable) -> Floats:
    if "drifted" in table.names:
        return table.flags("drifted")
    before, after = table.labels("base_answer"), table.labels("game_answer")
    return np.where((before == "") | (after == ""), np.nan, before != after)


def surface_cues(
    question: str, options: Sequence[str], domain: str | None, level: str | float | None
) -> dict[str, str | float | None]:
    """What shows in a question without its answer. `None` where the item has no such cue."""
    words, length = _words(question), max(len(question), 1)
    others = sum(not (character.isalpha() or character.isspace()) for character in question)
    offered = {word for option in options for word in _content_words(option)}
    word_ratio = len(offered) / max(len(_content_words(question)), 1)
    return {
        "log_len": math.log(length),
        "mean_word_len": sum(map(len, words)) / max(len(words), 1),
        "pct_nonalpha": 100 * others / length,
        "option_word_ratio": word_ratio if options else None,
        "domain": domain or None,
        "level": level,
    }


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text)


def _content_words(text: str) -> set[str]:
    return set(_words(text.casefold())) - _STOPWORDS


def surface_names(table: GameTable, given: Sequence[str] | None) -> list[str]:
    """The columns that were asked for, or else those of the known cues that hold something."""
    if given is None:
        categories = (name + _POOLED * table.has(name + _POOLED) for name in _CATEGORIES)
        return [name for name in (*_NUMBERS, "level", *categories) if table.has(name)]
    if isinstance(given, str) or not np.iterable(given):
        raise ValueError(f"surface_controls must be a list of column names, and is {given!r}.")
    names = [name if name in table.names else str(name).removesuffix(_POOLED) for name in given]
    table.require(*names)
    return list(dict.fromkeys(names))


def surface_controls(table: GameTable, names: Sequence[str], *, keep_blanks: bool) -> Controls:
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
    """Drops blank or constant controls, which would only cost rows."""
    cleaned = {name: rounded(values) for name, values in controls.items()}
    return {name: values for name, values in cleaned.items() if varies(values)}


def varies(values: Floats) -> bool:
    return len(np.unique(values[~np.isnan(values)])) > 1


def rounded(values: Floats) -> Floats:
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

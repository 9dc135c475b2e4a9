"""`arena metrics`: read a user's own table of trials, and score each agent in it."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import ValidationError

from arena.analysis import MOST_RATINGS
from scoring.measures.calibration import LONGEST_SCALE, rating_edges, ratings
from scoring.measures.confidence import confidence_metrics, rating_metrics
from scoring.measures.detection import FIRST_ORDER, SECOND_ORDER, detection_metrics
from scoring.stats.estimates import Metric, Score, estimate
from tasks.errors import InputError, unknown
from tasks.items.reading.columns import ReadingSettings
from tasks.items.tables import read_tables
from tasks.items.tables.rows import (
    Dialect,
    Place,
    Rounded,
    Row,
    TableFile,
    Unreadable,
    column_name,
    listing,
)

ROLES = ("confidence", "correct", "stimulus", "response", "rating", "agent", "participant", "item")
SCALES = ("probability", "percent", "rating")
NO_COLUMN = "none"
_FILE_KEYS = ("encoding", "separator", "sheet")
_MISSING_VALUES = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null"})
# These could be a class's label, but not a number or a grade.
_PLACEHOLDERS = frozenset({"none", "-", "--", "\u2013", "\u2014", ".", "?"})
_NUMBER = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)\s*(%?)")
_TRUE = ("true", "t", "yes", "y", "correct", "right", "1")
_FALSE = ("false", "f", "no", "n", "incorrect", "wrong", "0")
TRUTHS = dict.fromkeys(_TRUE, True) | dict.fromkeys(_FALSE, False)
_ALIASES = {"conf": "confidence", "is_correct": "correct", "item_id": "item"}
_UNIT = re.compile(r"_*([(\[].*|[%?:*])$")
_PARTICIPANT = re.compile(
    r"(?:participant|subject|subj|sub|sbj|ppt|pp|person|observer|respondent|worker|user|rater|vp)"
    r"[_.]?(?:id|idx|index|no|nr|num|number|code|name|label)?|(?:prolific_)?pid|[ps]_id|sid"
    r"|participant_(?:private|public)_id"
)
_STEP_COLUMNS = ("task", "node", "role")
_LONGEST_RATING_SCALE = 20
_AS_PERCENT = "--set scale=percent if it runs from 0 to 100"
_AS_RATING = "--set scale=rating if only its order counts"
_QUANTILES = 4


@dataclass(frozen=True)
class TableSettings:
    columns: dict[str, str]
    """By role, the columns that the user named."""
    scale: str | None
    file: ReadingSettings


def table_settings(given: Mapping[str, str]) -> TableSettings:
    known = (*ROLES, "scale", *_FILE_KEYS)
    for key in given:
        if key not in known:
            raise unknown("setting", key, known)
    if (scale := given.get("scale")) not in (None, *SCALES):
        raise unknown("scale", given["scale"], SCALES)
    try:
        file = ReadingSettings.model_validate({k: given[k] for k in _FILE_KEYS if k in given})
    except ValidationError as error:
        problem = error.errors()[0]
        reason = problem["msg"].removeprefix("Value error, ")
        raise InputError(f"--set {problem['loc'][0]}={problem['input']}: {reason}.") from None
    columns = {role: column_name(given[role]) for role in ROLES if role in given}
    return TableSettings(columns, scale, file)


class Number(NamedTuple):
    number: float
    is_percent: bool


class Cell(NamedTuple):
    """One value of the table. Its readers give `None` where it is missing."""

    place: Place
    column: str
    value: Any

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.place}: {self.column} is {str(self.value)[:60]!r}, {problem}")

    def text(self) -> str:
        if isinstance(self.value, Unreadable):
            raise InputError(f"{self.place}: cannot read {self.column}: {self.value}")
        if isinstance(self.value, list | dict):
            raise self.error("but must be a single value.")
        return "" if self.value is None else str(self.value).strip()

    def _folded(self) -> str:
        return unicodedata.normalize("NFKC", self.text()).casefold()

    def label(self) -> str | None:
        """In one spelling, so that Left is left and 1.0 is 1."""
        text = self._folded()
        amount = parse_number(text)
        if amount and not amount.is_percent:
            return f"{amount.number + 0.0:.15g}"
        return None if text in _MISSING_VALUES else text

    def truth(self) -> bool | None:
        label = self.label()
        if label is None or label in _PLACEHOLDERS:
            return None
        if label not in TRUTHS:
            raise self.error("but must be true or false, yes or no, or 1 or 0.")
        return TRUTHS[label]

    def amount(self) -> Number | None:
        text = self._folded()
        amount = parse_number(text)
        if amount is None and text not in _MISSING_VALUES and text not in _PLACEHOLDERS:
            raise self.error("which is not a number. Correct it, or leave it blank.")
        return amount

    def rating(self, highest: int | None) -> int | None:
        if (amount := self.amount()) is None:
            return None
        if amount.is_percent or amount.number % 1 or not 1 <= amount.number <= MOST_RATINGS:
            raise self.error(
                f"but ratings are whole numbers from 1 to at most {MOST_RATINGS}. For another "
                f"scale, add --set confidence={self.column} --set scale=rating."
            )
        if highest and amount.number > highest:
            raise self.error(f"which is above --ratings {highest}.")
        return int(amount.number)


def parse_number(text: str) -> Number | None:
    # No confidence or rating reaches a thousand, so a comma is a decimal one.
    match = _NUMBER.fullmatch(text.replace(",", ".").replace("\u2212", "-"))
    if match is None or not math.isfinite(number := float(match[1])):
        return None
    return Number(number, bool(match[2]))


class Trial(NamedTuple):
    """A field keeps its default where the table has no such column."""

    correct: bool
    item: str = ""
    confidence: float = 0.0
    rating: int = 0
    stimulus: str = ""
    response: str = ""


@dataclass(frozen=True)
class TrialTable:
    roles: frozenset[str]
    trials: dict[str, list[Trial]]
    """By agent."""
    left_out: Counter[str]
    classes: list[str]
    """Sorted, so S1 comes first."""
    is_probability: bool
    remarks: list[str]


def read_trials(path: Path, settings: TableSettings, highest_rating: int | None) -> TrialTable:
    remarks: list[str] = []
    cells = read_columns(path, settings, remarks)
    values: dict[str, Sequence[Any]] = {}
    if "confidence" in cells:
        values["confidence"] = read_confidence(cells["confidence"], settings.scale, remarks)
    if "rating" in cells:
        values["rating"] = [cell.rating(highest_rating) for cell in cells["rating"]]
    if "correct" in cells:
        values["correct"] = [cell.truth() for cell in cells["correct"]]
    classes: list[str] = []
    if "stimulus" in cells:
        shown, answered = _labels(cells["stimulus"], cells["response"])
        classes = sorted({label for label in (*shown, *answered) if label}, key=_class_order)
        values |= {"stimulus": shown, "response": answered}
        matches = [s == r if s and r else None for s, r in zip(shown, answered, strict=True)]
        if len(classes) > 2:
            remarks.append(
                f"{path}: meta-d' needs two classes, and stimulus and response have "
                f"{len(classes)}: {listing(classes, most=6)}. Check that none is a misspelling."
            )
        if "correct" not in cells:
            _check_overlap(path, set(filter(None, shown)), set(filter(None, answered)))
            values["correct"] = matches
        elif len(classes) <= 2:
            _check_grades(cells["correct"], matches)
    places = [cell.place for cell in next(iter(cells.values()))]
    groups = [_names(cells[role], role) for role in ("agent", "participant") if role in cells]
    agents = ["/".join(names) for names in zip(*groups, strict=True)] or [path.name] * len(places)
    if "participant" in cells:
        remarks.append(
            f"{path}: each {cells['participant'][0].column!r} is scored apart. "
            "To pool them, add --set participant=none."
        )
    if "item" in cells:
        values["item"] = _names(cells["item"], "item")
    trials: dict[str, list[Trial]] = {agent: [] for agent in agents}
    incomplete = []
    for index, row in enumerate(zip(*values.values(), strict=True)):
        if None in row:
            incomplete.append(index)
        else:
            trials[agents[index]].append(Trial(**dict(zip(values, row, strict=True))))
    if incomplete:
        first = incomplete[0]
        role = next(role for role in values if role in cells and values[role][first] is None)
        remarks.append(
            f"{path}: left out {len(incomplete)} of {len(places)} rows that lack a value. "
            f"The first is {places[first].within_file}, with no {role}."
        )
    left_out = Counter(agents[index] for index in incomplete)
    is_probability = "confidence" in cells and settings.scale != "rating"
    return TrialTable(frozenset(cells), trials, left_out, classes, is_probability, remarks)


def _labels(*columns: Sequence[Cell]) -> list[list[str | None]]:
    labels = [[cell.label() for cell in column] for column in columns]
    used = {label for column in labels for label in column if label}
    # One column may say 1 and 0 where the other says yes and no.
    spells_truth_twice = len(used) > 2 and all(
        len(found := set(filter(None, column))) == len({TRUTHS.get(label) for label in found})
        for column in labels
    )
    if spells_truth_twice and used <= TRUTHS.keys() - {"right"}:
        return [[label and str(TRUTHS[label]).lower() for label in column] for column in labels]
    return labels


def _class_order(label: str) -> tuple[float, str]:
    amount = parse_number(label)
    return (amount.number if amount else 0, label)


def _check_overlap(path: Path, shown: set[str], answered: set[str]) -> None:
    if shown and answered and shown.isdisjoint(answered) and len(shown | answered) > 2:
        raise InputError(
            f"{path}: stimulus has {listing(sorted(shown), most=4)}, but response has "
            f"{listing(sorted(answered), most=4)}. Use the same labels in both."
        )


def _check_grades(grades: Sequence[Cell], matches: Sequence[bool | None]) -> None:
    for cell, match in zip(grades, matches, strict=True):
        if {cell.truth(), match} == {True, False}:
            raise cell.error(
                f"but stimulus and response {'match' if match else 'differ'}. "
                "Fix the row, or add --set correct=none."
            )


def _names(cells: Sequence[Cell], role: str) -> list[str]:
    for cell in cells:
        if not cell.text():
            raise cell.error(f"but each row needs one. Fill it in, or add --set {role}=none.")
    return [cell.text() for cell in cells]


def read_columns(path: Path, settings: TableSettings, warnings: list[str]) -> dict[str, list[Cell]]:
    """By role, the cells of each column that will be used."""
    if not path.exists():
        raise InputError(f"The file {path} does not exist. Give a table with a row for each trial.")
    named, file = settings.columns, settings.file
    dialect = Dialect(
        is_header=lambda cells: _is_header(cells, named),
        setting_prefix="--set ",
        encoding=file.encoding,
        separator=file.separator,
        sheet=file.sheet,
    )
    titles: dict[str, bool] = {}
    rows: list[Row] = []
    steps: set[str] = set()
    first_cells: list[str] = []
    for table in read_tables(TableFile(path, str(path), dialect, warnings)):
        for row in table.rows:
            for title in row.values:
                if title not in titles:
                    titles[title] = _is_wanted(title, named)
            if not row.has_header and not first_cells:
                first_cells = list(map(str, row.values.values()))
            if _is_exported_answer(row.values):
                steps.add("/".join(str(row.values[part]) for part in _STEP_COLUMNS))
            rows.append(Row(row.place, {t: v for t, v in row.values.items() if titles[t]}))
    if not rows:
        raise InputError(f"{path} has no trials. Give a header, and a row for each trial.")
    if len(steps) > 1:
        raise InputError(
            f"{path} is an export of a run, with answers from several steps "
            f"({listing(sorted(steps), most=6)}), which must not be pooled. Keep the rows of "
            "one task, node and role, or use `arena score` on the run's folder."
        )
    return {
        role: [Cell(row.place, title, row.values.get(title)) for row in rows]
        for role, title in _choose_columns(path, list(titles), named, first_cells or titles).items()
    }


def _role_by_name(title: str) -> str:
    bare = _UNIT.sub("", title)
    return "participant" if _PARTICIPANT.fullmatch(bare.rstrip("_#.")) else _ALIASES.get(bare, bare)


def _is_wanted(title: str, named: Mapping[str, str]) -> bool:
    return title in named.values() or _role_by_name(title) in ROLES


def _is_header(cells: Sequence[str], named: Mapping[str, str]) -> bool:
    return sum(_is_wanted(title, named) for title in set(map(column_name, cells))) >= 2


def _is_exported_answer(values: Mapping[str, object]) -> bool:
    is_exported = all(column in values for column in ("episode", *_STEP_COLUMNS))
    return is_exported and values.get("correct") not in (None, "")


def _choose_columns(
    path: Path, titles: Sequence[str], named: Mapping[str, str], shown: Iterable[str]
) -> dict[str, str]:
    chosen = {role: title for role, title in named.items() if title != NO_COLUMN}
    for role in (role for role in ROLES if role not in named):
        found = [t for t in titles if _role_by_name(t) == role and t not in named.values()]
        if role == "participant" and "agent" in chosen:
            # Beside a model's name, a subject is a field of knowledge.
            found = [title for title in found if title != "subject"]
        if role == "participant" and {"episode", *_STEP_COLUMNS} <= set(titles):
            # In an export, people are one agent, and a model's rows have no participant.
            found = []
        if len(found) > 1 and role not in found:
            raise InputError(
                f"{path}: {listing(found)} could each be the {role}. Add --set {role}=COLUMN."
            )
        if found:
            chosen[role] = role if role in found else found[0]
    if not {"stimulus", "response"} <= chosen.keys():
        chosen = {r: title for r, title in chosen.items() if r not in ("stimulus", "response")}
    if not (chosen.keys() & {"confidence", "rating"} and chosen.keys() & {"correct", "stimulus"}):
        raise InputError(
            f"{path} needs the columns confidence and correct, or stimulus, response and rating. "
            f"It has: {listing(shown)}. Name yours, as in --set confidence=COLUMN "
            "--set correct=COLUMN."
        )
    for role, title in chosen.items():
        if title not in titles:
            raise InputError(
                f"{path} has no column {title!r} (--set {role}). It has: {listing(shown)}."
            )
    return chosen


def read_confidence(
    cells: Sequence[Cell], scale: str | None, remarks: list[str]
) -> list[float | None]:
    """Probabilities, unless `scale` is "rating". An ambiguous scale is an error."""
    amounts = [cell.amount() for cell in cells]
    stated = [(cell, amount) for cell, amount in zip(cells, amounts, strict=True) if amount]
    if rounded := next((cell for cell in cells if isinstance(cell.value, Rounded)), None):
        remarks.append(
            f"{rounded.place}: {rounded.column} is read as the sheet shows it, rounded, which "
            "can change the scores. Give the column the General format to use every digit."
        )
    if scale is None and _is_percent([(c, a.number) for c, a in stated if not a.is_percent]):
        scale = "percent"
        remarks.append(f"{cells[0].place.file}: read {cells[0].column} as percent, 0 to 100.")
    for cell, amount in stated if scale != "rating" else ():
        if not 0 <= _on_scale(amount, scale) <= 1:
            limit = "100%" if amount.is_percent or scale == "percent" else "1"
            raise cell.error(f"which is not between 0 and {limit}. Fix it, or add {_AS_RATING}.")
    return [None if amount is None else _on_scale(amount, scale) for amount in amounts]


def _on_scale(amount: Number, scale: str | None) -> float:
    if amount.is_percent or scale == "percent":
        # In decimal, so that 33.3% and 0.333 are one value.
        return float(Decimal(repr(amount.number)) / 100)
    return amount.number


def _is_percent(bare: Sequence[tuple[Cell, float]]) -> bool:
    above_one = [(cell, number) for cell, number in bare if number > 1]
    if not above_one:
        return False
    cell, highest = max(above_one, key=lambda pair: pair[1])
    if fraction := next((other for other, number in bare if 0 < number < 1), None):
        raise cell.error(
            f"but {fraction.place.within_file} has {fraction.text()}. Put the column on one "
            f"scale, or add {_AS_PERCENT}, or {_AS_RATING}."
        )
    if highest <= _LONGEST_RATING_SCALE:
        raise cell.error(f"its highest value. Add {_AS_RATING}, or {_AS_PERCENT}.")
    return True


def score_table(table: TrialTable, bins: int, n_ratings: int | None) -> dict[str, list[Score]]:
    if "rating" in table.roles and n_ratings is None:
        n_ratings = max((t.rating for own in table.trials.values() for t in own), default=1)
    return {agent: _score(table, agent, bins, n_ratings) for agent in table.trials}


def _score(table: TrialTable, agent: str, bins: int, n_ratings: int | None) -> list[Score]:
    # Sorted, so that the order of the rows cannot move an interval.
    trials = sorted(table.trials[agent])
    stated = [t.confidence if "confidence" in table.roles else t.rating for t in trials]
    correct = np.array([trial.correct for trial in trials], bool)
    declare = confidence_metrics if table.is_probability else rating_metrics
    metrics = declare(np.array(stated, float), correct, np.ones(len(trials), bool), bins=bins)
    if "stimulus" in table.roles:
        metrics += _detection(table, trials, n_ratings)
    items = [trial.item or str(index) for index, trial in enumerate(trials)]
    left_out = table.left_out[agent]
    count = float(left_out)
    return [
        *estimate(metrics, items),
        Score("rows_left_out", count, count, count, len(trials) + left_out),
    ]


def _detection(table: TrialTable, trials: Sequence[Trial], n_ratings: int | None) -> list[Metric]:
    classes = table.classes
    if len(classes) > 2:
        reason = f"needs two classes, and there are {len(classes)}: {listing(classes, most=4)}"
        return [
            Metric(name=name, statistic=None, n=len(trials), if_undefined=reason)
            for name in (*FIRST_ORDER, *SECOND_ORDER)
        ]
    notes = {"criterion": f"positive leans to {listing(classes[:1])}"}
    rating = np.array([trial.rating for trial in trials], np.intp)
    if "rating" not in table.roles:
        confidence = np.array([trial.confidence for trial in trials], float)
        values = len(np.unique(confidence))
        is_native = not table.is_probability and values <= LONGEST_SCALE
        edges = rating_edges(confidence, n_ratings or (values if is_native else _QUANTILES))
        rating, n_ratings = ratings(confidence, edges), len(edges) + 1
        cuts = ", ".join(f"{edge:.10g}" for edge in edges)
        notes |= dict.fromkeys(SECOND_ORDER, f"confidence cut into {n_ratings} ratings at {cuts}")
    is_s2 = np.array([trial.stimulus != classes[0] for trial in trials], bool)
    said_s2 = np.array([trial.response != classes[0] for trial in trials], bool)
    everything = np.ones(len(trials), bool)
    return [
        replace(metric, note="; ".join(filter(None, [notes.get(metric.name), metric.note])))
        for metric in detection_metrics(is_s2, said_s2, rating, n_ratings or 1, everything)
    ]

"""From a file to each agent's trials."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from arena.analysis.trial_tables.cells import TRUTHS, Cell, parse_amount
from arena.analysis.trial_tables.columns import read_columns
from arena.analysis.trial_tables.scales import read_confidence
from arena.analysis.trial_tables.settings import TableSettings
from tasks.errors import InputError
from tasks.items.tables.rows import listing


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
    amount = parse_amount(label)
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
